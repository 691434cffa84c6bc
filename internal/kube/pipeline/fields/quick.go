package fields

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// quick handles the common writes at a fraction of the library's cost. It
// declines the others, having changed nothing, and they go to the library.
type quick struct {
	// These tell the memos of one schema, and of one route, from another's without keeping them alive.
	schemaID, routeID string

	objects     objects
	apiVersion  string
	subresource string
	// empty carries the schema.
	empty *typed.TypedValue
	// ignored are the subtrees that this route doesn't write; unowned are single fields that no one owns.
	ignored, unowned *fieldpath.Set
}

var (
	schemaNumbers    sync.Map // weak.Pointer[schema.Schema] → uint64
	lastSchemaNumber atomic.Uint64
)

// numberOf never gives two schemas one number. A CRD's generation wouldn't do: it repeats after the store is restored.
func numberOf(s *schema.Schema) uint64 {
	key := weak.Make(s)
	number, known := schemaNumbers.LoadOrStore(key, lastSchemaNumber.Add(1))
	if !known {
		runtime.AddCleanup(s, schemaNumbers.Delete, any(key))
	}
	return number.(uint64)
}

// newQuick returns nil if the kind has no schema, which the library will report.
func newQuick(o objects, subresource string, ignored *fieldpath.Set) *quick {
	empty, err := o.ObjectToTyped(o.empty())
	if err != nil {
		return nil
	}
	unowned := parsePaths("apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace", "metadata.creationTimestamp", "metadata.selfLink",
		"metadata.uid", "metadata.clusterName", "metadata.generation", "metadata.managedFields", "metadata.resourceVersion")
	schemaID := fmt.Sprint(o.kind.GVK(), " ", numberOf(empty.Schema()))
	return &quick{schemaID, fmt.Sprint(schemaID, ignored), o, o.kind.APIVersion(), subresource, empty, ignored, unowned}
}

func (q *quick) writer(manager string, operation metav1.ManagedFieldsOperationType) owner {
	return owner{manager: cmp.Or(manager, "unknown"), operation: operation, subresource: q.subresource}
}

func (q *quick) compare(before, after any) *diff {
	return compare(q.empty.Schema(), q.empty.TypeRef(), before, after)
}

func (q *quick) sets(d *diff) (writes, removals *fieldpath.Set) {
	writes, removals = d.sets()
	return q.heeded(writes), q.heeded(removals)
}

func (q *quick) heeded(set *fieldpath.Set) *fieldpath.Set {
	if q.ignored.Empty() {
		return set
	}
	return set.RecursiveDifference(q.ignored)
}

func (q *quick) update(live, obj kind.Object, manager string) bool {
	gvk := q.objects.kind.GVK()
	if live.GetObjectKind().GroupVersionKind() != gvk || obj.GetObjectKind().GroupVersionKind() != gvk {
		return false
	}
	var entries []metav1.ManagedFieldsEntry
	if q.subresource == "" {
		entries = entriesOf(obj) // A client may edit them, or send an empty list to clear them.
	}
	if entries == nil {
		entries = entriesOf(live)
	}
	if len(entries) == 0 && (entries != nil || live.GetUID() != "") {
		return false
	}
	owners, ok := q.readOwners(entries)
	if !ok {
		return false
	}
	d := q.compare(bodyOf(live), bodyOf(withoutEntries(obj)))
	if d == nil {
		return false
	}
	defer d.release()
	writer := q.writer(manager, metav1.ManagedFieldsOperationUpdate)
	writer.time = now()
	if len(owners) == 0 {
		writer.encoded, ok = memoise(created, memoKey{q.routeID, d.shape()}, func() (string, bool) {
			writes, _ := q.sets(d)
			return claim{set: writes.Difference(q.unowned)}.encode()
		})
		if ok && writer.encoded != "{}" {
			owners = append(owners, writer)
		}
		return ok && q.writeOwners(obj, owners)
	}
	writes, removals := q.sets(d)
	gained := writes.Difference(q.unowned)
	if !gained.Empty() && !slices.ContainsFunc(owners, writer.is) {
		writer.set = gained
		owners = append(owners, writer)
	}
	for i := range owners {
		o := &owners[i]
		gains := o.is(writer) && !gained.Empty()
		if !gains && !d.mayTouch(o.encoded) {
			continue
		}
		if !q.open(o) {
			return false
		}
		o.release(removals)
		if !gains {
			o.release(writes)
			continue
		}
		o.time = writer.time
		o.release(writes.Intersection(q.unowned))
		if !gained.Difference(o.set).Empty() {
			o.claim = claim{set: o.set.Union(gained)}
		}
	}
	return q.writeOwners(obj, owners)
}

