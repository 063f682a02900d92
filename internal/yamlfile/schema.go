package yamlfile

import (
	"encoding"
	"reflect"
	"time"
)

// Schema is a JSON Schema, as far as the files here need one.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	AnyOf       []*Schema          `json:"anyOf,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Patterns    map[string]*Schema `json:"patternProperties,omitempty"`
	Additional  *bool              `json:"additionalProperties,omitempty"`
}

// SchemaFor describes the files that Decode reads into a T, in their clean spelling.
func SchemaFor[T any](title string) *Schema {
	s := describe(reflect.TypeFor[T](), nil)
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", title
	return s
}

func describe(t reflect.Type, enum []string) *Schema {
	zero := reflect.Zero(t)
	switch {
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem(), enum)
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &Schema{AnyOf: []*Schema{{Type: "string"}, {Type: "number"}}}
	case t.Kind() == reflect.Slice:
		item := describe(t.Elem(), enum)
		if item.Type == "object" {
			return &Schema{Type: "array", Items: item}
		}
		return &Schema{AnyOf: []*Schema{{Type: "array", Items: item}, item}}
	case t.Kind() == reflect.Map:
		return &Schema{Type: "object", Patterns: map[string]*Schema{"": describe(t.Elem(), enum)}}
	case t.Kind() == reflect.Struct:
		s := &Schema{Type: "object", Properties: map[string]*Schema{}, Additional: new(false)}
		for _, f := range shapeOf(t).fields {
			s.Properties[f.key] = describe(t.FieldByIndex(f.index).Type, f.enum)
			s.Properties[f.key].Description = f.doc
		}
		return s
	case t.Kind() == reflect.Bool:
		return &Schema{Type: "boolean"}
	case t.Kind() == reflect.String || t == reflect.TypeFor[time.Duration]():
		return &Schema{Type: "string", Enum: enum}
	case zero.CanFloat():
		return &Schema{Type: "number"}
	default:
		return &Schema{Type: "integer"}
	}
}
