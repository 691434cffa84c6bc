package crd

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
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
	// mistyped says that the OpenAPI schema found what voidsRules.
	mistyped bool
}

// checking makes a Validate hook of a series of checks.
func (v *customVersion) checking(run func(*check)) func(e *kind.Errors, obj, old *object) {
	return func(e *kind.Errors, obj, old *object) {
		s, err := v.shape()
		if err != nil {
			e.Add(field.InternalError(nil, err))
			return
		}
		// A mutating webhook may have spoilt it since it was decoded. Stored, it would fail every list.
		if _, err := pruneMetadata(obj); err != nil {
			e.Invalid(field.NewPath("metadata"), field.OmitValueType{}, err.Error())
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
	errs := run(validators)
	c.mistyped = slices.ContainsFunc(errs, voidsRules)
	c.Add(errs...)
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
	if c.mistyped || slices.ContainsFunc(c.List, func(err *field.Error) bool { return voidsRules(err) && !inOwnerReference(err) }) {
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
	case field.ErrorTypeRequired, field.ErrorTypeNotSupported, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid:
		return true
	}
	return false
}

// inOwnerReference is true of what an owner reference lacks, which before 1.37 is "invalid" and not "required".
func inOwnerReference(err *field.Error) bool {
	return err.Type == field.ErrorTypeRequired && strings.Contains(err.Field, "metadata.ownerReferences[") && !level.AtLeast(37)
}