// apply declines a conflict, a patch that gives up fields, and an object that kubectl last applied on the client's side.
func (q *quick) apply(live kind.Object, patch *unstructured.Unstructured, manager string, force bool) (kind.Object, bool) {
	owners, ok := q.readOwners(entriesOf(live))
	gvk := q.objects.kind.GVK()
	if !ok || len(owners) == 0 && !reflect.DeepEqual(live, q.objects.empty()) ||
		live.GetObjectKind().GroupVersionKind() != gvk || patch.GroupVersionKind() != gvk || entriesTree(patch) != nil {
		return nil, false
	}
	intent, err := q.objects.ObjectToTyped(patch)
	if err != nil {
		return nil, false
	}
	applied, err := intent.ToFieldSet()
	if err != nil {
		return nil, false
	}
	writer := q.writer(manager, metav1.ManagedFieldsOperationApply)
	writer.set = q.heeded(applied).Difference(q.unowned)
	if i := slices.IndexFunc(owners, writer.is); i >= 0 {
		if !q.open(&owners[i]) {
			return nil, false
		}
		if last := owners[i]; last.set.Equals(writer.set) {
			writer.claim = last.claim
		} else if !last.set.Difference(writer.set).Empty() {
			return nil, false
		}
		writer.time = owners[i].time
		owners = slices.Delete(owners, i, i+1)
	}

	before := value.NewValueInterface(valueOf(reflect.ValueOf(bodyOf(withoutEntries(live)))).Unstructured())
	merged, err := typed.AsTypedUnvalidated(before, q.empty.Schema(), q.empty.TypeRef()).Merge(intent) //nolint:staticcheck // A stored object needs no second check.
	if err != nil {
		return nil, false
	}
	unchanged := value.Equals(before, merged.AsValue())
	if len(owners) > 0 && !unchanged {
		d := q.compare(before.Unstructured(), merged.AsValue().Unstructured())
		if d == nil {
			return nil, false
		}
		defer d.release()
		writes, removals := q.sets(d)
		for i := range owners {
			if !d.mayTouch(owners[i].encoded) {
				continue
			}
			if !q.open(&owners[i]) || owners[i].release(writes) && !force {
				return nil, false
			}
			owners[i].release(removals)
		}
	}

	var result kind.Object
	if unchanged {
		result = withoutEntries(live).DeepCopyObject().(kind.Object)
	} else {
		decoded, err := q.objects.TypedToObject(merged)
		if err != nil {
			return nil, false
		}
		q.objects.Default(decoded)
		result, writer.time = decoded.(kind.Object), now()
	}
	if manager == "kubectl" && result.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != "" {
		return nil, false
	}
	return result, q.writeOwners(result, append(owners, writer))
}

// bodyOf returns the value whose fields are obj's JSON.
func bodyOf(obj kind.Object) any {
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		return custom.Object
	}
	return obj
}

// withoutEntries returns a shallow copy that lacks managedFields.
func withoutEntries(obj kind.Object) kind.Object {
	var bare kind.Object
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		top := maps.Clone(custom.Object)
		if metadata, ok := top["metadata"].(map[string]any); ok {
			top["metadata"] = maps.Clone(metadata)
		}
		bare = &unstructured.Unstructured{Object: top}
	} else {
		pointer := reflect.New(reflect.TypeOf(obj).Elem())
		pointer.Elem().Set(reflect.ValueOf(obj).Elem())
		bare = pointer.Interface().(kind.Object)
	}
	bare.SetManagedFields(nil)
	return bare
}
