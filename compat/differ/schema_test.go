package differ

import (
	"path"
	"strings"
)

// A schema is what the mutations need of OpenAPI. The nil schema knows nothing.
type schema struct {
	Ref                  string `json:"$ref"`
	AllOf                []*schema
	Type, Format         string
	Enum                 []any
	Required             []string
	Properties           map[string]*schema
	Items                *schema
	AdditionalProperties *schema
	Kinds                []struct{ Group, Version, Kind string } `json:"x-kubernetes-group-version-kind"`

	// name is that of the definition, if the schema is one.
	name string
}

// definitions are the schemas of one group version.
type definitions map[string]*schema

func (d definitions) resolve(s *schema) *schema {
	switch {
	case s == nil:
		return &schema{}
	case len(s.AllOf) == 1:
		return d.resolve(s.AllOf[0])
	case s.Ref != "":
		return d[path.Base(s.Ref)]
	}
	return s
}

func (d definitions) of(apiVersion, kind string) *schema {
	for _, s := range d {
		for _, k := range s.Kinds {
			if k.Kind == kind && path.Join(k.Group, k.Version) == apiVersion {
				return s
			}
		}
	}
	return nil
}

func (s *schema) is(name string) bool { return strings.HasSuffix(s.name, "."+name) }

// example makes a plain value of the schema's type, with its required fields.
func (d definitions) example(s *schema) any {
	s = d.resolve(s)
	switch {
	case len(s.Enum) > 0:
		return s.Enum[0]
	case s.is("MicroTime"):
		return "2020-01-01T00:00:00.000000Z"
	case s.Format == "date-time":
		return "2020-01-01T00:00:00Z"
	case s.Format == "byte":
		return "YQ=="
	case s.is("Quantity"), s.is("IntOrString"), s.Type == "integer", s.Type == "number":
		return 1
	case s.Type == "string":
		return "a"
	case s.Type == "boolean":
		return true
	case s.Type == "array":
		return []any{d.example(s.Items)}
	case s.AdditionalProperties != nil:
		return object{"a": d.example(s.AdditionalProperties)}
	}
	fields := object{}
	for _, name := range s.Required {
		fields[name] = d.example(s.Properties[name])
	}
	return fields
}
