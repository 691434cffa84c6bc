package undo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/keelson/keelson/internal/history"
)

// A ResourceFinder says where a cluster serves a kind, or false if it doesn't.
type ResourceFinder func(schema.GroupKind) (resource schema.GroupVersionResource, namespaced, served bool, err error)

// Apply takes the steps, and reports each. It goes on past a failure, since most objects don't depend on each other.
//
// An object is first written without its owners, some of which aren't back yet, so that the garbage collector has no
// reason to take it. A second pass gives it its owners under their new UIDs, and its former field managers, without
// which the next server-side apply would meet conflicts.
func (p *Plan) Apply(ctx context.Context, report io.Writer) error {
	failed := map[*step]bool{}
	tell := func(s *step, what string, err error) {
		if failed[s] = err != nil; err != nil {
			what = "failed"
			s.note("%v", err)
		}
		_, _ = fmt.Fprintln(report, strings.TrimSpace(fmt.Sprintf("%s %s  %s", what, history.Printable(s.String()), s.takeNotes()))) // The work matters more than its report.
	}
	waitsFor := map[*step]*step{}
	for _, s := range p.steps {
		if s.action != create && s.action != overwrite || ctx.Err() != nil {
			continue
		}
		if data := waitsFor[s]; data != nil && s.action == create {
			tell(s, "", fmt.Errorf("it waits for %s, which it would make anew", data.Ref))
			continue
		}
		err := p.write(ctx, s)
		tell(s, map[action]string{create: "created", overwrite: "overwrote", keep: "kept"}[s.action], err)
		if err != nil && s == p.steps[0] {
			return p.incomplete(1)
		} else if err != nil && s.action == create {
			for _, maker := range p.makersOf(s) {
				waitsFor[maker] = s
			}
		}
	}
	failures := 0
	for _, s := range slices.Backward(p.steps) { // The namespace is last, so that it marks a run as unfinished.
		if s.live != nil && s.action != keep && s.action != skip && !failed[s] {
			if err := p.complete(ctx, s, failed); err != nil || len(s.notes) > 0 || s.action == finish {
				tell(s, "finished", err)
			}
		}
		if failed[s] {
			failures++
		}
	}
	if failures > 0 || ctx.Err() != nil {
		return p.incomplete(failures)
	}
	return nil
}

func (p *Plan) incomplete(failures int) error {
	return fmt.Errorf("%d of the objects were not brought back: correct the cause, and run this again with --at %d", failures, p.Moment.Revision)
}

func (p *Plan) write(ctx context.Context, s *step) error {
	if s.action == overwrite {
		return p.overwrite(ctx, s)
	}
	if s.volume != nil {
		if err := p.reserveVolume(ctx, s); err != nil {
			return fmt.Errorf("reserve its volume: %w", err)
		}
	}
	obj := afresh(s)
	obj.SetOwnerReferences(nil)
	for {
		created, err := p.client(s).Create(ctx, obj, metav1.CreateOptions{FieldManager: fieldManager})
		switch {
		case err == nil:
			s.live = created
		case apierrors.IsAlreadyExists(err) && isMadeWithNamespace(s):
			return p.overwrite(ctx, s)
		case apierrors.IsAlreadyExists(err):
			s.action = keep
			s.note("its controller has just made it anew")
			s.live, err = p.client(s).Get(ctx, s.Name, metav1.GetOptions{})
		case yieldAddresses(s, obj, err):
			continue
		}
		return err
	}
}

func (p *Plan) overwrite(ctx context.Context, s *step) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := p.client(s).Get(ctx, s.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		obj := history.Content(s.Unstructured)
		if live.GetUID() != s.GetUID() {
			keepAssigned(s, obj, live)
		}
		obj.SetResourceVersion(live.GetResourceVersion())
		obj.SetOwnerReferences(live.GetOwnerReferences())
		s.live = live
		_, err = p.client(s).Update(ctx, obj, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
}

// complete leaves an object unfinished while one of its owners has failed.
func (p *Plan) complete(ctx context.Context, s *step, failed map[*step]bool) error {
	owners := []metav1.OwnerReference{}
	for _, ref := range s.GetOwnerReferences() {
		uid, err := p.ownerNow(ctx, s, ref, failed)
		if err != nil {
			return fmt.Errorf("find its owner %s/%s: %w", ref.Kind, ref.Name, err)
		} else if uid == "" {
			s.note("its owner %s/%s is gone, so it has none", ref.Kind, ref.Name)
		} else {
			ref.UID = uid
			owners = append(owners, ref)
		}
	}
	managers := slices.DeleteFunc(s.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" || e.Manager == fieldManager })
	if len(managers) == 0 {
		managers = []metav1.ManagedFieldsEntry{{}} // That asks for none.
	}
	// In one write, the change to the owners would be given to this program's manager.
	if len(owners) > 0 || len(s.live.GetOwnerReferences()) > 0 {
		if err := p.setMetadata(ctx, s, "ownerReferences", owners); err != nil {
			return err
		}
	}
	return p.setMetadata(ctx, s, "managedFields", managers)
}

func (p *Plan) setMetadata(ctx context.Context, s *step, field string, value any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": s.live.GetUID(), field: value}})
	if err == nil {
		_, err = p.client(s).Patch(ctx, s.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	return err
}

// ownerNow returns the UID of the live object that has an owner's name, or "".
func (p *Plan) ownerNow(ctx context.Context, s *step, ref metav1.OwnerReference, failed map[*step]bool) (types.UID, error) {
	if owner := p.byUID[ref.UID]; failed[owner] {
		return "", errors.New("it is not back yet")
	} else if owner != nil && owner.live != nil && owner.action != skip {
		return owner.live.GetUID(), nil
	}
	resource, namespaced, served, err := p.findResource(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	if err != nil || !served {
		return "", err
	}
	namespace := ""
	if namespaced {
		namespace = s.Namespace
	}
	owner, err := p.cluster.Resource(resource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && owner.GetDeletionTimestamp() != nil {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return owner.GetUID(), nil
}

// keepAssigned takes over what the server gave a later object of the same name, and lets no one change.
func keepAssigned(s *step, obj, live *unstructured.Unstructured) {
	for _, field := range map[string][]string{"services": {"clusterIP", "clusterIPs"}, "persistentvolumeclaims": {"volumeName"}}[s.GroupResource.String()] {
		if value, found, _ := unstructured.NestedFieldCopy(live.Object, "spec", field); found {
			_ = unstructured.SetNestedField(obj.Object, value, "spec", field) // Both kinds have a spec.
		}
	}
}
