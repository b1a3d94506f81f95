package stripe

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// jsonOptions accept any bytes that a form can contain, so that encoding an object never fails.
var jsonOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func encodeJSON(object any) jsontext.Value {
	data, _ := json.Marshal(object, jsonOptions)
	return data
}

// includingResource is an object with fields that it has only if they are expanded.
type includingResource interface {
	// encodeIncludedField returns nil if name is not such a field.
	encodeIncludedField(name string) jsontext.Value
}

// expandFields applies the paths of the parameter expand to value. It ignores a path that leads to no object of the mock.
func (m *mock) expandFields(value jsontext.Value, paths []string) jsontext.Value {
	for _, path := range paths {
		value = m.expandPath(value, strings.Split(path, "."))
	}
	return value
}

func (m *mock) expandPath(value jsontext.Value, path []string) jsontext.Value {
	if object := m.findObjectByJSONID(value); object != nil {
		value = encodeJSON(object)
	}
	var items []jsontext.Value
	if value.Kind() == '[' && json.Unmarshal(value, &items, jsonOptions) == nil {
		for i, item := range items {
			items[i] = m.expandPath(item, path)
		}
		return encodeJSON(items)
	}
	var fields map[string]jsontext.Value
	if len(path) == 0 || value.Kind() != '{' || json.Unmarshal(value, &fields, jsonOptions) != nil {
		return value
	}
	field := fields[path[0]]
	if object, ok := m.findObjectByJSONID(fields["id"]).(includingResource); ok && field == nil {
		field = object.encodeIncludedField(path[0])
	}
	if field == nil || path[0] == "id" {
		return value
	}
	fields[path[0]] = m.expandPath(field, path[1:])
	return encodeJSON(fields)
}

func (m *mock) findObjectByJSONID(value jsontext.Value) resource {
	var id string
	if value.Kind() != '"' || json.Unmarshal(value, &id, jsonOptions) != nil {
		return nil
	}
	return m.findReadableObject(id)
}
