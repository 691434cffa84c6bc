package registry

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/pipeline/fields"
	"github.com/keelson/keelson/internal/trace"
)

// check holds a prepared object against its kind's rules, and passes their warnings on.
func (e *Endpoint) check(c *Call, obj, old kind.Object) error {
	errs := kind.Errors{List: e.checkMetadata(obj, old)}
	if e.rules.Validate != nil {
		e.rules.Validate(&errs, obj, old)
	}
	c.warn(errs.Warnings...)
	trace.EndStep(c, trace.Validation)
	if len(errs.List) > 0 {
		return Invalid(e.Kind, obj.GetName(), errs.List)
	}
	if e.rules.Warn != nil {
		c.warn(e.rules.Warn(obj, old)...)
	}
	return nil
}

func (e *Endpoint) prepare(c *Call, obj, old kind.Object) {
	if old != nil {
		obj.SetGeneration(old.GetGeneration())
	} else if e.Kind.Generation != nil {
		obj.SetGeneration(1)
	}
	if e.rules.Prepare != nil {
		e.rules.Prepare(&c.Request, obj, old)
	}
	if old == nil {
		return
	}
	// A Deployment's controller writes annotations with the status, and must not chase its own change.
	if e.Kind.Generation != nil && c.Subresource != "status" && e.Kind.Generation(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	if obj.GetUID() == "" {
		obj.SetUID(old.GetUID())
	}
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	if old.GetDeletionTimestamp() != nil {
		obj.SetDeletionTimestamp(old.GetDeletionTimestamp())
	}
	if obj.GetDeletionGracePeriodSeconds() == nil {
		obj.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	}
}

// checkAlone applies the rules of a body that is never stored.
func checkAlone(c *Call, k *kind.Kind, obj kind.Object) error {
	if k.Guard != nil {
		if err := k.Guard(&c.Request, obj, nil); err != nil {
			return err
		}
	}
	if k.Prepare != nil {
		k.Prepare(&c.Request, obj, nil)
	}
	var errs kind.Errors
	if k.Validate != nil {
		k.Validate(&errs, obj, nil)
	}
	if len(errs.List) > 0 {
		return Invalid(k, obj.GetName(), errs.List)
	}
	if k.Warn != nil {
		c.warn(k.Warn(obj, nil)...)
	}
	return nil
}

var metadataPath = field.NewPath("metadata")

func (e *Endpoint) checkMetadata(obj, old kind.Object) field.ErrorList {
	validName := e.Kind.ValidName
	if old != nil { // Names don't change, and older rules may have let this one in.
		validName = func(name string, prefix bool) []string {
			if prefix && name != old.GetGenerateName() {
				return e.Kind.ValidName(name, prefix)
			}
			return nil
		}
	}
	errs := apivalidation.ValidateObjectMetaAccessor(fields.ForValidation(obj), e.Kind.Namespaced, validName, metadataPath)
	if old != nil {
		errs = append(errs, apivalidation.ValidateObjectMetaAccessorUpdate(fields.ForValidation(obj), old, metadataPath)...)
	} else if len(errs) == 0 {
		for _, flaw := range content.IsPathSegmentName(obj.GetName()) {
			errs = append(errs, field.Invalid(metadataPath.Child("name"), obj.GetName(), flaw))
		}
	}
	if e.Kind.Custom == nil && !e.Kind.AnyFinalizer && !e.rules.SkipsFinalizerNames {
		for i, name := range obj.GetFinalizers() {
			if !strings.Contains(name, "/") && !slices.Contains(standardFinalizers, name) {
				errs = append(errs, field.Invalid(metadataPath.Child("finalizers").Index(i), name,
					"name is neither a standard finalizer name nor is it fully qualified"))
			}
		}
	}
	return errs
}

// rewordOwnerError gives a fault of an owner reference the form that it has before 1.37: no index, and always "invalid".
func rewordOwnerError(err *field.Error) {
	const owners = "metadata.ownerReferences"
	embedding, indexed, ok := strings.Cut(err.Field, owners+"[")
	if !ok || level.AtLeast(37) {
		return
	}
	_, member, _ := strings.Cut(indexed, "]")
	err.Field, err.Type = embedding+owners+member, field.ErrorTypeInvalid
	if member == ".apiVersion" {
		err.Detail = "version must not be empty"
	}
}

var standardFinalizers = []string{"kubernetes", metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}

// Limits on a refusal, so that it never echoes a large input.
const (
	maxCauses     = 200
	maxQuotedSize = 2048
	maxCausesSize = 64 << 10
)

// Invalid is the refusal of an object that breaks its rules.
func Invalid(k *kind.Kind, name string, errs field.ErrorList) error {
	errs = errs[:min(len(errs), maxCauses)]
	size := 0
	for i, err := range errs {
		if size > maxCausesSize {
			errs = errs[:i]
			break
		}
		rewordOwnerError(err)
		short := *err
		short.Field, short.Detail = Clip(err.Field), Clip(reword(err.Detail))
		if value := reflect.ValueOf(err.BadValue); value.Kind() == reflect.String && value.Len() > maxQuotedSize {
			short.BadValue = Clip(value.String())
		} else if len(short.ErrorBody()) > 4*maxQuotedSize {
			short.BadValue = field.OmitValueType{}
		}
		errs[i], size = &short, size+len(short.Error())
	}
	return apierrors.NewInvalid(k.GVK().GroupKind(), Clip(name), errs)
}

// reword gives the libraries' format checks the wording that they have at 1.34.
func reword(detail string) string {
	if level.AtLeast(35) {
		return detail
	}
	detail = strings.Replace(detail, "a valid label key must consist", "a qualified name must consist", 1)
	for _, limit := range []string{"no more than 63", "no more than 253"} {
		detail = strings.Replace(detail, limit+" bytes", limit+" characters", 1)
	}
	return detail
}

// Clip shortens text that may quote a client's input.
func Clip(text string) string {
	if len(text) <= maxQuotedSize {
		return text
	}
	// Both ends, since a decoder's message often gives its reason last.
	head, tail := text[:maxQuotedSize/2], text[len(text)-maxQuotedSize/2:]
	return strings.ToValidUTF8(fmt.Sprintf("%s... (%d more bytes) ...%s", head, len(text)-maxQuotedSize, tail), "")
}
