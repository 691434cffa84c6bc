package housekeeping

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	// remoteTimeout bounds one request to an aggregated server.
	remoteTimeout  = 30 * time.Second
	remotePageSize = 500
)

// get, update and delete reach an object on whichever server has it.

func (h *house) get(ctx context.Context, at address) (kind.Object, error) {
	if !at.resource.remote {
		return h.api.Get(ctx, at.ref())
	}
	return h.getRemote(ctx, at.ref())
}

func (h *house) getRemote(ctx context.Context, ref kind.Ref) (kind.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	obj, err := h.remote().Resource(ref.Resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessBare(err)
	}
	return obj, nil
}

// update sends an aggregated server only the owners and finalizers, which is all that is ever changed there.
func (h *house) update(ctx context.Context, at address, change func(kind.Object) error) (kind.Object, error) {
	if !at.resource.remote {
		return h.api.Update(ctx, h.writing(at.ref()), change)
	}
	obj, err := h.get(ctx, at)
	if err == nil {
		err = change(obj)
	}
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid": obj.GetUID(), "resourceVersion": obj.GetResourceVersion(), "ownerReferences": orNil(obj.GetOwnerReferences()), "finalizers": orNil(obj.GetFinalizers()),
	}})
	if err != nil {
		return nil, err
	}
	err = h.writeRemote(ctx, "patch", at, &runtime.Unknown{Raw: text, ContentType: runtime.ContentTypeJSON}, func(ctx context.Context, objects dynamic.ResourceInterface) (err error) {
		obj, err = objects.Patch(ctx, at.name, types.MergePatchType, text, metav1.PatchOptions{FieldManager: h.actor.Manager})
		return err
	})
	return obj, err
}

// delete deletes a whole namespace's objects of a remote resource if the address has no name.
func (h *house) delete(ctx context.Context, at address, options *metav1.DeleteOptions) error {
	switch {
	case !at.resource.remote:
		return h.api.Delete(ctx, h.writing(at.ref()), options)
	case at.name == "":
		return h.writeRemote(ctx, "deletecollection", at, options, func(ctx context.Context, objects dynamic.ResourceInterface) error {
			return objects.DeleteCollection(ctx, *options, metav1.ListOptions{})
		})
	}
	return h.writeRemote(ctx, "delete", at, options, func(ctx context.Context, objects dynamic.ResourceInterface) error {
		return objects.Delete(ctx, at.name, *options)
	})
}

func (h *house) writeRemote(ctx context.Context, verb string, at address, body runtime.Object, write func(context.Context, dynamic.ResourceInterface) error) error {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	return unlessBare(h.trail.Record(ctx, verb, h.writing(at.ref()), func(ctx context.Context) (sent, answer runtime.Object, err error) {
		return body, nil, write(ctx, h.collection(at.resource, at.namespace))
	}))
}

func (h *house) collection(r *resource, namespace string) dynamic.ResourceInterface {
	return h.remote().Resource(r.version.Load().GVR()).Namespace(namespace)
}

// listRemote visits what an aggregated server has now in a namespace, or for "" in all, and returns the list's version.
func (h *house) listRemote(ctx context.Context, r *resource, namespace string, visit func(metav1.Object)) (version string, err error) {
	for options := (metav1.ListOptions{Limit: remotePageSize}); ; {
		ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
		page, err := h.collection(r, namespace).List(ctx, options)
		if cancel(); err != nil {
			return "", unlessBare(err)
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

// unlessBare keeps a 404 that doesn't come from an API server from passing for NotFound.
func unlessBare(err error) error {
	if apierrors.IsNotFound(err) && !kind.IsAbsent(err) {
		return errors.New(err.Error())
	}
	return err
}
