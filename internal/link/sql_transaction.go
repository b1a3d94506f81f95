package link

// statementResult is the outcome of one statement.
type statementResult struct {
	summary string
	// isEmpty means that the statement returned and changed no row.
	isEmpty bool
	// shape is that of the statement's first rows.
	shape ResultShape
}

// recordStatement adds the result of s to the transaction, and to the response of the message that executed s.
func (t *transaction) recordStatement(s statement, result statementResult, response *Response) {
	switch s.role {
	case roleIgnored:
		return
	case roleTransactionEnd:
		result.isEmpty, result.shape, *t = !t.hasEffect, t.shape, transaction{}
	default:
		t.lastStatement, t.hasEffect = s.name, t.hasEffect || !result.isEmpty
		if !s.isReadOnly {
			result.shape.addValue([]byte(result.summary))
			t.shape.addShape(result.shape)
		}
	}
	response.Summary, response.IsEmpty = result.summary, response.IsEmpty && result.isEmpty
	if result.shape != (ResultShape{}) {
		response.IsReadOnly = false
		response.Shape.addShape(result.shape)
	}
}
