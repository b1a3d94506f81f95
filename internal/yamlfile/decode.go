package yamlfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// DecodeNode decodes root into the struct that destination points to, and rejects unknown keys and values of the wrong type.
// A field is a struct, a pointer, a slice (a list, or a single item), a slice of Entry, a NodeSetter,
// a string, a bool, an int or a time.Duration. Its tags are:
//
//	yaml:"KEY"      its key
//	required:""     it must not be absent or empty; help:"TEXT" is added to that error
//	short:""        a scalar in place of the whole struct is this field's value
//	choices:"NAME"  its value, or each element of its list, is one of Loader.Choices[NAME], in any case
//	min:"N" max:"N" the range of an int; min is 1 by default, because 0 is indistinguishable from an absent key
//	synonyms:"A,B"  unknown keys for which this key is suggested
//	nosuggest:""       its nested keys are not suggested for a misplaced key
func (l *Loader) DecodeNode(root *yaml.Node, destination any) {
	if l.firstError == nil {
		value := reflect.ValueOf(destination).Elem()
		decoder{l, value.Type()}.decodeValue(root, value, "", "")
	}
}

type decoder struct {
	*Loader
	rootType reflect.Type
}

// decodeValue decodes node into value. path identifies the value in errors, and tag is the tag of its struct field.
func (d decoder) decodeValue(node *yaml.Node, value reflect.Value, path string, tag reflect.StructTag) {
	t := value.Type()
	setter, isNodeSetter := value.Addr().Interface().(NodeSetter)
	if isNodeSetter {
		setter.SetNode(node, path)
	}
	switch names, _, _ := ListKeys(t); {
	case d.firstError != nil, isTree(t):
	case t.Kind() == reflect.Pointer:
		value.Set(reflect.New(t.Elem()))
		d.decodeValue(node, value.Elem(), path, tag)
	case t.Kind() == reflect.Slice:
		d.decodeSlice(node, value, path, tag)
	case len(names) > 0:
		d.decodeStruct(node, value, path)
	case node.Kind != yaml.ScalarNode:
		d.RecordErrorf(node, "%s: expected a single value, got %s", path, describeKind(node))
	case IsNull(node) && !isNodeSetter:
		d.RecordErrorf(node, "%s: the value is empty; write one, or delete the key", path)
	case !isNodeSetter:
		if err := decodeScalar(node, value, tag); err != nil {
			d.RecordErrorf(node, "%s: %v", path, err)
		}
	}
}

func (d decoder) decodeSlice(node *yaml.Node, slice reflect.Value, path string, tag reflect.StructTag) {
	t := slice.Type()
	slice.Set(reflect.MakeSlice(t, 0, 0))
	appendElement := func() reflect.Value {
		slice.Set(reflect.Append(slice, reflect.Zero(t.Elem())))
		return slice.Index(slice.Len() - 1)
	}
	switch {
	case IsNull(node):
	case !IsMapping(t):
		hasNodeSetterItems := reflect.PointerTo(t.Elem()).Implements(reflect.TypeFor[NodeSetter]())
		for _, item := range listItems(node) {
			// A line such as "- # commented out" parses as a null item.
			if hasNodeSetterItems || !IsNull(item) {
				d.decodeValue(item, appendElement(), path, tag)
			}
		}
	case IsOneOrNamed(t) && isSingleValue(node, GetValueType(t)):
		d.decodeValue(node, appendElement().Field(1), path, tag)
	case node.Kind != yaml.MappingNode:
		d.RecordErrorf(node, "%s: expected lines of the form `name: value`, got %s", path, describeKind(node))
	default:
		for key, value := range IteratePairs(node) {
			entry := appendElement()
			d.decodeValue(key, entry.Field(0), path, "")
			d.decodeValue(value, entry.Field(1), path+"."+key.Value, tag)
		}
	}
}

// isSingleValue reports whether node is one value of type t, as opposed to a mapping of names to such values.
func isSingleValue(node *yaml.Node, t reflect.Type) bool {
	names, _, _ := ListKeys(t)
	for key := range IteratePairs(node) {
		if slices.Contains(names, key.Value) {
			return true
		}
	}
	return node.Kind != yaml.MappingNode
}

func (d decoder) decodeStruct(node *yaml.Node, destination reflect.Value, path string) {
	names, fields, shorthandField := ListKeys(destination.Type())
	label := cmp.Or(path, "the file")
	switch {
	case node.Kind == yaml.MappingNode, IsNull(node):
	case node.Kind == yaml.ScalarNode && shorthandField != nil:
		d.decodeField(node, destination, *shorthandField, path)
	default:
		d.RecordErrorf(node, "%s: expected a mapping (%s), got %s", label, strings.Join(names, ", "), describeKind(node))
	}
	for key, value := range IteratePairs(node) {
		if i := slices.Index(names, key.Value); i >= 0 {
			d.decodeField(value, destination, fields[i], strings.TrimPrefix(path+"."+key.Value, "."))
		} else if d.firstError == nil && (path != "" || !strings.HasPrefix(key.Value, ExtensionPrefix)) {
			d.RecordErrorf(key, "unknown key %.60q in %s; %s", key.Value, label, suggestKey(key.Value, destination.Type(), d.rootType))
		}
	}
	for i, field := range fields {
		if IsRequired(field) && isEmpty(destination.FieldByIndex(field.Index)) {
			d.RecordErrorf(node, "%s: missing required key `%s`. %s", label, names[i], field.Tag.Get("help"))
		}
	}
	if validator, ok := destination.Interface().(Validator); ok {
		if err := validator.Validate(); err != nil {
			d.RecordErrorf(node, "%v", err)
		}
	}
}

func isEmpty(value reflect.Value) bool {
	if value.IsZero() {
		return true
	}
	if text, ok := value.Interface().(fmt.Stringer); ok {
		return strings.TrimSpace(text.String()) == ""
	}
	return value.Kind() == reflect.Slice && value.Len() == 0
}

func (d decoder) decodeField(node *yaml.Node, parent reflect.Value, field reflect.StructField, path string) {
	d.decodeValue(node, parent.FieldByIndex(field.Index), path, field.Tag)
	choices, valueNodes := d.Choices[field.Tag.Get("choices")], []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode && field.Type.Kind() == reflect.Slice {
		valueNodes = node.Content
	}
	for _, valueNode := range valueNodes {
		if choices != nil && !slices.Contains(choices, strings.ToLower(valueNode.Value)) {
			d.RecordErrorf(valueNode, "%s: invalid value %.60q; %s", path, valueNode.Value, SuggestName(valueNode.Value, choices, "%q"))
		}
	}
}
