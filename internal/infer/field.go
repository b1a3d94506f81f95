// Package infer recognizes the idempotency key, the amount, the reference and the records of a payment API by their names.
// The curl importer, the HAR importer and `paytwice validate` share it.
package infer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/template"
)

// Field is a scalar of a request or a response.
type Field struct {
	template.BodyField
	IsInQuery bool
	// Template replaces the value in the request. It is empty while the field is unassigned.
	Template string
}

func (f *Field) String() string {
	if f.IsInQuery {
		return "the query parameter " + strings.TrimPrefix(f.Path, "$.")
	}
	return f.Path
}

// ListFields returns bodyFields, followed by the parameters of query, which is empty or starts with "?".
func ListFields(bodyFields []template.BodyField, query string) (fields []*Field, err error) {
	for _, f := range bodyFields {
		fields = append(fields, &Field{BodyField: f})
	}
	queryFields, err := template.ListBodyFields(strings.TrimPrefix(query, "?"), false)
	for _, f := range queryFields {
		f.Start, f.End = f.Start+len("?"), f.End+len("?")
		fields = append(fields, &Field{BodyField: f, IsInQuery: true})
	}
	return fields, err
}

// ListDocumentFields returns the scalars of a response, starting with the least nested.
func ListDocumentFields(document template.Document) (fields []*Field) {
	for _, scalar := range document.ListLocatedScalars() {
		fields = append(fields, &Field{BodyField: scalar.BodyField})
	}
	return fields
}

// FilterFields returns the unassigned fields for which isMatch returns true.
func FilterFields(fields []*Field, isMatch func(*Field) bool) []*Field {
	return slices.DeleteFunc(slices.Clone(fields), func(f *Field) bool { return f.Template != "" || !isMatch(f) })
}

// JoinFields lists the first fields for a message.
func JoinFields(fields []*Field) string {
	const maxListedCount = 5
	var names []string
	for _, f := range fields[:min(len(fields), maxListedCount)] {
		names = append(names, f.String())
	}
	if len(fields) > maxListedCount {
		names = append(names, fmt.Sprintf("and %d more", len(fields)-maxListedCount))
	}
	return strings.Join(names, ", ")
}

// BuildTemplate converts text to a template in which only the values of assigned fields differ. It uses the fields whose
// IsInQuery equals isQuery. convertLiteral receives the text between them.
func BuildTemplate(text string, fields []*Field, isQuery bool, convertLiteral func(string) string) string {
	var output strings.Builder
	offset := 0
	for _, f := range fields {
		if f.Template != "" && f.IsInQuery == isQuery {
			output.WriteString(convertLiteral(text[offset:f.Start]) + f.Template)
			offset = f.End
		}
	}
	return output.String() + convertLiteral(text[offset:])
}

// transportHeaders apply to one connection or one exchange. Accept-Encoding would cause responses that paytwice cannot decode.
var transportHeaders = strings.Fields(`connection keep-alive proxy-connection proxy-authorization te trailer transfer-encoding upgrade
	expect content-length accept-encoding alt-used if-none-match if-modified-since traceparent tracestate`)

// IsTransportHeader reports whether a target must not repeat the header of a captured request.
func IsTransportHeader(name string) bool {
	return slices.Contains(transportHeaders, strings.ToLower(name))
}
