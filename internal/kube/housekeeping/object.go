package housekeeping

import (
	"path"
	"slices"
	"sync/atomic"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A resource is the inventory's part for one collection. It outlasts the changes of a CRD.
type resource struct {
	name schema.GroupResource
	// version is the one in which controllers read and write. Workers load it without the inventory's lock.
	version atomic.Pointer[kind.Kind]

	// remote says that an aggregated server has the objects. The inventory's copy of them may lag, or be missing.
	remote bool
	// hidden says that aggregated servers have taken over every version of a local resource.
	hidden bool
	// withdrawn says that sightings which are still on their way no longer count.
	withdrawn bool

	// source is what is observed, or nil while that has failed.
	source  *kind.Resource
	stop    func()
	objects map[string]map[string]*object // By namespace, then name.
}

func (r *resource) is(gvr schema.GroupVersionResource) bool {
	return !r.remote && r.name == gvr.GroupResource()
}

// collected reports whether the garbage collector looks after the resource. It needs the inventory's lock.
func (r *resource) collected() bool { return !r.hidden && !r.version.Load().Uncollected }

// An address says where an object is, or was.
type address struct {
	resource        *resource
	namespace, name string
}

func (a address) ref() kind.Ref {
	return kind.Ref{Resource: a.resource.version.Load().GVR(), Namespace: a.namespace, Name: a.name}
}

func (a address) String() string { return path.Join(a.resource.name.String(), a.namespace, a.name) }

// An object is what the inventory keeps of one. It never changes: a write that changes its lifecycle gives a new one.
type object struct {
	address
	uid        types.UID
	deleting   bool
	finalizers []string
	// These two finalizers are asked for once for each reference to the object, and the list may be long.
	foreground, orphaning bool
	// Siblings share their owners, which saves most of the memory.
	owners []unique.Handle[owner]
	// reread is set if the object couldn't be read. Then only its address is known.
	reread func() (kind.Lifecycle, error)
}

// An owner is an owner reference.
type owner struct {
	apiVersion, kind, name string
	uid                    types.UID
	blocked                bool
}

func ownerOf(ref metav1.OwnerReference) owner {
	return owner{ref.APIVersion, ref.Kind, ref.Name, ref.UID, ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion}
}

func readObject(at address, read func() (kind.Lifecycle, error)) (*object, error) {
	lifecycle, err := read()
	if err != nil {
		return &object{address: at, reread: read}, err
	}
	o := &object{address: at, uid: lifecycle.UID, deleting: lifecycle.Deleting, finalizers: lifecycle.Finalizers}
	o.foreground, o.orphaning = slices.Contains(o.finalizers, foreground), slices.Contains(o.finalizers, orphaning)
	for _, ref := range lifecycle.Owners {
		o.owners = append(o.owners, unique.Make(ownerOf(ref)))
	}
	return o, nil
}

// readerOf takes what the inventory keeps out of a whole object.
func readerOf(obj metav1.Object) func() (kind.Lifecycle, error) {
	lifecycle := kind.Lifecycle{UID: obj.GetUID(), Deleting: obj.GetDeletionTimestamp() != nil, Finalizers: obj.GetFinalizers(), Owners: obj.GetOwnerReferences()}
	return func() (kind.Lifecycle, error) { return lifecycle, nil }
}

func objectOf(r *resource, obj metav1.Object) *object {
	o, _ := readObject(address{r, obj.GetNamespace(), obj.GetName()}, readerOf(obj)) // That reader never fails.
	return o
}

func (o *object) sameLifecycle(other *object) bool {
	return o.reread == nil && other.reread == nil && o.uid == other.uid && o.deleting == other.deleting &&
		slices.Equal(o.finalizers, other.finalizers) && slices.Equal(o.owners, other.owners)
}

// awaits reports whether o is being deleted, and that finalizer holds it. O may be nil.
func (o *object) awaits(finalizer string) bool {
	switch {
	case o == nil || !o.deleting:
		return false
	case finalizer == foreground:
		return o.foreground
	case finalizer == orphaning:
		return o.orphaning
	}
	return slices.Contains(o.finalizers, finalizer)
}

// A change is a write to an object. Before is nil for a new one, and after for one that is gone.
// They are the same if the write left the lifecycle as it was.
type change struct {
	address
	before, after *object
}
