// Package fields keeps metadata.managedFields, and merges server-side applies.
//   - For an object that fits its schema, the answer is that of the library's field
//     manager. Common writes take a quicker way to it, which a property test holds equal.
//   - A live object is never changed.
//   - A kind's schema is loaded when the kind is first written.
package fields

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// A Manager tracks the writes to one version of a kind, or to one of its subresources. It is safe for concurrent use.
type Manager struct {
	objects objects
	library *managedfields.FieldManager
	quick   func() *quick
}

// NewManager returns the manager for objects of res in the version of k.
// No writer comes to own the dotted paths in ignores.
func NewManager(res *kind.Resource, k *kind.Kind, subresource string, ignores []string) (*Manager, error) {
	o, ignored := objects{res, k}, parsePaths(ignores...)
	filters := map[fieldpath.APIVersion]fieldpath.Filter{}
	for _, version := range res.Versions {
		// kube-apiserver ignores a custom kind's fields only in the version of the request, except in a write to status since 1.35.
		if k.Custom == nil || version == k || subresource == "status" && level.AtLeast(35) {
			filters[fieldpath.APIVersion(version.APIVersion())] = fieldpath.NewExcludeSetFilter(ignored)
		}
	}
	library, err := managedfields.NewDefaultCRDFieldManager(o, o, o, o, k.GVK(), k.GroupVersion, subresource, filters)
	return &Manager{o, library, sync.OnceValue(func() *quick { return newQuick(o, subresource, ignored) })}, err
}

func parsePaths(dotted ...string) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, text := range dotted {
		var path fieldpath.Path
		for name := range strings.SplitSeq(text, ".") {
			path = append(path, fieldpath.FieldNameElement(name))
		}
		set.Insert(path)
	}
	return set
}

// Update records in obj that manager changed live into it, and returns obj. On a create, live is nil.
// It can't fail: an object that doesn't fit its schema is for validation to refuse.
func (m *Manager) Update(live, obj kind.Object, manager string) kind.Object {
	if live == nil {
		live = m.objects.empty()
	}
	if q := m.quick(); q != nil && level.Reshape(obj) == nil && q.update(live, obj, manager) {
		return obj
	}
	if _, err := m.library.Update(live, obj, manager); err != nil {
		// As kube-apiserver does: before 1.37 it drops them, since they may no longer be true.
		obj.SetManagedFields(level.Since(37, live.GetManagedFields(), nil))
	}
	return obj
}

// Apply merges manager's intent into live, which is nil on a create.
// The result is pruned and defaulted, and shares nothing with live.
func (m *Manager) Apply(live kind.Object, patch *unstructured.Unstructured, manager string, force bool) (kind.Object, error) {
	if live == nil {
		live = m.objects.empty()
	}
	if q := m.quick(); q != nil {
		if merged, ok := q.apply(live, patch, manager, force); ok {
			return merged, nil
		}
	}
	merged, err := m.library.Apply(live, patch, manager, force)
	if err != nil {
		return nil, m.explain(patch, err)
	}
	return merged.(kind.Object), nil
}

// explain turns a failure that is the patch's fault into a 400. The library flattens its errors to text, so we look again.
func (m *Manager) explain(patch *unstructured.Unstructured, err error) error {
	if _, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return err
	}
	if _, typesErr := typesOf(m.objects.kind); typesErr != nil {
		return typesErr
	}
	if _, mistyped := m.objects.ObjectToTyped(patch); mistyped != nil {
		return apierrors.NewBadRequest(abridge(err.Error()))
	}
	if _, undecodable := m.objects.decode(patch.DeepCopy(), m.objects.kind); undecodable != nil {
		return apierrors.NewBadRequest(abridge(fmt.Sprintf("failed to decode the patch as %s: %v", m.objects.kind.Kind, undecodable)))
	}
	return err
}

// maxMessage keeps an error from echoing a large input.
const maxMessage = 2048

func abridge(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "..."
}
