package template

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Request is an HTTP request with placeholders.
type Request struct {
	Route   Route
	Headers []NamedText
	Body    Body
}

// NamedText is a header or an environment variable.
type NamedText struct {
	Name  string
	Value Text
}

// RenderedRequest is a request whose placeholders have been substituted.
type RenderedRequest struct {
	Method string
	// RequestURI is the escaped path and query, relative to the service's URL.
	RequestURI string
	Header     http.Header
	Body       []byte
	// GraphQLName and LinkName are those of the request's Route.
	GraphQLName, LinkName string
}

// HasPlaceholder reports whether any part of the request contains ${name}.
func (r Request) HasPlaceholder(name string) bool {
	return r.Route.Path.HasPlaceholder(name) || r.Body.HasPlaceholder(name) ||
		slices.ContainsFunc(r.Headers, func(h NamedText) bool { return h.Value.HasPlaceholder(name) })
}

// RenderRequest substitutes the placeholders. It sets Content-Type for a body unless the request sets that header.
func (r Request) RenderRequest(values Values) (RenderedRequest, error) {
	request := RenderedRequest{Method: r.Route.Method, GraphQLName: r.Route.GraphQLName, LinkName: r.Route.LinkName}
	var contentType string
	var err error
	if request.RequestURI, err = r.Route.renderURI(values); err == nil {
		if request.Header, err = RenderHeaders(r.Headers, values); err == nil {
			contentType, request.Body, err = r.Body.RenderBody(values)
		}
	}
	if err != nil {
		return RenderedRequest{}, fmt.Errorf("%s: %w", r.Route, err)
	}
	if contentType != "" && request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", contentType)
	}
	return request, nil
}

// RenderHeaders substitutes the placeholders, and rejects a value with a control character.
func RenderHeaders(headers []NamedText, values Values) (http.Header, error) {
	renderedHeaders := make(http.Header, len(headers)+2)
	for _, header := range headers {
		value, err := header.Value.RenderString(values)
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", header.Name, err)
		}
		if HasControlCharacter(value) {
			return nil, fmt.Errorf("header %s: the value contains a line break or another control character", header.Name)
		}
		renderedHeaders.Add(header.Name, value)
	}
	return renderedHeaders, nil
}

// HasControlCharacter reports whether text contains a control character other than tab.
func HasControlCharacter(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

var headerNamePattern = regexp.MustCompile(`^[\w!#$%&*+.^|~-]+$`)

// IsHeaderName reports whether name is an HTTP token without quote characters.
func IsHeaderName(name string) bool { return headerNamePattern.MatchString(name) }
