package mongowire

import (
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// The limits of a name. What exceeds them is omitted.
const (
	maxNameBytes = 4096
	maxNameDepth = 8
	// maxNameItems applies to the fields of a document, the items of an array and the statements of a batch.
	maxNameItems = 64
)

const (
	namePrefix  = "db."
	placeholder = "?"
)

// formatName returns the command as the shell would spell it, with only the field names and operators of its arguments.
// Those distinguish an operation's query from a lookup or a poll of the same collection.
func (m Message) formatName(verb string, argument bsoncore.Value) string {
	if verb == "getMore" {
		argument = m.body.Lookup("collection")
	}
	name := namePrefix
	if collection, ok := argument.StringValueOK(); ok {
		name += maskPath(collection) + "."
	}
	name += maskPath(verb) + "(" + m.formatArguments(verb) + ")"
	return name[:min(len(name), maxNameBytes)]
}

func (m Message) formatArguments(verb string) string {
	switch verb {
	case "find":
		return formatStructure(m.body.Lookup("filter"), maxNameDepth)
	case "count", "distinct":
		return formatStructure(m.body.Lookup("query"), maxNameDepth)
	case "aggregate":
		return formatStructure(m.body.Lookup("pipeline"), maxNameDepth)
	case "findAndModify", "findandmodify":
		return formatStatement(m.body, "query", "update")
	case "update", "delete":
		return m.formatBatch(verb+"s", func(statement bsoncore.Document) string { return formatStatement(statement, "q", "u") })
	case "bulkWrite":
		return m.formatBatch("nsInfo", func(item bsoncore.Document) string {
			namespace, _ := item.Lookup("ns").StringValueOK()
			_, collection, _ := strings.Cut(namespace, ".")
			return maskPath(collection)
		})
	}
	return ""
}

// formatBatch lists each distinct item of an array field once, which makes the name independent of the batch's length and order.
func (m Message) formatBatch(field string, formatItem func(bsoncore.Document) string) string {
	var items []string
	for _, document := range m.listDocuments(field, maxNameItems) {
		items = append(items, formatItem(document))
	}
	slices.Sort(items)
	return strings.Join(slices.Compact(items), " | ")
}

func formatStatement(statement bsoncore.Document, filterField, updateField string) string {
	text := formatStructure(statement.Lookup(filterField), maxNameDepth)
	if update := statement.Lookup(updateField); toDocument(update) != nil {
		text += ", " + formatStructure(update, maxNameDepth)
	}
	for _, option := range []string{"upsert", "remove"} {
		if isTrue(statement, option) {
			text += ", " + option
		}
	}
	return text
}

// formatStructure returns the distinct documents of an array, or the field names of a document with the structure of its operators.
// It sorts the fields, because a driver encodes a Go map in random order.
func formatStructure(value bsoncore.Value, depth int) string {
	var items []string
	isArray, itemCount := value.Type == bsoncore.TypeArray, 0
	for name, fieldValue := range iterateFields(toDocument(value)) {
		if itemCount++; itemCount > maxNameItems || depth == 0 {
			break
		}
		var item string
		if isArray {
			if toDocument(fieldValue) != nil {
				item = formatStructure(fieldValue, depth-1)
			}
		} else if item = maskPath(string(name)); toDocument(fieldValue) != nil && (isOperator(item) || startsWithOperator(fieldValue)) {
			if operand := formatStructure(fieldValue, depth-1); operand != "[]" {
				item += ": " + operand
			}
		}
		if item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	if isArray {
		return "[" + strings.Join(items, ", ") + "]"
	}
	slices.Sort(items)
	return "{" + strings.Join(items, ", ") + "}"
}

func isOperator(name string) bool { return strings.HasPrefix(name, "$") }

// startsWithOperator distinguishes a condition, an expression or a pipeline from data, whose fields may vary.
func startsWithOperator(value bsoncore.Value) bool {
	name, firstValue := getFirstField(toDocument(value))
	if value.Type == bsoncore.TypeArray {
		name, _ = getFirstField(toDocument(firstValue))
	}
	return isOperator(name)
}

// maskPath replaces each segment of a dotted path that may be an id or an index: "balances.acct_8f3a" becomes "balances.acct_?".
func maskPath(path string) string {
	if isIdentifier(path) {
		return path
	}
	segments := strings.SplitN(path, ".", maxNameItems)
	for i, segment := range segments {
		if isIdentifier(segment) {
			continue
		} else if prefix, _, hasPrefix := strings.Cut(segment, "_"); hasPrefix && isIdentifier(prefix) {
			segments[i] = prefix + "_" + placeholder
		} else {
			segments[i] = placeholder
		}
	}
	return strings.Join(segments, ".")
}

// isIdentifier accepts "orderId", "$[item]" and "last4", and is unlikely to accept a random id.
func isIdentifier(segment string) bool {
	for i, c := range []byte(segment) {
		isFinalDigit := '0' <= c && c <= '9' && i > 0 && i == len(segment)-1 && segment[i-1] != '_' && segment[i-1] != '-'
		if !isFinalDigit && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && strings.IndexByte("_-$[]", c) < 0 {
			return false
		}
	}
	return true
}

// crossCollectionStages are the stages of a pipeline that use another collection.
var crossCollectionStages = []string{"$lookup", "$graphLookup", "$unionWith", "$merge", "$out"}

// ParseName splits the Name of a Command, or its selector. The selector is the name without its arguments, such as "db.payments.find".
// collection is empty unless the command uses exactly one.
func ParseName(name string) (selector, collection string, ok bool) {
	if !strings.HasPrefix(name, namePrefix) {
		return "", "", false
	}
	selector, arguments, _ := strings.Cut(name, "(")
	verbOffset := strings.LastIndexByte(selector, '.')
	if verbOffset >= len(namePrefix) && !slices.ContainsFunc(crossCollectionStages, func(stage string) bool { return strings.Contains(arguments, stage) }) {
		collection = selector[len(namePrefix):verbOffset]
	}
	return selector, collection, true
}
