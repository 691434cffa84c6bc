package crd

import (
	"context"
	"math"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A check is one write on its way through validation. On an update, a value
// that the write leaves as it was may go on breaking a schema that has since become stricter.
type check struct {
	*kind.Errors
	*shape
	version  *customVersion
	obj, old *object
	// changes pairs the values of obj with those of old. It is nil on a create.
	changes *common.CorrelatedObject
}

// checking makes a Validate hook of a series of checks.
func (v *customVersion) checking(run func(*check)) func(e *kind.Errors, obj, old *object) {
	return func(e *kind.Errors, obj, old *object) {
		s, err := v.shape()
		if err != nil {
			e.Add(field.InternalError(nil, err))
			return
		}
		c := &check{Errors: e, shape: s, version: v, obj: obj, old: old}
		if old != nil {
			c.changes = common.NewCorrelatedObject(obj.Object, old.Object, &model.Structural{Structural: s.structure})
		}
		run(c)
	}
}

func (c *check) wholeObject() {
	if given, want := c.obj.GetKind(), c.version.gvk().Kind; given != want {
		c.Invalid(field.NewPath("kind"), given, "must be "+want)
		return
	}
	if c.structure == nil || !conforms(c.structure, c.obj.Object) {
		c.openAPI(func(v *validators) field.ErrorList {
			if c.old == nil {
				return validation.ValidateCustomResource(nil, c.obj.Object, v.object)
			}
			return validation.ValidateCustomResourceUpdate(nil, c.obj.Object, c.old.Object, v.object, validation.WithRatcheting(c.changes))
		})
	}
	if scale := c.version.scale; scale != nil {
		scale.validateSpec(c.Errors, c.obj)
		scale.validateStatus(c.Errors, c.obj)
	}
	if c.hasEmbedded {
		c.Add(objectmeta.Validate(context.Background(), nil, c.obj.Object, c.structure, false)...)
	}
	c.listTypes()
	c.celRules()
}

func (c *check) statusOnly() {
	status, present := c.obj.Object["status"]
	if present && (c.structure == nil || !conforms(new(c.structure.Properties["status"]), status)) {
		var options []validation.ValidationOption
		if c.structure != nil {
			options = append(options, validation.WithRatcheting(c.changes.Key("status")))
		}
		c.openAPI(func(v *validators) field.ErrorList {
			return validation.ValidateCustomResourceUpdate(field.NewPath("status"), status, c.old.Object["status"], v.status, options...)
		})
	}
	if scale := c.version.scale; scale != nil {
		scale.validateStatus(c.Errors, c.obj)
	}
	c.listTypes()
	c.celRules()
}

func (c *check) openAPI(run func(*validators) field.ErrorList) {
	validators, err := c.version.validators()
	if err != nil {
		c.Add(field.InternalError(nil, err))
		return
	}
	c.Add(slices.DeleteFunc(run(validators), isRangeError)...)
}

// listTypes reports duplicates in sets and keyed lists, unless the old object had some already.
func (c *check) listTypes() {
	if !c.hasListTypes {
		return
	}
	errs := listtype.ValidateListSetsAndMaps(nil, c.structure, c.obj.Object)
	if len(errs) > 0 && (c.old == nil || len(listtype.ValidateListSetsAndMaps(nil, c.structure, c.old.Object)) == 0) {
		c.Add(errs...)
	}
}

func (c *check) celRules() {
	if c.rules == nil {
		return
	}
	if slices.ContainsFunc(c.List, voidsRules) {
		c.Add(field.Invalid(nil, nil, "some validation rules were not checked because the object was invalid; correct the existing errors to complete validation"))
		return
	}
	var old any
	if c.old != nil {
		old = c.old.Object
	}
	validator := c.rules.validatorFor([]any{c.obj.Object})
	run := func(options ...cel.Option) field.ErrorList {
		errs, _ := validator.Validate(context.Background(), nil, c.structure, c.obj.Object, old, celconfig.RuntimeCELCostBudget, options...)
		c.rules.showTypes(errs, c.obj.Object)
		return errs
	}
	failures := run()
	if len(failures) == 0 || c.old == nil {
		c.Add(failures...)
		return
	}
	// A failure that ratcheting forgives becomes a warning.
	forgiven := sets.New[string]()
	for _, failure := range failures {
		forgiven.Insert(failure.Error())
	}
	for _, failure := range run(cel.WithRatcheting(c.changes)) {
		forgiven.Delete(failure.Error())
		c.Add(failure)
	}
	c.Warnings = append(c.Warnings, sets.List(forgiven)...)
}

// voidsRules reports whether an error breaks what the rules' types and estimated costs rely on.
func voidsRules(err *field.Error) bool {
	switch err.Type {
	case field.ErrorTypeRequired: // At this level, what an owner reference lacks is "invalid".
		return !strings.Contains(err.Field, "metadata.ownerReferences[")
	case field.ErrorTypeNotSupported, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid:
		return true
	}
	return false
}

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
	built := &validators{object: validation.NewSchemaValidatorFromOpenAPI(root)}
	if status, ok := root.Properties["status"]; ok {
		built.status = validation.NewSchemaValidatorFromOpenAPI(&status)
	}
	return built, nil
}

// keepLevelRules leaves in a schema node what Kubernetes 1.34 validates. Unlike the
// library, that level knows only the formats of strings, and rounds the bounds of integers.
func keepLevelRules(s *spec.Schema) error {
	s.Description = ""
	if s.Format != "" && len(validation.GetUnrecognizedFormats(spec.StrFmtProperty(s.Format), environment.DefaultCompatibilityVersion())) > 0 {
		s.Format = ""
	}
	if s.Type.Contains("integer") {
		s.Minimum, s.Maximum = wholeBound(s.Minimum), wholeBound(s.Maximum)
	}
	return nil
}

// wholeBound rounds an integer's bound toward zero, and into the range of int64.
func wholeBound(bound *float64) *float64 {
	if bound == nil {
		return nil
	}
	largest := math.Nextafter(math.MaxInt64, 0)
	return new(math.Trunc(max(-largest, min(*bound, largest))))
}

// isRangeError recognises the library's check that a number and its bounds fit its format, which 1.34 lacks.
func isRangeError(err *field.Error) bool {
	return err.BadValue == "" && strings.Contains(err.Detail, " value must be of type ")
}
