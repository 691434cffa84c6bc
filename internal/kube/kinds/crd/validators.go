package crd

import (
	"math"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiserver/pkg/cel/environment"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// validators check an object, and its status alone, against the OpenAPI schema.
type validators struct {
	object, status validation.SchemaValidator
}

func (v *customVersion) buildValidators() (*validators, error) {
	whole, err := v.definition.whole()
	if err != nil {
		return nil, err
	}
	props, err := schemaOf(&whole.Spec.Versions[v.index])
	if err != nil {
		return nil, err
	}
	return newValidators(props)
}

func newValidators(props *apiextensions.JSONSchemaProps) (*validators, error) {
	root := &spec.Schema{}
	if err := validation.ConvertJSONSchemaPropsWithPostProcess(props, root, keepLevelRules); err != nil {
		return nil, err
	}
	validatorOf := func(s *spec.Schema) validation.SchemaValidator {
		if checksRanges() {
			return validation.NewSchemaValidatorFromOpenAPI(s)
		}
		return rangeless{validation.NewSchemaValidatorFromOpenAPI(s)}
	}
	built := &validators{object: validatorOf(root)}
	if status, ok := root.Properties["status"]; ok {
		built.status = validatorOf(&status)
	}
	return built, nil
}

// checksRanges reports whether the level, like the library, knows the formats of numbers and checks their ranges.
func checksRanges() bool { return level.AtLeast(36) }

// keepLevelRules leaves in a schema node what the level validates. Before 1.36,
// that is only the formats of strings, and the bounds of integers are rounded.
func keepLevelRules(s *spec.Schema) error {
	s.Description = ""
	if checksRanges() {
		return validation.StripUnsupportedFormatsPostProcessorForVersion(environment.DefaultCompatibilityVersion())(s)
	}
	if s.Format != "" && len(validation.GetUnrecognizedFormats(spec.StrFmtProperty(s.Format), environment.DefaultCompatibilityVersion())) > 0 {
		s.Format = ""
	}
	if s.Type.Contains("integer") {
		s.Minimum, s.Maximum, s.MultipleOf = wholeBound(s.Minimum), wholeBound(s.Maximum), wholeBound(s.MultipleOf)
	}
	return nil
}

// wholeBound converts an integer's bound as those levels do on amd64: toward zero, and to
// the lowest int64 if it doesn't fit. So a maximum of 2^63 refuses every value, here as there.
func wholeBound(bound *float64) *float64 {
	switch {
	case bound == nil:
		return nil
	case math.Abs(*bound) >= math.MaxInt64:
		return new(math.Nextafter(math.MinInt64, 0))
	}
	return new(math.Trunc(*bound))
}

// rangeless leaves out the library's check that a number fits its type's range, for the levels that lack it.
// That check's errors are the only ones without an OpenAPI code. Their text is no guide, since it has the client's map keys.
type rangeless struct{ validation.SchemaValidator }

func (r rangeless) Validate(value any, options ...validation.ValidationOption) *validate.Result {
	return withoutRangeErrors(r.SchemaValidator.Validate(value, options...))
}

func (r rangeless) ValidateUpdate(value, old any, options ...validation.ValidationOption) *validate.Result {
	return withoutRangeErrors(r.SchemaValidator.ValidateUpdate(value, old, options...))
}

func withoutRangeErrors(result *validate.Result) *validate.Result {
	// Such an error comes only beside one for the value's type. Alone, it is something else, and stands.
	if slices.ContainsFunc(result.Errors, hasCode) {
		result.Errors = slices.DeleteFunc(result.Errors, func(err error) bool { return !hasCode(err) })
	}
	return result
}

func hasCode(err error) bool { return is[openapierrors.Error](err) }
