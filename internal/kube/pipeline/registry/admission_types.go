package registry

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// admissionTypes stands in for the runtime.Scheme that the library's admission plugins
// expect. It knows the versions of one endpoint, which is all that a webhook can ask for.
type admissionTypes struct {
	endpoint *Endpoint
	ctx      context.Context
}

func (t admissionTypes) GetObjectCreater() runtime.ObjectCreater     { return t }
func (t admissionTypes) GetObjectTyper() runtime.ObjectTyper         { return t }
func (t admissionTypes) GetObjectDefaulter() runtime.ObjectDefaulter { return t }
func (t admissionTypes) GetObjectConvertor() runtime.ObjectConvertor { return t }

func (t admissionTypes) GetEquivalentResourceMapper() runtime.EquivalentResourceMapper { return t }

func (t admissionTypes) find(gvk schema.GroupVersionKind) *kind.Kind {
	if t.endpoint.Body.GVK() == gvk {
		return t.endpoint.Body
	}
	if k := t.endpoint.served.Version(gvk.GroupVersion()); k != nil && k.Kind == gvk.Kind {
		return k
	}
	return nil
}

func (t admissionTypes) Recognizes(gvk schema.GroupVersionKind) bool { return t.find(gvk) != nil }

func (t admissionTypes) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	k := t.find(gvk)
	var obj runtime.Object
	switch {
	case k == nil:
		return nil, runtime.NewNotRegisteredErrForKind(t.endpoint.Kind.Plural, gvk)
	case k.New == nil:
		obj = t.endpoint.Subresource.Connect.NewOptions()
	default:
		obj = k.New()
	}
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	return obj, nil
}

func (t admissionTypes) ObjectKinds(obj runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	return []schema.GroupVersionKind{obj.GetObjectKind().GroupVersionKind()}, false, nil
}

func (t admissionTypes) Default(obj runtime.Object) {
	if k := t.find(obj.GetObjectKind().GroupVersionKind()); k != nil && k.New != nil {
		// What can't be pruned is malformed, which validation reports next.
		_, _ = k.Normalize(obj.(kind.Object))
	}
}

// Convert takes the version that is wanted from out.
func (t admissionTypes) Convert(in, out, _ any) error {
	from, to := in.(runtime.Object), out.(runtime.Object)
	if from == to {
		return nil
	}
	converted, err := t.ConvertToVersion(from, to.GetObjectKind().GroupVersionKind().GroupVersion())
	if err != nil {
		return err
	}
	kind.Assign(to, converted)
	return nil
}

func (t admissionTypes) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	from := in.GetObjectKind().GroupVersionKind()
	version, ok := target.(schema.GroupVersion)
	if ok && version == from.GroupVersion() {
		return in.DeepCopyObject(), nil
	}
	to := t.find(version.WithKind(from.Kind))
	if to == nil || t.find(from) == nil {
		return nil, fmt.Errorf("%s can't be converted to %s", from, target.Identifier())
	}
	return t.endpoint.served.In(t.ctx, in.(kind.Object), to)
}

func (admissionTypes) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.New("admission has no field selectors")
}

// EquivalentResourcesFor leaves out a built-in version that isn't served, so a rule that names only such a one is dormant.
// As on kube-apiserver, every version of a CRD counts.
func (t admissionTypes) EquivalentResourcesFor(_ schema.GroupVersionResource, subresource string) []schema.GroupVersionResource {
	var equivalents []schema.GroupVersionResource
	for _, k := range t.endpoint.served.Versions {
		if (!k.Unserved || k.Custom != nil) && (subresource == "" || k.Subresource(subresource) != nil) {
			equivalents = append(equivalents, k.GVR())
		}
	}
	return equivalents
}

func (t admissionTypes) KindFor(resource schema.GroupVersionResource, subresource string) schema.GroupVersionKind {
	if e, found := t.endpoint.served.registry.Endpoint(resource, subresource); found {
		return e.Body.GVK()
	}
	return schema.GroupVersionKind{}
}
