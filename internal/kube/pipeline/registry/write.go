package registry

import (
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/fields"
	"github.com/keelson/keelson/internal/trace"
)

// This file is the order of a write: track, admit, validate, store. Every create, update, patch and apply goes
// through admit and then commit. Between the two, a create picks its name and an update checks its resourceVersion.
// Throughout, old is nil for a create.

// A proposal is the client's side of a write.
type proposal struct {
	// body gives the object that should follow old. It leaves old as it is.
	body func(old kind.Object) (kind.Object, error)
	// unnamed says that the request's path doesn't name the object, as in a create.
	unnamed bool
}

// admit gives the object that a client proposes, with its fields tracked, as mutating admission leaves it.
func (e *Endpoint) admit(c *Call, p proposal, old kind.Object) (kind.Object, error) {
	obj, err := p.body(old)
	if err != nil {
		return nil, err
	}
	if err := e.place(c, obj, p.unnamed); err != nil {
		return nil, err
	}
	if old == nil && e.Body.Answer == nil { // A binding's UID, for one, is a precondition.
		wipeSystemFields(obj)
	}
	if !c.applies { // An apply tracks as it merges.
		tracker, err := e.tracker()
		if err != nil {
			return nil, err
		}
		obj = tracker.Update(old, obj, c.Manager)
	}
	trace.EndStep(c, trace.Tracking)
	if err := e.mutate(c, operationOn(old), obj, old); err != nil {
		return nil, err
	}
	return obj, e.place(c, obj, p.unnamed) // Admission must not move it.
}

// commit takes an admitted object through its kind's rules and validating admission, and into the store in place of current.
func (e *Endpoint) commit(c *Call, obj, old kind.Object, current *cache.Entry) (codec.Item, error) {
	if e.rules.Guard != nil {
		if err := e.rules.Guard(&c.Request, obj, old); err != nil {
			return codec.Item{}, err
		}
	}
	outcome := kind.NotStored
	if e.Kind.Reserve != nil && e.Subresource == nil {
		finish, err := e.Kind.Reserve(&c.Request, obj, old)
		if err != nil {
			return codec.Item{}, err
		}
		if finish != nil {
			defer func() { finish(outcome) }()
		}
	}
	e.prepare(c, obj, old)
	if err := e.check(c, obj, old); err != nil {
		return codec.Item{}, err
	}
	if old == nil && c.Subresource == "" {
		trace.SetName(c, obj.GetName())
	}
	if err := e.validateWrite(c, obj, old); err != nil {
		return codec.Item{}, err
	}
	var err error
	switch {
	case old != nil && finalized(e.Kind, obj, old):
		_, err = e.remove(c, current, old)
		return codec.Item{Object: obj}, err
	case old != nil:
		err = fields.KeepTimesIfUnchanged(obj, old)
	case c.DryRun:
		err = e.checkNameIsFree(c)
	default:
		err = checkUnversioned(obj)
	}
	if err != nil {
		return codec.Item{}, err
	}
	item, err := e.store(c, obj, current)
	outcome = c.outcome
	return item, err
}

func (e *Endpoint) validateWrite(c *Call, obj, old kind.Object) error {
	if e.scales() {
		return e.validateScaling(c, obj, old)
	}
	return e.validate(c, operationOn(old), obj, old)
}

func operationOn(old kind.Object) admission.Operation {
	if old == nil {
		return admission.Create
	}
	return admission.Update
}
