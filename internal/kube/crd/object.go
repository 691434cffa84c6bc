package crd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/keelson/keelson/internal/kube/kind"
)

// keepStatus ignores the status in a write to an object that has the status subresource.
func keepStatus(_ *kind.Request, obj, old *object) {
	delete(obj.Object, "status")
	if old != nil {
		copyField(obj.Object, old.Object, "status")
	}
}

// keepAllButStatus ignores all of a write to the status subresource but the status, and who now manages it.
func keepAllButStatus(_ *kind.Request, obj, old *object) {
	written := obj.Object
	obj.Object = make(map[string]any, len(old.Object))
	for name := range old.Object {
		if name != "status" && name != "metadata" {
			copyField(obj.Object, old.Object, name)
		}
	}
	if status, ok := written["status"]; ok {
		obj.Object["status"] = status
	}
	metadata := map[string]any{}
	oldMetadata, _ := old.Object["metadata"].(map[string]any)
	for name := range oldMetadata {
		if name != "managedFields" {
			copyField(metadata, oldMetadata, name)
		}
	}
	writtenMetadata, _ := written["metadata"].(map[string]any)
	if managers, ok := writtenMetadata["managedFields"]; ok {
		metadata["managedFields"] = managers
	}
	obj.Object["metadata"] = metadata
}

func copyField(to, from map[string]any, name string) {
	if value, ok := from[name]; ok {
		to[name] = runtime.DeepCopyJSONValue(value)
	}
}

// contentChanged reports whether anything outside the metadata differs.
func contentChanged(obj, old *object) bool {
	content, oldContent := maps.Clone(obj.Object), maps.Clone(old.Object)
	delete(content, "metadata")
	delete(oldContent, "metadata")
	return !sameJSON(content, oldContent)
}

func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameJSON)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	}
	return a == b
}

// A check is one write on its way through validation. On an update, a value
// that the write leaves as it was may go on breaking a schema that has since become stricter.
type check struct {
	*kind.Errors
	*shape
	obj, old *object
	// changes pairs the values of obj with those of old. It is nil on a create.
	changes *common.CorrelatedObject
}

// newCheck returns nil, having said why, if there is no use in looking further.
func (v *customVersion) newCheck(e *kind.Errors, obj, old *object) *check {
	s, err := v.shape()
	if err != nil {
		e.Add(field.InternalError(nil, err))
		return nil
	}
	c := &check{Errors: e, shape: s, obj: obj, old: old}
	if old != nil {
		c.changes = common.NewCorrelatedObject(obj.Object, old.Object, &model.Structural{Structural: s.structure})
	}
	return c
}

func (v *customVersion) validate(e *kind.Errors, obj, old *object) {
	c := v.newCheck(e, obj, old)
	if c == nil {
		return
	}
	validators, err := v.validators()
	switch {
	case err != nil:
		e.Add(field.InternalError(nil, err))
	case old == nil:
		e.Add(validation.ValidateCustomResource(nil, obj.Object, validators.object)...)
	default:
		e.Add(validation.ValidateCustomResourceUpdate(nil, obj.Object, old.Object, validators.object, validation.WithRatcheting(c.changes))...)
	}
	if v.scale != nil {
		v.scale.validateSpec(e, obj)
		v.scale.validateStatus(e, obj)
	}
	if c.hasEmbedded {
		e.Add(objectmeta.Validate(context.Background(), nil, obj.Object, c.structure, false)...)
	}
	c.listTypes()
	c.celRules()
}

func (v *customVersion) validateStatus(e *kind.Errors, obj, old *object) {
	c := v.newCheck(e, obj, old)
	if c == nil {
		return
	}
	if status, ok := obj.Object["status"]; ok {
		var options []validation.ValidationOption
		if c.structure != nil {
			options = append(options, validation.WithRatcheting(c.changes.Key("status")))
		}
		if validators, err := v.validators(); err != nil {
			e.Add(field.InternalError(nil, err))
		} else {
			e.Add(validation.ValidateCustomResourceUpdate(field.NewPath("status"), status, old.Object["status"], validators.status, options...)...)
		}
	}
	if v.scale != nil {
		v.scale.validateStatus(e, obj)
	}
	c.listTypes()
	c.celRules()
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
	var (
		old     any
		options []cel.Option
	)
	if c.old != nil {
		old, options = c.old.Object, []cel.Option{cel.WithRatcheting(c.changes)}
	}
	validator := c.rules.validatorFor([]any{c.obj.Object})
	errs, _ := validator.Validate(context.Background(), nil, c.structure, c.obj.Object, old, celconfig.RuntimeCELCostBudget, options...)
	c.Add(errs...)
}

// voidsRules reports whether an error breaks what the rules' types and estimated costs rely on.
func voidsRules(err *field.Error) bool {
	switch err.Type {
	case field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid:
		return true
	}
	return false
}

// warnOfFinalizers warns of new finalizers with no domain, which built-in kinds refuse.
func warnOfFinalizers(obj, old *object) (warnings []string) {
	finalizers := obj.GetFinalizers()
	if len(finalizers) == 0 {
		return nil
	}
	added := sets.New(finalizers...).Delete(metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, string(corev1.FinalizerKubernetes))
	if old != nil {
		added.Delete(old.GetFinalizers()...)
	}
	for _, name := range sets.List(added) {
		if strings.Contains(name, "/") {
			continue
		}
		preferred := "a domain-qualified finalizer name"
		if strings.Contains(name, ".") {
			preferred += " including a path (/)"
		}
		warnings = append(warnings, fmt.Sprintf("metadata.finalizers: %q: prefer %s to avoid accidental conflicts with other finalizer writers", name, preferred))
	}
	return warnings
}
