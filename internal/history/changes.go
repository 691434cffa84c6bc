package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/archive"
)

// A Change is one version of an object.
type Change struct {
	archive.Version
	// Object is nil for a deletion, and Previous for a creation and for the first version that the archive has.
	Object, Previous *unstructured.Unstructured
}

// ErrUnknown begins the message for an object of which the archive has no version.
var ErrUnknown = errors.New("the archive has no")

// Changes returns an object's versions, oldest first.
func (r *Reader) Changes(ctx context.Context, ref Ref) ([]Change, error) {
	versions, err := r.Versions(ctx, ref.Key())
	if err != nil {
		return nil, err
	} else if len(versions) == 0 {
		where := ""
		if ref.Namespaced {
			where = fmt.Sprintf(" in the namespace %q", ref.Namespace)
		}
		return nil, fmt.Errorf("%w %s%s", ErrUnknown, ref, where)
	}
	changes := make([]Change, len(versions))
	for i, v := range versions {
		if changes[i].Version = v; i > 0 {
			changes[i].Previous = changes[i-1].Object
		}
		if v.Version != 0 {
			if changes[i].Object, err = r.Decode(ctx, ref.Resource, v.KeyValue); err != nil {
				return nil, err
			}
		}
	}
	return changes, nil
}

// Writers returns the field managers that made a change. One that only removed fields, or deleted the object, leaves no trace.
func (c Change) Writers() []metav1.ManagedFieldsEntry {
	if c.Object == nil {
		return nil
	}
	var before []metav1.ManagedFieldsEntry
	if c.Previous != nil {
		before = c.Previous.GetManagedFields()
	}
	entries := c.Object.GetManagedFields()
	// A manager's entry also changes when another takes a field from it, but then keeps its time.
	newer := slices.DeleteFunc(slices.Clone(entries), func(e metav1.ManagedFieldsEntry) bool {
		return slices.ContainsFunc(before, func(old metav1.ManagedFieldsEntry) bool { return sameManager(old, e) && old.Time.Equal(e.Time) })
	})
	if len(newer) > 0 || len(entries) == 0 {
		return newer
	}
	// Times are in whole seconds, so a second write within one shows only in the values of the fields that a manager owns.
	return slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return !ownsAChange(e, c.Previous.Object, c.Object.Object) })
}

func sameManager(a, b metav1.ManagedFieldsEntry) bool {
	return a.Manager == b.Manager && a.Operation == b.Operation && a.Subresource == b.Subresource
}

// ownsAChange follows an entry's fields down through maps. A list counts as one field.
func ownsAChange(entry metav1.ManagedFieldsEntry, before, after map[string]any) bool {
	var owned map[string]any
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
		return false
	}
	return differsIn(owned, before, after)
}

func differsIn(owned, before, after map[string]any) bool {
	for key, below := range owned {
		name, isField := strings.CutPrefix(key, "f:")
		if !isField {
			continue
		}
		fields, _ := below.(map[string]any)
		was, _ := before[name].(map[string]any)
		if is, isMap := after[name].(map[string]any); isMap && len(fields) > 0 {
			if differsIn(fields, was, is) {
				return true
			}
		} else if !reflect.DeepEqual(before[name], after[name]) {
			return true
		}
	}
	return false
}

// Deletes reports whether a change removed the object, or marked it for removal.
func (c Change) Deletes() bool { return c.Object == nil || c.Object.GetDeletionTimestamp() != nil }

// OnlyStatus reports whether a change is a controller's report, and nothing that someone asked for.
func (c Change) OnlyStatus() bool {
	if c.Object == nil || c.Previous == nil || c.Deletes() {
		return false
	}
	writers := c.Writers()
	byStatus := len(writers) > 0 && !slices.ContainsFunc(writers, func(e metav1.ManagedFieldsEntry) bool { return e.Subresource != "status" })
	return byStatus || reflect.DeepEqual(Content(c.Previous), Content(c.Object))
}

// Content returns a copy of an object without its status and without what a server assigns.
func Content(obj *unstructured.Unstructured) *unstructured.Unstructured {
	content := obj.DeepCopy()
	delete(content.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(content.Object, "metadata", field)
	}
	return content
}
