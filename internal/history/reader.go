// Package history reads Kubernetes objects out of an archive, with no cluster to ask.
//   - Kinds are named as for kubectl. Custom ones are known from the CRDs that the archive has seen, deleted ones too.
//   - A Secret's values appear only where they are asked for.
package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/encryption"
	"github.com/keelson/keelson/internal/kube/server"
)

// A Reader reads one listing of an archive.
type Reader struct {
	*archive.Catalog
	prefix  string
	keys    *encryption.Keys
	builtin []*Resource
}

// NewReader takes the cluster's --etcd-prefix, and its keys for objects at rest or nil.
func NewReader(catalog *archive.Catalog, prefix string, keys *encryption.Keys) *Reader {
	r := &Reader{Catalog: catalog, prefix: strings.TrimSuffix(prefix, "/") + "/", keys: keys}
	for _, stored := range server.DefaultCatalog().Resources {
		k := stored.Stored()
		if k.Serves("list") {
			names := append([]string{k.Plural, strings.ToLower(k.GVK().Kind)}, k.Short...)
			r.builtin = append(r.builtin, &Resource{k.GroupResource(), k.Namespaced, r.prefix + stored.Prefix + "/", names, stored})
		}
	}
	return r
}

// A Resource is one collection of stored objects.
type Resource struct {
	schema.GroupResource
	Namespaced bool

	folder string
	names  []string
	// builtin is nil for a custom resource.
	builtin *kind.Resource
}

// A Ref names an object.
type Ref struct {
	*Resource
	Namespace, Name string
}

// Key returns the object's key in the store.
func (r Ref) Key() string {
	if r.Namespaced {
		return r.folder + r.Namespace + "/" + r.Name
	}
	return r.folder + r.Name
}

func (r Ref) String() string { return r.GroupResource.String() + "/" + r.Name }

// Resolve reads KIND/NAME. As in kubectl, a built-in kind comes before a custom one of the same name.
func (r *Reader) Resolve(ctx context.Context, text, namespace string) (Ref, error) {
	kindName, name, _ := strings.Cut(text, "/")
	if kindName == "" || name == "" || strings.Contains(name, "/") || strings.Contains(namespace, "/") {
		return Ref{}, fmt.Errorf("%q names no object: write KIND/NAME, as in deployment/web", text)
	}
	found := named(r.builtin, kindName)
	if len(found) == 0 {
		custom, err := r.customResources(ctx)
		if err != nil {
			return Ref{}, err
		}
		if found = named(custom, kindName); len(found) > 1 {
			return Ref{}, fmt.Errorf("%q could be %s or %s: add the group", kindName, found[0].GroupResource, found[1].GroupResource)
		}
	}
	if len(found) == 0 {
		return Ref{}, fmt.Errorf("%q is no built-in kind, and the archive has no CRD of that name", kindName)
	}
	if !found[0].Namespaced {
		namespace = ""
	}
	return Ref{found[0], namespace, name}, nil
}

// named takes NAME, NAME.GROUP and NAME.VERSION.GROUP.
func named(all []*Resource, text string) []*Resource {
	versioned, plain := schema.ParseResourceArg(strings.ToLower(text))
	return slices.DeleteFunc(slices.Clone(all), func(r *Resource) bool {
		inGroup := plain.Group == "" || plain.Group == r.Group || versioned != nil && versioned.Group == r.Group
		return !inGroup || !slices.Contains(r.names, plain.Resource)
	})
}

// Builtin returns a built-in resource that is known to exist.
func (r *Reader) Builtin(name string) *Resource { return named(r.builtin, name)[0] }

func (r *Reader) customResources(ctx context.Context) (all []*Resource, err error) {
	definitions := r.Builtin("customresourcedefinitions")
	versions, err := r.Versions(ctx, definitions.folder)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, v := range slices.Backward(versions) {
		if v.Version == 0 || seen[string(v.Key)] {
			continue
		}
		seen[string(v.Key)] = true
		resource, err := r.definedBy(ctx, definitions, v.KeyValue)
		if err != nil {
			return nil, err
		}
		all = append(all, resource)
	}
	return all, nil
}

