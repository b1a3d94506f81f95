package mongowire

import "go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

// ServerError is an error with which a server rejects a command.
type ServerError struct {
	CodeName    string
	code        int32
	text, label string
	// isStateChange marks the errors of an election, which have a topologyVersion.
	isStateChange bool
}

const transientTransactionLabel = "TransientTransactionError"

// SelectTransientError returns an error that a replica set can send for the command at any time, and after which the command has had no effect.
// The server has then aborted the command's transaction.
func (c Command) SelectTransientError() ServerError {
	switch isInTransaction := c.Transaction != (Transaction{}); {
	case c.Kind == Commit, c.Kind == Abort:
		return ServerError{CodeName: "NoSuchTransaction", code: 251, text: "Transaction has been aborted.", label: transientTransactionLabel}
	case isInTransaction && c.Kind == Read:
		return ServerError{CodeName: "LockTimeout", code: 24, text: "Unable to acquire IX lock within 5ms.", label: transientTransactionLabel}
	case isInTransaction:
		return ServerError{
			CodeName: "WriteConflict", code: 112, label: transientTransactionLabel,
			text: "Write conflict during plan execution and yielding is disabled. :: Please retry your operation or multi-document transaction.",
		}
	case c.Kind == Read:
		failure := ServerError{CodeName: "InterruptedDueToReplStateChange", code: 11602, text: "operation was interrupted", isStateChange: true}
		if c.isGetMore {
			// A change stream resumes only after an error with this label, and other cursors ignore it.
			failure.label = "ResumableChangeStreamError"
		}
		return failure
	default:
		failure := ServerError{CodeName: "NotWritablePrimary", code: 10107, text: "not primary", isStateChange: true}
		if c.RetryKey != "" {
			failure.label = "RetryableWriteError"
		}
		return failure
	}
}

// EncodeTransientError returns the response that has the error of SelectTransientError. version is the server's, and may be nil.
// It tells a driver that the election has ended. The driver would otherwise wait for its next heartbeat, by default for up to 10 s.
func (c Command) EncodeTransientError(version TopologyVersion) []byte {
	failure, body := c.SelectTransientError(), bsoncore.NewDocumentBuilder()
	if failure.label != "" {
		body.AppendArray("errorLabels", bsoncore.NewArrayBuilder().AppendString(failure.label).Build())
	}
	if failure.isStateChange && version != nil {
		body.AppendDocument("topologyVersion", version)
	}
	body.AppendDouble("ok", 0).AppendString("errmsg", failure.text).AppendInt32("code", failure.code).AppendString("codeName", failure.CodeName)
	return encodeMessage(body.Build(), c.requestID)
}
