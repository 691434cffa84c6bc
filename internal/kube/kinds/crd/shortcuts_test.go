package crd

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"pgregory.net/rapid"
)

// The tests here hold each shortcut to the answer of the library that it spares.

type props = apiextensions.JSONSchemaProps

var (
	scalars    = []any{nil, true, "", "a", "é", "abc", "10.0.0.1", int64(-1), int64(0), int64(1), int64(2), int64(1) << 62, -0.5, 1.0, 1.5, 1e30}
	fieldNames = []string{"a", "b", "c"}
)

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "") }

// sometimes returns one of the choices in a quarter of all draws, and else the zero value.
func sometimes[T any](t *rapid.T, choices ...T) (chosen T) {
	if pick(t, false, false, false, true) {
		return pick(t, choices...)
	}
	return chosen
}

// drawSchema draws a schema, and lets decorate add to each node.
func drawSchema(t *rapid.T, depth int, decorate func(*props)) *props {
	s := &props{Type: pick(t, "object", "array", "string", "integer", "number", "boolean", "")}
	switch {
	case s.Type == "":
		s.XIntOrString = pick(t, true, false)
	case depth == 0:
	case s.Type == "array":
		s.Items = &apiextensions.JSONSchemaPropsOrArray{Schema: drawSchema(t, depth-1, decorate)}
	case s.Type == "object" && pick(t, false, true):
		s.AdditionalProperties = &apiextensions.JSONSchemaPropsOrBool{Allows: true, Schema: drawSchema(t, depth-1, decorate)}
	case s.Type == "object":
		s.Properties = map[string]props{"a": *drawSchema(t, depth-1, decorate), "b": *drawSchema(t, depth-1, decorate)}
	}
	decorate(s)
	return s
}

// drawValue draws a value that mostly has the schema's structure.
func drawValue(t *rapid.T, s *props) any {
	if s == nil || sometimes(t, false, true) {
		return pick(t, scalars...)
	}
	switch s.Type {
	case "array":
		items := []any{}
		for range pick(t, 0, 1, 2) {
			var item *props
			if s.Items != nil {
				item = s.Items.Schema
			}
			items = append(items, drawValue(t, item))
		}
		return items
	case "object":
		entries := map[string]any{}
		for _, name := range fieldNames[:pick(t, 0, 1, 2, 3)] {
			entry := new(s.Properties[name])
			if s.AdditionalProperties != nil {
				entry = s.AdditionalProperties.Schema
			}
			entries[name] = drawValue(t, entry)
		}
		return entries
	}
	return pick(t, scalars...)
}

func mustStructure(t *rapid.T, s *props) *structuralschema.Structural {
	structure, err := structuralschema.NewStructural(s)
	if err != nil {
		t.Fatal(err)
	}
	return structure
}

func TestConformsAcceptsNothingThatTheValidatorRefuses(t *testing.T) {
	accepted := 0
	rapid.Check(t, func(t *rapid.T) {
		size := func() *int64 { return sometimes(t, new(int64(0)), new(int64(1)), new(int64(2))) }
		bound := func() *float64 { return sometimes(t, new(-0.5), new(0.0), new(1.0), new(1.5), new(1e19)) }
		s := drawSchema(t, 2, func(s *props) {
			s.Nullable, s.ExclusiveMinimum, s.ExclusiveMaximum = sometimes(t, true), sometimes(t, true), sometimes(t, true)
			s.MinLength, s.MaxLength, s.MinItems, s.MaxItems, s.MinProperties, s.MaxProperties = size(), size(), size(), size(), size(), size()
			s.Minimum, s.Maximum, s.MultipleOf = bound(), bound(), sometimes(t, nil, new(2.0))
			s.Format, s.Pattern = sometimes(t, "ipv4", "int32", "float", "unheard-of"), sometimes(t, "^a", "c$")
			s.Required = sometimes(t, fieldNames[:1], fieldNames[1:])
			s.Enum = sometimes(t, []apiextensions.JSON{pick(t, scalars...), pick(t, scalars...)})
			s.AnyOf = sometimes(t, []props{{Type: "integer"}, {Type: "string"}}, []props{{Type: "integer", Minimum: new(5.0)}, {Type: "string"}})
			s.Not = sometimes(t, nil, &props{Required: fieldNames[:1]})
			if s.Properties != nil {
				s.AdditionalProperties = sometimes(t, &apiextensions.JSONSchemaPropsOrBool{Allows: pick(t, true, false)})
			}
		})
		structure := mustStructure(t, s)
		library, err := newValidators(s)
		if err != nil {
			t.Fatal(err)
		}
		for range 30 {
			if value := drawValue(t, s); conforms(structure, value) {
				accepted++
				if errs := validation.ValidateCustomResource(nil, value, library.object); len(errs) > 0 {
					t.Fatalf("accepted %#v, but the validator says %v", value, errs)
				}
			}
		}
	})
	if accepted == 0 {
		t.Error("the shortcut accepted nothing")
	}
}

