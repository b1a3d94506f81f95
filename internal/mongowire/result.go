package mongowire

import (
	"iter"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Result describes a response.
type Result struct {
	// Summary has no values: "2 documents", "ok", "ERROR WriteConflict", or "ERROR 11000" for an error that has no name.
	Summary string
	IsError bool
	// IsEmpty means that the command returned and matched no document.
	IsEmpty bool
}

// ParseResult describes the response to command.
func (m Message) ParseResult(command Command) Result {
	if failure := m.findError(); failure != nil {
		name, hasName := failure.Lookup("codeName").StringValueOK()
		if !hasName {
			code, _ := failure.Lookup("code").AsInt64OK()
			name = strconv.FormatInt(code, 10)
		}
		return Result{Summary: "ERROR " + name, IsError: true}
	}
	switch count, hasCount := m.countDocuments(); {
	case !hasCount, command.isUnacknowledged:
		return Result{Summary: "ok"}
	case count == 1:
		return Result{Summary: "1 document"}
	default:
		return Result{Summary: strconv.FormatInt(count, 10) + " documents", IsEmpty: count == 0}
	}
}

// findError returns the document that has the code of the response's first error, or nil. A write can fail although ok is 1.
func (m Message) findError() bsoncore.Document {
	if !isOK(m.body) {
		return m.body
	}
	if _, writeError := getFirstField(getDocument(m.body, "writeErrors")); toDocument(writeError) != nil {
		return toDocument(writeError)
	}
	if errorCount, _ := m.body.Lookup("nErrors").AsInt64OK(); errorCount > 0 {
		for _, item := range iterateFields(getDocument(getDocument(m.body, "cursor"), "firstBatch")) {
			if !isOK(toDocument(item)) {
				return toDocument(item)
			}
		}
	}
	return getDocument(m.body, "writeConcernError")
}

func isOK(document bsoncore.Document) bool {
	ok, _ := document.Lookup("ok").AsInt64OK()
	return ok == 1
}

func (m Message) countDocuments() (count int64, hasCount bool) {
	var cursorCount int64
	hasCursor := false
	for name, value := range iterateFields(m.body) {
		switch string(name) {
		case "n", "nInserted", "nMatched", "nUpserted", "nDeleted": // The last four are bulkWrite's, whose cursor holds only statuses.
			number, _ := value.AsInt64OK()
			count, hasCount = count+number, true
		case "lastErrorObject":
			return toDocument(value).Lookup("n").AsInt64OK()
		case "values":
			return countFields(toDocument(value)), true
		case "cursor":
			cursor := toDocument(value)
			cursorCount, hasCursor = countFields(getDocument(cursor, "firstBatch"))+countFields(getDocument(cursor, "nextBatch")), true
		}
	}
	if hasCount {
		return count, true
	}
	return cursorCount, hasCursor
}

func countFields(document bsoncore.Document) (count int64) {
	for range iterateFields(document) {
		count++
	}
	return count
}

// IterateScalars yields the top-level scalars of the document that a findAndModify returned: a string's text, nil for null,
// and the bytes of any other value.
func (m Message) IterateScalars() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, value := range iterateFields(getDocument(m.body, "value")) {
			scalar := value.Data
			if text, isText := value.StringValueOK(); isText {
				scalar = []byte(text)
			} else if value.Type == bsoncore.TypeNull {
				scalar = nil
			}
			if toDocument(value) == nil && !yield(scalar) {
				return
			}
		}
	}
}