func (r *Reader) definedBy(ctx context.Context, definitions *Resource, kv *mvccpb.KeyValue) (*Resource, error) {
	plain, err := r.decrypt(ctx, definitions, kv)
	if err != nil {
		return nil, err
	}
	var crd struct { // Decoding the schemas too would take most of a command's time.
		Spec struct {
			Group string
			Scope apiextensionsv1.ResourceScope
			Names apiextensionsv1.CustomResourceDefinitionNames
		}
	}
	if json.Unmarshal(plain, &crd) != nil { // It is protobuf.
		whole, err := r.Decode(ctx, definitions, kv)
		if err == nil {
			plain, _ = whole.MarshalJSON() // It was made from JSON's types.
			err = json.Unmarshal(plain, &crd)
		}
		if err != nil {
			return nil, err
		}
	}
	spec := crd.Spec
	return &Resource{
		GroupResource: schema.GroupResource{Group: spec.Group, Resource: spec.Names.Plural}, Namespaced: spec.Scope == apiextensionsv1.NamespaceScoped,
		folder: r.prefix + spec.Group + "/" + spec.Names.Plural + "/",
		names:  append([]string{spec.Names.Plural, spec.Names.Singular, strings.ToLower(spec.Names.Kind)}, spec.Names.ShortNames...),
	}, nil
}

func (r *Reader) decrypt(ctx context.Context, resource *Resource, kv *mvccpb.KeyValue) ([]byte, error) {
	var transformer value.Transformer
	if r.keys != nil {
		transformer = r.keys.For(resource.GroupResource)
	}
	if transformer == nil {
		if strings.HasPrefix(string(kv.Value), "k8s:enc:") {
			return nil, fmt.Errorf("%q is encrypted: give the cluster's --encryption-provider-config", kv.Key)
		}
		return kv.Value, nil
	}
	plain, _, err := transformer.TransformFromStorage(ctx, kv.Value, value.DefaultContext(kv.Key))
	if err != nil {
		return nil, fmt.Errorf("the configured providers can't decrypt %q: %w", kv.Key, err)
	}
	return plain, nil
}

// Decode returns an object in the version that it was stored in, or for a former version in today's.
func (r *Reader) Decode(ctx context.Context, resource *Resource, kv *mvccpb.KeyValue) (*unstructured.Unstructured, error) {
	plain, err := r.decrypt(ctx, resource, kv)
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{}
	if resource.builtin == nil {
		err = obj.UnmarshalJSON(plain)
	} else if typed, k, failure := codec.DecodeStored(plain, resource.builtin); failure != nil {
		err = failure
	} else if obj.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err == nil {
		obj.SetGroupVersionKind(k.GVK())
	}
	if err != nil {
		return nil, fmt.Errorf("%q at revision %d can't be decoded: %w", kv.Key, kv.ModRevision, err)
	}
	obj.SetResourceVersion(fmt.Sprint(kv.ModRevision))
	return obj, nil
}

// An Object is one that was found at a moment.
type Object struct {
	Ref
	*unstructured.Unstructured
}

// At returns an object as it was at a moment, or nil if it didn't exist.
func (r *Reader) At(ctx context.Context, m archive.Moment, ref Ref) (*Object, error) {
	key := ref.Key()
	found, err := r.Keys(ctx, m, func(k []byte) bool { return string(k) == key })
	if err != nil || len(found) == 0 {
		return nil, err
	}
	obj, err := r.Decode(ctx, ref.Resource, found[0])
	return &Object{ref, obj}, err
}

// InNamespace returns all that a namespace held at a moment, less its Events.
func (r *Reader) InNamespace(ctx context.Context, m archive.Moment, namespace string) (objects []*Object, err error) {
	custom, err := r.customResources(ctx)
	if err != nil {
		return nil, err
	}
	folders := map[string]*Resource{}
	for _, resource := range slices.Concat(custom, r.builtin) {
		if resource.Namespaced && (resource.builtin == nil || resource.Resource != "events") {
			folders[resource.folder+namespace+"/"] = resource
		}
	}
	split := func(key string) (*Resource, string) {
		i := strings.LastIndexByte(key, '/') + 1
		return folders[key[:i]], key[i:]
	}
	found, err := r.Keys(ctx, m, func(key []byte) bool {
		resource, _ := split(string(key))
		return resource != nil
	})
	for _, kv := range found {
		if err != nil {
			break
		}
		resource, name := split(string(kv.Key))
		obj := &Object{Ref: Ref{resource, namespace, name}}
		obj.Unstructured, err = r.Decode(ctx, resource, kv)
		objects = append(objects, obj)
	}
	return objects, err
}
