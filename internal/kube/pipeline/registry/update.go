package registry

import (
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/trace"
)

// A proposal gives the body that should follow old, with its fields tracked. It leaves old as it is.
type proposal func(old kind.Object) (kind.Object, error)

// Replace stores obj in place of the object, and reports whether it had to create it.
func (e *Endpoint) Replace(c *Call, obj kind.Object) (item codec.Item, created bool, err error) {
	if err := e.placeNamed(c, obj); err != nil {
		return item, false, err
	}
	return e.update(c, e.Kind.CreateOnUpdate, func(old kind.Object) (kind.Object, error) {
		var current types.UID // None, so that a stale copy can't bring a deleted object back.
		if old != nil {
			current = old.GetUID()
		}
		if uid := obj.GetUID(); uid != "" && uid != current {
			return nil, e.conflict(c, "Precondition failed: UID in precondition: %s, UID in object meta: %s", uid, current)
		}
		return e.track(c, old, kind.Copy(obj))
	})
}

// Edit stores what edit makes of the object. Edit must not change old, and may be called again.
func (e *Endpoint) Edit(c *Call, edit func(old kind.Object) (kind.Object, error)) (item codec.Item, created bool, err error) {
	return e.update(c, false, func(old kind.Object) (kind.Object, error) {
		obj, err := edit(old)
		if err != nil {
			return nil, err
		}
		return e.track(c, old, obj)
	})
}

// Apply merges a manager's intent into the object, which it creates if need be.
func (e *Endpoint) Apply(c *Call, intent *unstructured.Unstructured, force bool) (item codec.Item, created bool, err error) {
	tracker, err := e.tracker()
	if err != nil {
		return item, false, err
	}
	c.applies = true
	return e.update(c, true, func(old kind.Object) (kind.Object, error) {
		defer trace.Mark(c, trace.Tracking)
		obj, err := tracker.Apply(old, intent, c.Manager, force)
		if err == nil && old == nil && obj.GetUID() != "" {
			return nil, e.conflict(c, "uid mismatch: the provided object specified uid %s, and no existing object was found", obj.GetUID())
		}
		return obj, err
	})
}

func (e *Endpoint) update(c *Call, mayCreate bool, propose proposal) (item codec.Item, created bool, err error) {
	admitted := func(old kind.Object) (kind.Object, error) {
		obj, err := propose(old)
		if err != nil {
			return nil, err
		}
		if err := e.placeNamed(c, obj); err != nil {
			return nil, err
		}
		operation := admission.Update
		if old == nil {
			operation = admission.Create
			wipeSystemFields(obj)
		}
		if err := e.mutate(c, operation, obj, old); err != nil {
			return nil, err
		}
		return obj, e.placeNamed(c, obj) // Admission must not move it.
	}
	item, err = e.retry(c, func(current *cache.Entry) (codec.Item, error) {
		if created = current == nil; !created {
			return e.overwrite(c, current, admitted)
		}
		if !mayCreate || e.Subresource != nil {
			return codec.Item{}, e.notFound(c)
		}
		if err := e.authorizeCreate(c); err != nil {
			return codec.Item{}, err
		}
		obj, err := admitted(nil)
		if err != nil {
			return codec.Item{}, err
		}
		return e.insert(c, obj)
	})
	if err == nil && e.scales() {
		item, err = e.scaleItem(item)
	}
	return item, created, err
}

func (e *Endpoint) overwrite(c *Call, current *cache.Entry, propose proposal) (codec.Item, error) {
	old, err := e.decode(c, current)
	if err != nil {
		return codec.Item{}, err
	}
	if e.scales() {
		propose = e.throughScale(c, propose)
	}
	obj, err := propose(old)
	if err != nil {
		return codec.Item{}, err
	}
	if err := e.checkVersion(c, obj, current.Revision); err != nil {
		return codec.Item{}, err
	}
	obj.SetResourceVersion(old.GetResourceVersion())
	return e.underRules(c, obj, old, func() (codec.Item, error) {
		if e.scales() {
			err = e.validateScaling(c, obj, old)
		} else {
			err = e.validate(c, admission.Update, obj, old)
		}
		if err != nil {
			return codec.Item{}, err
		}
		if e.finalized(obj, old) {
			_, err := e.remove(c, current, old)
			return codec.Item{Object: obj}, err
		}
		if err := e.keepTimesIfUnchanged(obj, old); err != nil {
			return codec.Item{}, err
		}
		return e.store(c, obj, current)
	})
}

func (e *Endpoint) checkVersion(c *Call, obj kind.Object, current int64) error {
	given, err := parseVersion(obj.GetResourceVersion())
	switch {
	case err != nil:
		return err
	case given == 0 && e.Kind.RequireResourceVersion:
		return apierrors.NewInvalid(schema.GroupKind{Group: e.Kind.Group, Kind: e.Kind.Plural}, c.Name,
			field.ErrorList{field.Invalid(metadataPath.Child("resourceVersion"), 0, "must be specified for an update")})
	case given != 0 && given != current:
		return e.conflict(c, "the object has been modified; please apply your changes to the latest version and try again")
	}
	return nil
}

func parseVersion(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	revision, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, apierrors.NewBadRequest("invalid resource version: " + Clip(err.Error()))
	}
	return int64(revision), nil
}

// keepTimesIfUnchanged undoes new times in managedFields when they are all that differs. That happens when
// defaults or the kind's rules put back what a client changed, and would make every such write a change.
func (e *Endpoint) keepTimesIfUnchanged(obj, old kind.Object) error {
	now, before := obj.GetManagedFields(), old.GetManagedFields()
	if len(now) != len(before) || slices.EqualFunc(now, before, sameEntry) {
		return nil
	}
	for _, entry := range now {
		if !slices.ContainsFunc(before, func(other metav1.ManagedFieldsEntry) bool { return sameOwnership(entry, other) }) {
			return nil
		}
	}
	obj.SetManagedFields(before)
	same, err := codec.Equal(obj, old)
	if !same {
		obj.SetManagedFields(now)
	}
	return err
}

func sameEntry(a, b metav1.ManagedFieldsEntry) bool {
	return a.Time.Equal(b.Time) && sameOwnership(a, b)
}

func sameOwnership(a, b metav1.ManagedFieldsEntry) bool {
	return a.Manager == b.Manager && a.Operation == b.Operation && a.APIVersion == b.APIVersion && a.Subresource == b.Subresource &&
		a.FieldsType == b.FieldsType && (a.FieldsV1 == b.FieldsV1 || a.FieldsV1 != nil && b.FieldsV1 != nil && a.FieldsV1.Equal(*b.FieldsV1))
}

// authorizeCreate asks for the verb that an update or an apply turned out to need.
func (e *Endpoint) authorizeCreate(c *Call) error {
	judge := e.served.registry.config.Authorizer
	if judge == nil {
		return nil
	}
	create := authorizer.AttributesRecord{
		User: c.User, Verb: "create", ResourceRequest: true, Namespace: e.guardedNamespace(c), Name: c.Name,
		APIGroup: e.Kind.Group, APIVersion: e.Kind.Version, Resource: e.Kind.Plural,
	}
	decision, reason, err := judge.Authorize(c, create)
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return apierrors.NewInternalError(err)
	}
	return responsewriters.ForbiddenStatusError(create, reason)
}
