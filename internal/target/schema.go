package target

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/paytwice/paytwice/internal/yamlfile"
)

// GenerateSchema returns the JSON Schema of a target file, for editors.
// It validates keys and types. Only LoadFile validates placeholders, paths and constraints between keys.
func GenerateSchema() ([]byte, error) {
	definitions := schemaDefinitions{}
	root := definitions.buildObject(reflect.TypeFor[fileSpec]())
	root.Version, root.Title = jsonschema.Version, "paytwice target file"
	root.PatternProperties = map[string]*jsonschema.Schema{"^" + yamlfile.ExtensionPrefix: jsonschema.TrueSchema}
	root.Definitions = jsonschema.Definitions(definitions)
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

type schemaDefinitions jsonschema.Definitions

func buildUnion(schemas ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: schemas}
}

func buildTypeSchema(name string) *jsonschema.Schema { return &jsonschema.Schema{Type: name} }

// buildSchema returns the JSON Schema of the values that yamlfile decodes into type t.
func (d schemaDefinitions) buildSchema(t reflect.Type) *jsonschema.Schema {
	envReferenceSchema := &jsonschema.Schema{Type: "string", Pattern: `\$\{env\.`}
	switch t {
	case reflect.TypeFor[textField]():
		return d.defineSchema("text", func() *jsonschema.Schema {
			return buildUnion(buildTypeSchema("string"), buildTypeSchema("number"), buildTypeSchema("boolean"), buildTypeSchema("null"))
		})
	case reflect.TypeFor[pathField]():
		return &jsonschema.Schema{Type: "string", Pattern: `^\$`}
	case reflect.TypeFor[durationField]():
		return &jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+(ns|us|ms|s|m|h))+$|\$\{env\.`}
	case reflect.TypeFor[intField]():
		return d.defineSchema("integer", func() *jsonschema.Schema { return buildUnion(buildTypeSchema("integer"), envReferenceSchema) })
	case reflect.TypeFor[numberField]():
		return d.defineSchema("number", func() *jsonschema.Schema { return buildUnion(buildTypeSchema("number"), envReferenceSchema) })
	case reflect.TypeFor[boolField]():
		return d.defineSchema("boolean", func() *jsonschema.Schema { return buildUnion(buildTypeSchema("boolean"), envReferenceSchema) })
	case reflect.TypeFor[treeField]():
		return buildUnion(buildTypeSchema("object"), buildTypeSchema("array"))
	}
	switch {
	case yamlfile.IsOneOrNamed(t):
		return buildUnion(d.buildSchema(yamlfile.GetValueType(t)), &jsonschema.Schema{Type: "object", AdditionalProperties: d.buildSchema(yamlfile.GetValueType(t))})
	case yamlfile.IsMapping(t):
		return &jsonschema.Schema{Type: "object", AdditionalProperties: d.buildSchema(yamlfile.GetValueType(t))}
	case t.Kind() == reflect.Slice:
		return buildUnion(&jsonschema.Schema{Type: "array", Items: d.buildSchema(t.Elem())}, d.buildSchema(t.Elem()))
	case t.Kind() == reflect.Pointer:
		return d.buildSchema(t.Elem())
	}
	return d.defineSchema(strings.TrimSuffix(t.Name(), "Spec"), func() *jsonschema.Schema {
		if _, _, shorthandField := yamlfile.ListKeys(t); shorthandField != nil {
			return buildUnion(d.buildObject(t), d.buildField(*shorthandField))
		}
		return d.buildObject(t)
	})
}

func (d schemaDefinitions) defineSchema(name string, buildDefinition func() *jsonschema.Schema) *jsonschema.Schema {
	if d[name] == nil {
		d[name] = buildDefinition()
	}
	return &jsonschema.Schema{Ref: "#/$defs/" + name}
}

func (d schemaDefinitions) buildObject(t reflect.Type) *jsonschema.Schema {
	object := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
	names, fields, _ := yamlfile.ListKeys(t)
	for i, field := range fields {
		object.Properties.Set(names[i], d.buildField(field))
		if yamlfile.IsRequired(field) {
			object.Required = append(object.Required, names[i])
		}
	}
	return object
}

func (d schemaDefinitions) buildField(field reflect.StructField) *jsonschema.Schema {
	schema := &jsonschema.Schema{}
	for _, choice := range choicesByTag[field.Tag.Get("choices")] {
		schema.Enum = append(schema.Enum, choice)
	}
	if schema.Enum == nil {
		schema = d.buildSchema(field.Type)
	} else if field.Type.Kind() == reflect.Slice {
		schema = buildUnion(&jsonschema.Schema{Type: "array", Items: schema}, schema)
	}
	schema.Description = field.Tag.Get("help")
	return schema
}
