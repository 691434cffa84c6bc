package registry

import (
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// Replace stores obj in place of the object, and reports whether it had to create it.
func (e *Endpoint) Replace(c *Call, obj kind.Object) (item codec.Item, created bool, err error) {
	if err := e.place(c, obj, false); err != nil {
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
		return kind.Copy(obj), nil
	})
}

// Edit stores what edit makes of the object. Edit must not change old, and may be called again.
func (e *Endpoint) Edit(c *Call, edit func(old kind.Object) (kind.Object, error)) (item codec.Item, created bool, err error) {
	return e.update(c, false, edit)
}

// Apply merges a manager's intent into the object, which it creates if need be.
func (e *Endpoint) Apply(c *Call, intent *unstructured.Unstructured, force bool) (item codec.Item, created bool, err error) {
	tracker, err := e.tracker()
	if err != nil {
		return item, false, err
	}
	c.applies = true
	return e.update(c, true, func(old kind.Object) (kind.Object, error) {
		obj, err := tracker.Apply(old, intent, c.Manager, force)
		if err == nil && old == nil && obj.GetUID() != "" {
			return nil, e.conflict(c, "uid mismatch: the provided object specified uid %s, and no existing object was found", obj.GetUID())
		}
		return obj, err
	})
}

func (e *Endpoint) update(c *Call, mayCreate bool, body func(old kind.Object) (kind.Object, error)) (item codec.Item, created bool, err error) {
	item, err = e.retry(c, func(current *cache.Entry) (codec.Item, error) {
		if created = current == nil; !created {
			return e.overwrite(c, proposal{body: body}, current)
		}
		if !mayCreate || e.Subresource != nil {
			return codec.Item{}, e.notFound(c)
		}
		return e.createOnUpdate(c, proposal{body: body})
	})
	if err == nil && e.scales() {
		item, err = e.scaleItem(item)
	}
	return item, created, err
}

func (e *Endpoint) createOnUpdate(c *Call, p proposal) (codec.Item, error) {
	if err := e.authorize(c, "create"); err != nil {
		return codec.Item{}, err
	}
	obj, err := e.admit(c, p, nil)
	if err != nil {
		return codec.Item{}, err
	}
	if !c.DryRun {
		obj.SetResourceVersion("")
	}
	return e.insert(c, obj)
}

func (e *Endpoint) overwrite(c *Call, p proposal, current *cache.Entry) (codec.Item, error) {
	old, err := e.decode(c, current)
	if err != nil {
		return codec.Item{}, err
	}
	admit := e.admit
	if e.scales() {
		admit = e.admitScale
	}
	obj, err := admit(c, p, old)
	if err != nil {
		return codec.Item{}, err
	}
	if err := e.checkVersion(c, obj, current.Revision); err != nil {
		return codec.Item{}, err
	}
	obj.SetResourceVersion(old.GetResourceVersion())
	return e.commit(c, obj, old, current)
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
