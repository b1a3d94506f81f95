package template

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Route is a method and a path with its query. ParseRoute creates a Route.
type Route struct {
	Method string
	Path   Text

	// EscapedPath is Path without the query, with its literals percent-encoded.
	EscapedPath Text
	// GraphQLName is the name of the GraphQL operation, or "" if the request is not GraphQL.
	GraphQLName string
	// LinkName is the link whose receiver gets the request, or "" for the service itself.
	LinkName string

	query   []parameter
	pattern pattern
	// endsWithSeparator is true for a trailing "?" or "&".
	endsWithSeparator bool
}

// parameter is one pair of a query, with its literals still percent-encoded.
type parameter struct {
	name, value Text
	isNameOnly  bool
	pattern     pattern
}

// ParseRoute parses a line such as "POST /payments/${id}/refunds".
func ParseRoute(line string) (Route, error) {
	text, err := ParseText(strings.TrimSpace(line))
	if err != nil {
		return Route{}, err
	}
	return ParseRouteText(text)
}

var methodPattern = regexp.MustCompile(`^[A-Za-z]+$`)

// ParseRouteText is like ParseRoute, but takes a parsed Text.
func ParseRouteText(line Text) (Route, error) {
	method, path, _ := line.cutAtSeparator(" ")
	for strings.HasPrefix(path.source, " ") {
		_, path, _ = path.cutAtSeparator(" ")
	}
	if !methodPattern.MatchString(method.source) || path.IsZero() {
		return Route{}, fmt.Errorf(`expected a method and a path, such as "POST /payments"`)
	}
	r := Route{Method: strings.ToUpper(method.source), Path: path}
	var query Text
	var hasQuery bool
	r.EscapedPath, query, hasQuery = path.mapLiterals(escapeInvalidBytes).cutAtSeparator("?")
	r.pattern = compilePattern(r.EscapedPath, "[^/]+", func(s string) string { return s })
	for _, pair := range query.splitAtSeparator("&") {
		name, value, hasValue := pair.cutAtSeparator("=")
		r.query = append(r.query, parameter{name, value, !hasValue, compilePattern(value, ".+", unescapeQuery)})
	}
	r.endsWithSeparator = hasQuery && (query.IsZero() || strings.HasSuffix(query.source, "&"))
	return r, nil
}

// escapeInvalidBytes percent-encodes the bytes that are invalid in a request line, and preserves existing escapes.
func escapeInvalidBytes(text string) string {
	var output strings.Builder
	for i := range len(text) {
		c := text[i]
		isInvalidEscape := false
		if c == '%' {
			_, err := url.PathUnescape(text[i:min(i+3, len(text))])
			isInvalidEscape = err != nil
		}
		if isInvalidEscape || c <= ' ' || c >= 0x7f || strings.IndexByte("\"#<>\\^`{|}", c) >= 0 {
			fmt.Fprintf(&output, "%%%02X", c)
		} else {
			output.WriteByte(c)
		}
	}
	return output.String()
}

func unescapeQuery(text string) string {
	if decodedText, err := url.QueryUnescape(text); err == nil {
		return decodedText
	}
	return text
}

// escapeSegment percent-encodes value as a path segment, including "." and "..", which would otherwise identify another resource.
func escapeSegment(value string) string {
	if value == "." || value == ".." {
		return strings.Repeat("%2E", len(value))
	}
	return url.PathEscape(value)
}

// pattern matches the strings that rendering a Text can produce.
type pattern struct {
	regexp *regexp.Regexp
	names  []string
}

func compilePattern(t Text, wildcard string, decodeLiteral func(string) string) pattern {
	var p pattern
	var source strings.Builder
	for _, part := range t.Parts {
		if part.Name == "" {
			source.WriteString(regexp.QuoteMeta(strings.ToValidUTF8(decodeLiteral(part.Text), "\ufffd")))
		} else {
			source.WriteString("(" + wildcard + ")")
			p.names = append(p.names, part.Name)
		}
	}
	p.regexp = regexp.MustCompile("(?s)^" + source.String() + "$")
	return p
}

func (p pattern) captureValues(text string, capturedValues Values) bool {
	submatches := p.regexp.FindStringSubmatch(text)
	if submatches == nil {
		return false
	}
	for i, name := range p.names {
		capturedValues[name] = NewString(submatches[i+1])
	}
	return true
}

// MatchRequest reports whether a request matches the route, and returns the values of its placeholders.
// It ignores a trailing slash, and query parameters that the route does not define.
func (r Route) MatchRequest(method, pathAndQuery string) (Values, bool) {
	if r.pattern.regexp == nil || !strings.EqualFold(method, r.Method) {
		return nil, false
	}
	path, rawQuery, _ := strings.Cut(pathAndQuery, "?")
	alternatePath, hasTrailingSlash := strings.CutSuffix(path, "/")
	if !hasTrailingSlash {
		alternatePath += "/"
	}
	values := Values{}
	if !r.pattern.captureValues(path, values) && !r.pattern.captureValues(alternatePath, values) {
		return nil, false
	}
	for name, value := range values {
		if decodedText, err := url.PathUnescape(value.text); err == nil {
			values[name] = NewString(decodedText)
		}
	}
	if len(r.query) == 0 {
		return values, true
	}
	query, _ := url.ParseQuery(rawQuery) // invalid pairs are ignored
	for _, p := range r.query {
		name := unescapeQuery(p.name.source)
		if !query.Has(name) || !p.pattern.captureValues(query.Get(name), values) {
			return nil, false
		}
	}
	return values, true
}

// String formats the route without its query, as in "POST /holds/{parent}/capture" or "POST /graphql capture".
func (r Route) String() string {
	if r.Method == "" {
		return ""
	}
	return strings.TrimSpace(r.Method + " " + r.LinkName + strings.ReplaceAll(r.EscapedPath.source, "${", "{") + " " + r.GraphQLName)
}

// renderURI returns the path and query. A parameter that is exactly ${next} is omitted on the first page.
func (r Route) renderURI(values Values) (string, error) {
	uri, err := r.EscapedPath.renderEscaped(values, escapeSegment)
	if err != nil {
		return "", err
	}
	separator := "?"
	for _, p := range r.query {
		if isEmptyCursor(p.value, values) {
			continue
		}
		name, err := p.name.renderEscaped(values, url.QueryEscape)
		if err != nil {
			return "", err
		}
		value, err := p.value.renderEscaped(values, url.QueryEscape)
		if err != nil {
			return "", err
		}
		uri += separator + name
		if !p.isNameOnly {
			uri += "=" + value
		}
		separator = "&"
	}
	if r.endsWithSeparator {
		uri += separator
	}
	return uri, nil
}

func isEmptyCursor(t Text, values Values) bool {
	return t.source == "${next}" && values["next"].text == ""
}
