package crd

import (
	"math"
	"reflect"
	"slices"
	"unicode/utf8"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// conforms reports whether the OpenAPI validator is sure to accept a value. In doubt it says
// no, and the validator decides and words the errors. Nearly every write is valid, and the
// validator allocates a set of checkers for each value and needs a second copy of the schema.
func conforms(s *structuralschema.Structural, value any) bool {
	if s == nil {
		return true
	}
	limits := s.ValueValidation
	if limits == nil {
		limits = &structuralschema.ValueValidation{}
	}
	if !conformsInGeneral(s, limits, value) {
		return false
	}
	untyped := s.Type == "" && !s.XIntOrString && limits.Format == ""
	switch value := value.(type) {
	case nil:
		return untyped || s.Nullable
	case bool:
		return untyped || s.Type == "boolean" && !s.XIntOrString
	case string:
		return (untyped || s.Type == "string" || s.XIntOrString) && stringConforms(limits, value)
	case int64:
		const exactAsFloat = 1 << 53
		return (untyped || s.Type == "integer" || s.Type == "number" || s.XIntOrString) &&
			-exactAsFloat < value && value < exactAsFloat && numberConforms(limits, float64(value))
	case float64:
		return (untyped || s.Type == "number" && !s.XIntOrString) && numberConforms(limits, value)
	case []any:
		return (untyped || s.Type == "array" && !s.XIntOrString) && within(len(value), limits.MinItems, limits.MaxItems) &&
			!slices.ContainsFunc(value, func(item any) bool { return !conforms(s.Items, item) })
	case map[string]any:
		return (untyped || s.Type == "object" && !s.XIntOrString) && objectConforms(s, limits, value)
	}
	return false
}

// conformsInGeneral checks the keywords that bear on values of every type.
func conformsInGeneral(s *structuralschema.Structural, limits *structuralschema.ValueValidation, value any) bool {
	if len(limits.AllOf) > 0 || len(limits.OneOf) > 0 || limits.Not != nil || limits.UniqueItems || limits.MultipleOf != nil {
		return false
	}
	if len(limits.AnyOf) > 0 && (!s.XIntOrString || !slices.EqualFunc(limits.AnyOf, []string{"integer", "string"}, isBareType)) {
		return false
	}
	return len(limits.Enum) == 0 ||
		value != nil && slices.ContainsFunc(limits.Enum, func(allowed structuralschema.JSON) bool { return sameJSON(allowed.Object, value) })
}

// isBareType recognises a branch of the anyOf that spells out int-or-string, the only branch that may name a type.
func isBareType(branch structuralschema.NestedValueValidation, name string) bool {
	return reflect.DeepEqual(branch, structuralschema.NestedValueValidation{ForbiddenGenerics: structuralschema.Generic{Type: name}})
}

func stringConforms(limits *structuralschema.ValueValidation, value string) bool {
	if (limits.MinLength != nil || limits.MaxLength != nil) && !within(utf8.RuneCountInString(value), limits.MinLength, limits.MaxLength) {
		return false
	}
	if limits.Pattern != "" && validate.Pattern("", "", value, limits.Pattern) != nil {
		return false
	}
	return limits.Format == "" || !strfmt.Default.ContainsName(limits.Format) || strfmt.Default.Validates(limits.Format, value)
}

func numberConforms(limits *structuralschema.ValueValidation, value float64) bool {
	// From 1.36, a format's range binds the value and its bounds too.
	largest := float64(math.MaxInt64)
	if limits.Format == "int32" || limits.Format == "float" {
		if largest = math.MaxInt32 + 1; math.Abs(value) >= largest {
			return false
		}
	}
	// The validator rounds a bound when the value is whole, so only bounds that survive that are judged here.
	inside := func(bound *float64, exclusive bool, sign float64) bool {
		if bound == nil {
			return true
		}
		margin := sign * (value - *bound)
		return *bound == math.Trunc(*bound) && math.Abs(*bound) < largest && (margin > 0 || margin == 0 && !exclusive)
	}
	return inside(limits.Minimum, limits.ExclusiveMinimum, 1) && inside(limits.Maximum, limits.ExclusiveMaximum, -1)
}

func objectConforms(s *structuralschema.Structural, limits *structuralschema.ValueValidation, value map[string]any) bool {
	for _, name := range limits.Required {
		if _, ok := value[name]; !ok {
			return false
		}
	}
	for name, entry := range value {
		if property, declared := s.Properties[name]; declared {
			if !conforms(&property, entry) {
				return false
			}
		} else if others := s.AdditionalProperties; others != nil && (!others.Bool && others.Structural == nil || !conforms(others.Structural, entry)) {
			return false
		}
	}
	return within(len(value), limits.MinProperties, limits.MaxProperties)
}

func within(size int, least, most *int64) bool {
	return (least == nil || int64(size) >= *least) && (most == nil || int64(size) <= *most)
}
