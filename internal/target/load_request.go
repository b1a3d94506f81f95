package target

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

func (l *loader) loadHeaderName(field textField) string {
	name := strings.TrimSpace(field.String())
	if field.isSet() && !template.IsHeaderName(name) {
		l.recordFieldError(field, "expected a header name of one word, such as Idempotency-Key")
	}
	return name
}

func (l *loader) loadBody(message messageSpec, fieldScope scope) template.Body {
	switch {
	case message.JSON.isSet() && message.Form.isSet():
		l.recordFieldError(message.Form, "expected either `json` or `form`, not both")
	case message.Form.isSet() && message.Form.node.Kind != yaml.MappingNode:
		l.recordFieldError(message.Form, "expected a mapping of field names to values")
	case message.Form.isSet():
		return template.Body{Root: l.loadElement(message.Form.sourcePosition, fieldScope, true), IsForm: true}
	case message.JSON.isSet() && message.JSON.node.Kind == yaml.ScalarNode:
		l.recordFieldError(message.JSON, "expected a mapping or a list, got a scalar; remove any quotes around it, or write {} for an empty object")
	case message.JSON.isSet():
		return template.Body{Root: l.loadElement(message.JSON.sourcePosition, fieldScope, false)}
	}
	return template.Body{}
}

func (l *loader) loadElement(position sourcePosition, fieldScope scope, isForm bool) *template.Element {
	node, element := position.node, &template.Element{}
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.MappingNode:
		element.Kind = template.ObjectElement
		for key, value := range yamlfile.IteratePairs(node) {
			child := l.loadElement(sourcePosition{value, position.path + "." + key.Value}, fieldScope, isForm)
			if child.Name = key.Value; strings.Contains(key.Value, "${") {
				l.recordFieldError(sourcePosition{key, position.path}, "a field name cannot contain a placeholder")
			}
			element.Children = append(element.Children, child)
		}
	case node.Kind == yaml.SequenceNode:
		element.Kind = template.ArrayElement
		for _, item := range node.Content {
			element.Children = append(element.Children, l.loadElement(sourcePosition{item, position.path}, fieldScope, isForm))
		}
	case tag == "!!null":
		element.Kind, element.Text = template.RawElement, template.NewLiteral("null")
	case tag == "!!bool" && !isForm:
		element.Kind, element.Text = template.RawElement, template.NewLiteral(strings.ToLower(node.Value))
	case node.Style == 0 && template.IsNumber(node.Value):
		// The source spelling is preserved, so 10.50 is not sent as 10.5. An invalid JSON number, such as 007, is a string.
		element.Kind, element.Text = template.RawElement, template.NewLiteral(node.Value)
	default:
		element.Text = l.loadText(textField{position}, fieldScope)
	}
	return element
}

var httpMethods = []string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY"}

func (l *loader) loadRoute(field textField, fieldScope scope) template.Route {
	line, linkName := l.cutLinkURL(field, fieldScope)
	route, err := template.ParseRouteText(l.loadTextSource(field.sourcePosition, line, fieldScope))
	route.LinkName = linkName
	switch {
	case err != nil:
		l.recordFieldError(field, "%v", err)
	case yamlfile.FindNearestName(route.Method, httpMethods) != route.Method:
		l.recordFieldError(field, "unknown method %.20q; %s", route.Method, yamlfile.SuggestName(route.Method, httpMethods, "%s"))
	case fieldScope.allowsAbsoluteURL && isHTTPURL(route.Path.String()):
	case !strings.HasPrefix(route.Path.String(), "/"):
		l.recordFieldError(field, "expected a path that starts with /; set the host and any base path in service.url")
	}
	return route
}

func isHTTPURL(address string) bool {
	address = strings.ToLower(address)
	return strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://")
}

func (l *loader) loadRequest(spec requestSpec, fieldScope scope) template.Request {
	return l.loadRequestContent(l.loadRoute(spec.Request, fieldScope), spec, fieldScope)
}

// loadRequestContent returns a request to route with the headers and the body of spec.
func (l *loader) loadRequestContent(route template.Route, spec requestSpec, fieldScope scope) template.Request {
	request := template.Request{Route: route, Headers: l.loadHeaderLists(spec.Headers, fieldScope), Body: l.loadBody(spec.messageSpec, fieldScope)}
	if spec.Body.isSet() {
		request.Body = l.loadBodySource(spec, fieldScope)
	}
	l.loadGraphQL(&request, spec, fieldScope)
	return request
}

// loadHeaderLists loads headers whose value may be a list, which sends one header line for each item.
func (l *loader) loadHeaderLists(entries []entry[[]textField], fieldScope scope) (headers []template.NamedText) {
	for _, headerEntry := range entries {
		headers = l.appendHeader(headers, headerEntry.Name, headerEntry.Value, fieldScope)
	}
	return headers
}

func (l *loader) appendHeader(headers []template.NamedText, nameField textField, values []textField, fieldScope scope) []template.NamedText {
	name := l.loadHeaderName(nameField)
	if hasHeader(headers, name) {
		l.recordFieldError(nameField, "duplicate header %q", name)
	}
	if len(values) == 0 {
		values = []textField{{}}
	}
	for _, value := range values {
		text := l.loadText(value, fieldScope)
		if slices.ContainsFunc(text.Parts, func(part template.Part) bool { return template.HasControlCharacter(part.Text) }) {
			l.recordFieldError(value, "the value contains a line break or another control character")
		}
		headers = append(headers, template.NamedText{Name: name, Value: text})
	}
	return headers
}

func (l *loader) loadBodySource(spec requestSpec, fieldScope scope) template.Body {
	if spec.JSON.isSet() || spec.Form.isSet() {
		l.recordFieldError(spec.Body, "expected only one of `json`, `form` and `body`")
	}
	if spec.Body.node.Kind != yaml.ScalarNode {
		l.recordFieldError(spec.Body, `expected a string; for a mapping or a list, did you mean "json"?`)
	}
	body, err := template.ParseBodySource(l.loadText(textField{spec.Body.sourcePosition}, fieldScope))
	if err != nil {
		l.recordFieldError(spec.Body, "%v", err)
	}
	return body
}
