package template

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	jsonContentType = "application/json"
	formContentType = "application/x-www-form-urlencoded"
)

// Document is a decoded body, or a part of one.
type Document struct {
	// root is the value that encoding/json decodes, with json.Number for numbers.
	root any
}

// ParseDocument decodes a JSON or form body, in which a[b]=c nests. Any other body returns the zero value.
// JSON is also detected by its first byte, because services often send it with a text Content-Type.
func ParseDocument(contentType string, body []byte) Document {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte(byteOrderMark)))
	contentType = strings.ToLower(contentType)
	switch {
	case len(body) == 0:
	case body[0] == '{' || body[0] == '[' || strings.Contains(contentType, "json"):
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		var root any
		if decoder.Decode(&root) == nil && decoder.InputOffset() == int64(len(body)) {
			return Document{root}
		}
	case strings.HasPrefix(contentType, formContentType):
		return parseForm(string(body))
	}
	return Document{}
}

const byteOrderMark = "\ufeff"

func parseForm(body string) Document {
	form, err := url.ParseQuery(body)
	if err != nil {
		return Document{}
	}
	root := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(form)) {
		steps := splitFormName(name)
		if len(form[name]) > 1 && !slices.Contains(steps[1:], "") {
			steps = append(steps, "")
		}
		for i, value := range form[name] {
			setFormValue(root, steps, i, value)
		}
	}
	for name, child := range root {
		root[name] = convertFormLists(child)
	}
	return Document{root}
}

// splitFormName splits a[b][0] into a, b and 0. A name in any other format is one step.
func splitFormName(name string) []string {
	baseName, subscripts, hasBracket := strings.Cut(name, "[")
	if !hasBracket || baseName == "" || !strings.HasSuffix(subscripts, "]") || strings.Count(subscripts, "[") >= maxDepth {
		return []string{name}
	}
	return append([]string{baseName}, strings.Split(strings.TrimSuffix(subscripts, "]"), "][")...)
}

// setFormValue stores one value of a field. An empty step, as in a[], becomes valueIndex.
func setFormValue(object map[string]any, steps []string, valueIndex int, value string) {
	for i, step := range steps {
		if step == "" && i > 0 {
			step = strconv.Itoa(valueIndex)
		}
		if i == len(steps)-1 {
			object[step] = value
			return
		}
		childObject, ok := object[step].(map[string]any)
		if !ok {
			childObject = map[string]any{}
			object[step] = childObject
		}
		object = childObject
	}
}

// convertFormLists converts each object whose names are 0 to n-1 to a list.
func convertFormLists(node any) any {
	object, ok := node.(map[string]any)
	if !ok {
		return node
	}
	for name, child := range object {
		object[name] = convertFormLists(child)
	}
	list := make([]any, len(object))
	for i := range list {
		if list[i], ok = object[strconv.Itoa(i)]; !ok {
			return object
		}
	}
	return list
}

// IsZero reports whether d is the zero Document.
func (d Document) IsZero() bool { return d.root == nil }

// MarshalCanonical encodes the document as JSON with sorted names, so equal documents have equal bytes.
func (d Document) MarshalCanonical() []byte {
	data, _ := json.Marshal(d.root) // encoding a decoded value cannot fail
	return data
}

// ListScalars returns the strings, numbers and booleans of the document in breadth-first order.
func (d Document) ListScalars() []string {
	var texts []string
	for _, field := range d.listFields() {
		texts = append(texts, field.value.text)
	}
	return texts
}

// ListMembers returns the members of an object, including null members, sorted by name. It returns nil for any other value.
func (d Document) ListMembers() (members []Document) {
	object, _ := d.root.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		members = append(members, Document{object[name]})
	}
	return members
}

// GetMember returns the named member of an object, or the zero Document.
func (d Document) GetMember(name string) Document {
	object, _ := d.root.(map[string]any)
	return Document{object[name]}
}

// GetScalar returns the document's value if it is a string, number or boolean.
func (d Document) GetScalar() (Value, bool) { return convertScalar(d.root) }

func convertScalar(node any) (Value, bool) {
	switch node := node.(type) {
	case string:
		return NewString(node), true
	case json.Number:
		return Value{text: string(node), isNumber: true}, true
	case bool:
		return NewString(strconv.FormatBool(node)), true
	}
	return Value{}, false
}

type documentField struct {
	position location
	value    Value
}

// listFields returns the scalars in breadth-first order, sorted by name within an object.
func (d Document) listFields() []documentField {
	type queueItem struct {
		position location
		node     any
	}
	var fields []documentField
	for queue := []queueItem{{node: d.root}}; len(queue) > 0; queue = queue[1:] {
		position := queue[0].position
		if len(position) > maxDepth {
			break
		}
		switch node := queue[0].node.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(node)) {
				queue = append(queue, queueItem{position.appendName(name), node[name]})
			}
		case []any:
			for i, item := range node {
				queue = append(queue, queueItem{position.appendIndex(i), item})
			}
		default:
			if value, ok := convertScalar(node); ok {
				fields = append(fields, documentField{position, value})
			}
		}
	}
	return fields
}