func TestRulesCompiledApartGiveTheSameErrors(t *testing.T) {
	rules := map[string][]string{
		"object": {"has(oldSelf.a)", "false"}, "array": {"size(self) < 2"}, "string": {"self.startsWith('a')"},
		"integer": {"self > 0", "self >= oldSelf"}, "number": {"self < 1.2"}, "boolean": {"!self"},
	}
	rapid.Check(t, func(t *rapid.T) {
		child := drawSchema(t, 2, func(s *props) {
			if s.Type == "" {
				s.XIntOrString = true
			} else if s.Type == "array" && s.Items == nil {
				s.Type = "boolean"
			}
			if rules[s.Type] != nil && pick(t, true, false) {
				s.XValidations = apiextensions.ValidationRules{{Rule: pick(t, rules[s.Type]...)}}
			}
		})
		s := &props{Type: "object", Properties: map[string]props{"a": *child}}
		structure := mustStructure(t, s)
		obj, old := map[string]any{"a": drawValue(t, child)}, map[string]any{"a": drawValue(t, child)}
		run := func(v *cel.Validator) (messages []string) {
			errs, _ := v.Validate(context.Background(), nil, structure, obj, old, celconfig.RuntimeCELCostBudget)
			for _, err := range errs {
				messages = append(messages, err.Error())
			}
			return slices.Sorted(slices.Values(messages))
		}
		got, want := run(newRuleTree(structure, true).validatorFor([]any{obj})), run(cel.NewValidator(structure, true, celconfig.PerCallLimit))
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestCleanMetadataIsLeftAloneByCoercion(t *testing.T) {
	owner := map[string]any{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "", "controller": false}
	values := append(slices.Clone(scalars),
		"2026-01-02T03:04:05Z", "2026-01-02T03:04:05.5Z", "2026-01-02T03:04:05+01:00", "0001-01-01T00:00:00Z",
		map[string]any{}, map[string]any{"a": ""}, map[string]any{"a": nil}, map[string]any{"a": int64(1)},
		[]any{}, []any{"a"}, []any{nil}, []any{owner}, []any{map[string]any{"name": "a"}}, []any{map[string]any{}},
		[]any{map[string]any{"manager": "a", "time": "2026-01-02T03:04:05Z", "fieldsV1": map[string]any{"f:a": map[string]any{}}}},
		[]any{map[string]any{"manager": ""}}, []any{map[string]any{"fieldsV1": nil}},
	)
	for _, name := range []string{
		"name", "generateName", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"labels", "annotations", "finalizers", "ownerReferences", "managedFields",
	} {
		clean := 0
		for _, value := range values {
			obj := &object{Object: map[string]any{"metadata": map[string]any{name: value}}}
			if !isCleanMetadata(obj.Object["metadata"]) {
				continue
			}
			clean++
			coerced := obj.DeepCopy()
			if unknown, err := coerceMetadata(coerced); err != nil || len(unknown) > 0 || !reflect.DeepEqual(obj, coerced) {
				t.Errorf("%v passed as clean, but coercion gives %v, %v, %v", obj, coerced, unknown, err)
			}
		}
		if clean == 0 {
			t.Errorf("no value of %s passed as clean", name)
		}
	}
}
