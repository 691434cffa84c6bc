package kind

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/warning"
)

// A Resource is one collection of stored objects, and the versions in which it can be seen.
type Resource struct {
	// Versions holds every version, served or not. Writes are stored in the first.
	Versions []*Kind
	// Convert returns obj in another version and leaves obj as it was.
	// Only a resource with several versions needs it.
	Convert func(ctx context.Context, obj Object, to *Kind) (Object, error)
	// ConvertAll takes the place of Convert where a conversion is costly. It converts many objects at once, and may change them.
	// The cache keeps its results for as long as an object stays the same.
	ConvertAll func(ctx context.Context, objects []Object, to *Kind) ([]Object, error)
	// Prefix is kube-apiserver's folder for the keys, such as "minions" or "example.com/widgets".
	Prefix string
	// Earlier names the versions that are encoded as the first is, and so are read as that.
	Earlier []string
	// Former describes the versions that are no longer served and that differ from the first. They come before Earlier.
	Former []Former
	// StoredAs is the version in which kube-apiserver stores the resource, if that isn't the first.
	// Discovery goes by it, and so do writes if it is among Earlier.
	StoredAs string
	// JSON stores objects as JSON rather than protobuf.
	JSON bool
	// Unconverted makes In return every object in the version that it has, for want of a way to convert.
	Unconverted bool
	// TTL, if set, is how long an object lasts after its last write.
	TTL time.Duration
	// AfterRead, if set, runs on what comes from the store. It hides what kube-apiserver stores and never shows.
	AfterRead func(Object)
	// ReadsBackAlike makes writes cheaper. It says that no default tells an empty list or map from a missing one, as protobuf can't.
	ReadsBackAlike bool
	// NeverEncrypted marks the servers' own records, which kube-apiserver reads in the clear even if every resource is encrypted.
	NeverEncrypted bool
}

// A Former is a version in which an object may still be stored. Such an object is upgraded as it is read, and nothing else sees that version.
type Former struct {
	APIVersion string
	New        func() Object
	// Upgrade fills in obj, which is empty and of the resource's first version.
	Upgrade func(old, obj Object) error
}

// FormerVersion returns the former version of that name, or nil.
func (r *Resource) FormerVersion(apiVersion string) *Former {
	for i := range r.Former {
		if r.Former[i].APIVersion == apiVersion {
			return &r.Former[i]
		}
	}
	return nil
}

// Single is the resource of a kind that has one version and is stored under its plural.
func Single[T Object](s Spec[T]) *Resource {
	return &Resource{Versions: []*Kind{Define(s)}, Prefix: s.Plural}
}

// Stored returns the version in which writes are stored.
func (r *Resource) Stored() *Kind { return r.Versions[0] }

// Label returns the type that stored objects are marked with.
func (r *Resource) Label() schema.GroupVersionKind {
	gvk := r.Stored().GVK()
	if slices.Contains(r.Earlier, r.StoredAs) {
		gvk.Version = r.StoredAs
	}
	return gvk
}

// Version returns the resource's kind in that version, or nil.
func (r *Resource) Version(gv schema.GroupVersion) *Kind {
	for _, k := range r.Versions {
		if k.GroupVersion == gv {
			return k
		}
	}
	return nil
}

// In returns obj in the version of k: obj itself if it is in that version already.
// Like every object in the pipeline, obj must carry its apiVersion and kind.
func (r *Resource) In(ctx context.Context, obj Object, k *Kind) (Object, error) {
	converted, err := r.InUnpruned(ctx, obj, k)
	if err == nil && k.Custom != nil && converted != obj {
		_, err = k.Prune(converted)
	}
	return converted, err
}

// InUnpruned is In, but a custom object keeps what the other version's schema doesn't allow.
func (r *Resource) InUnpruned(ctx context.Context, obj Object, k *Kind) (Object, error) {
	if len(r.Versions) == 1 || obj.GetObjectKind().GroupVersionKind().GroupVersion() == k.GroupVersion {
		return obj, nil
	}
	if r.Unconverted {
		warning.AddWarning(ctx, "", fmt.Sprintf("%s are shown in the version that they are stored in, %s: this server calls no conversion webhook",
			k.GroupResource(), obj.GetObjectKind().GroupVersionKind().Version))
		return obj, nil
	}
	if r.ConvertAll != nil {
		converted, err := r.ConvertAll(ctx, []Object{Copy(obj)}, k)
		if err != nil {
			return nil, err
		}
		return converted[0], nil
	}
	converted, err := r.Convert(ctx, obj, k)
	if err != nil {
		return nil, err
	}
	converted.GetObjectKind().SetGroupVersionKind(k.GVK())
	return converted, nil
}

// AllIn is In for a resource with ConvertAll, and for objects that the caller has no more use for.
func (r *Resource) AllIn(ctx context.Context, objects []Object, k *Kind) ([]Object, error) {
	converted, err := r.ConvertAll(ctx, objects, k)
	for i := 0; err == nil && k.Custom != nil && i < len(converted); i++ {
		_, err = k.Prune(converted[i])
	}
	return converted, err
}

// A Catalog is all that a server serves at one moment. It never changes, so
// what is derived from it holds for as long as the server returns the same one.
type Catalog struct {
	Resources []*Resource
	// Delegations are set only in the catalog that is published to clients.
	Delegations []Delegation
}

// Served yields every version that has routes.
func (c *Catalog) Served(yield func(*Resource, *Kind) bool) {
	for _, r := range c.Resources {
		for _, k := range r.Versions {
			if !k.Unserved && !c.Delegates(k.GroupVersion) && !yield(r, k) {
				return
			}
		}
	}
}

// Serves reports whether the kind answers to a verb.
func (s *Spec[T]) Serves(verb string) bool { return slices.Contains(s.Verbs, verb) }
