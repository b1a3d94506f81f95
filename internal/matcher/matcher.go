// Package matcher matches HTTP messages by status, headers, body fields and body text.
package matcher

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/template"
)

// List matches a message that any of its matchers matches.
type List []Matcher

// Matcher matches a message that satisfies all of its non-zero conditions.
type Matcher struct {
	Statuses []int
	// Headers has one value for each name. A header must be present, and equal a non-empty value case-insensitively.
	Headers http.Header
	Fields  []FieldCondition
	// Substring must occur in the body.
	Substring string
	// LocationSubstring must occur in the Location header.
	LocationSubstring string
}

// FieldCondition is a condition on a field of a JSON or form body.
type FieldCondition struct {
	Path template.Path
	// Values are the accepted values. If Values or its first element is empty, the field only has to be present.
	Values []string
}

// MatchesMessage reports whether any matcher matches the message. A request has status 0.
func (l List) MatchesMessage(status int, header http.Header, body []byte, document template.Document) bool {
	return slices.ContainsFunc(l, func(m Matcher) bool {
		return (len(m.Statuses) == 0 || slices.Contains(m.Statuses, status)) && strings.Contains(header.Get("Location"), m.LocationSubstring) &&
			m.matchesHeaders(header) && m.matchesFields(document) && bytes.Contains(body, []byte(m.Substring))
	})
}

func (m Matcher) matchesHeaders(header http.Header) bool {
	for name, values := range m.Headers {
		if !slices.ContainsFunc(header.Values(name), func(actual string) bool { return values[0] == "" || strings.EqualFold(actual, values[0]) }) {
			return false
		}
	}
	return true
}

// matchesFields reports whether document satisfies every field condition. Any selected node may match, as in $.errors[*].code.
func (m Matcher) matchesFields(document template.Document) bool {
	for _, field := range m.Fields {
		if !slices.ContainsFunc(field.Path.SelectDocuments(document), field.matchesNode) {
			return false
		}
	}
	return true
}

func (c FieldCondition) matchesNode(node template.Document) bool {
	if len(c.Values) == 0 || c.Values[0] == "" {
		return !node.IsZero()
	}
	value, isScalar := node.GetScalar()
	return isScalar && slices.Contains(c.Values, value.String())
}
