// Package selector selects one value of an HTTP response: a field of its body, a header, a cookie, an HTML input, or a part of those.
package selector

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// Kind is the part of a response that a Selector reads. Its value is the key in a target file.
type Kind string

// The kinds. Body is the whole body as text, and requires a pattern.
const (
	Path   Kind = "path"
	Header Kind = "header"
	Cookie Kind = "cookie"
	Input  Kind = "input"
	Meta   Kind = "meta"
	Body   Kind = "body"
)

// Selector is the value of an entry of `save`.
type Selector struct {
	Kind Kind
	// Path is set for the kind Path. Key is the name of a header, cookie, input or meta element.
	Path template.Path
	Key  string
	// FormAction, unless it is empty, is a substring of the action of the form that has the input.
	FormAction string
	// Pattern, unless it is nil, reduces the value to its one group.
	Pattern *regexp.Regexp
}

// Response holds the parts of a response that a Selector can read.
type Response struct {
	Header http.Header
	// Cookies may include those of earlier responses.
	Cookies []*http.Cookie
	Body    []byte
	Doc     template.Document
}

// SelectValue returns the first value that s selects.
func (s Selector) SelectValue(response Response) (template.Value, bool) {
	if s.Kind == Path && s.Pattern == nil {
		return s.Path.SelectValue(response.Doc)
	}
	text, isFound := s.selectText(response)
	if isFound && s.Pattern != nil {
		groups := s.Pattern.FindStringSubmatch(text)
		if isFound = groups != nil; isFound {
			text = groups[1]
		}
	}
	return template.NewString(text), isFound
}

func (s Selector) selectText(response Response) (text string, isFound bool) {
	switch s.Kind {
	case Path:
		return s.Path.SelectString(response.Doc)
	case Header:
		return response.Header.Get(s.Key), len(response.Header.Values(s.Key)) > 0
	case Body:
		return string(response.Body), true
	case Cookie:
		if i := slices.IndexFunc(response.Cookies, func(c *http.Cookie) bool { return c.Name == s.Key }); i >= 0 {
			return decodeCookie(response.Cookies[i]), true
		}
	case Input, Meta:
		for _, element := range listElements(response.Body) {
			if element.kind == s.Kind && element.name == s.Key && strings.Contains(element.formAction, s.FormAction) {
				return element.value, true
			}
		}
	}
	return "", false
}

// decodeCookie percent-decodes the value, as a script does that copies a CSRF cookie to a header.
func decodeCookie(cookie *http.Cookie) string {
	decodedValue, _ := url.PathUnescape(cookie.Value)
	return cmp.Or(decodedValue, cookie.Value)
}

// String returns the selector as it is written in a target file, in YAML's flow style. A path alone is not quoted.
func (s Selector) String() string {
	if s.Kind == Path && s.Pattern == nil {
		return s.Path.String()
	}
	var pairs []string
	if s.Kind != Body {
		pairs = append(pairs, string(s.Kind)+": "+yamlfile.FormatFlowScalar(cmp.Or(s.Key, s.Path.String())))
	}
	if s.FormAction != "" {
		pairs = append(pairs, "form: "+yamlfile.FormatFlowScalar(s.FormAction))
	}
	if s.Pattern != nil {
		pairs = append(pairs, "pattern: "+yamlfile.FormatFlowScalar(s.Pattern.String()))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

// FormatEntry returns the entry of `save` that assigns the selected value to name, for a mapping in flow style.
func (s Selector) FormatEntry(name string) string {
	if s.Kind == Path && s.Pattern == nil {
		return name + ": " + yamlfile.FormatFlowScalar(s.Path.String())
	}
	return name + ": " + s.String()
}

// Match is a value of a response, and a selector for it. Its Name is that of the field, header, cookie or element.
type Match struct {
	template.BodyField
	Selector Selector
}

// ListMatches returns each value of response that a selector without a pattern can select, starting with the least nested field.
func ListMatches(response Response) (matches []Match) {
	for _, scalar := range response.Doc.ListLocatedScalars() {
		matches = append(matches, Match{scalar.BodyField, Selector{Kind: Path, Path: scalar.BuildPath()}})
	}
	addMatch := func(s Selector, value string) {
		matches = append(matches, Match{template.BodyField{Path: s.Key, Name: s.Key, Value: value}, s})
	}
	if response.Doc.IsZero() {
		firstValues := map[string]string{}
		for _, element := range listElements(response.Body) {
			s := Selector{Kind: element.kind, Key: element.name}
			firstValue, isRepeated := firstValues[element.name]
			if !isRepeated {
				firstValues[element.name] = element.value
			} else if s.FormAction = findLiteralSuffix(element.formAction); firstValue == element.value || s.FormAction == "" {
				continue
			}
			addMatch(s, element.value)
		}
	}
	for _, cookie := range response.Cookies {
		addMatch(Selector{Kind: Cookie, Key: cookie.Name}, decodeCookie(cookie))
	}
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		if name != "Set-Cookie" {
			addMatch(Selector{Kind: Header, Key: name}, response.Header.Get(name))
		}
	}
	return matches
}

// findLiteralSuffix returns the last path segments of action that have no digit, and so no id.
func findLiteralSuffix(action string) string {
	action, _, _ = strings.Cut(action, "?")
	if i := strings.LastIndexAny(action, "0123456789"); i >= 0 {
		_, action, _ = strings.Cut(action[i:], "/")
	}
	return action
}
