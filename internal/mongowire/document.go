package mongowire

import (
	"iter"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// These accessors treat a malformed field as missing, because it is the server's job to reject it. Several of bsoncore's own panic on it.

// iterateFields yields the name and value of each field of a document or an array, up to the first malformed field.
func iterateFields(document bsoncore.Document) iter.Seq2[[]byte, bsoncore.Value] {
	return func(yield func([]byte, bsoncore.Value) bool) {
		for _, remainder, ok := bsoncore.ReadLength(document); ok; {
			var element bsoncore.Element
			if element, remainder, ok = bsoncore.ReadElement(remainder); ok {
				value, err := element.ValueErr()
				ok = err == nil && yield(element.KeyBytes(), value)
			}
		}
	}
}

func getFirstField(document bsoncore.Document) (name string, value bsoncore.Value) {
	for name, value := range iterateFields(document) {
		return string(name), value
	}
	return "", bsoncore.Value{}
}

// toDocument returns the fields of a document or the items of an array, and nil for any other value.
func toDocument(value bsoncore.Value) bsoncore.Document {
	if value.Type != bsoncore.TypeEmbeddedDocument && value.Type != bsoncore.TypeArray {
		return nil
	}
	return value.Data
}

func getDocument(document bsoncore.Document, field string) bsoncore.Document {
	return toDocument(document.Lookup(field))
}

func isTrue(document bsoncore.Document, field string) bool {
	value, _ := document.Lookup(field).BooleanOK()
	return value
}
