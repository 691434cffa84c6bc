package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const (
	fieldManager = "keelsontest"
	// patience bounds each request. It is long because a loaded machine mustn't fail a test.
	patience = 2 * time.Minute
)

// An installer creates objects. It never waits: Keelson serves a CRD by the time that its create returns.
type installer struct {
	raw     *rest.RESTClient
	objects dynamic.Interface
	served  map[schema.GroupVersionKind]metav1.APIResource
}

// Install creates the objects, or updates those that exist. isLocal tells which Services lead to a port of this machine:
// kubebuilder's has a placeholder for a namespace, and isn't missed.
func Install(ctx context.Context, config *rest.Config, manifests []Manifest, isLocal func(namespace, name string) bool) (err error) {
	if len(manifests) == 0 {
		return nil
	}
	config = dynamic.ConfigFor(config)
	config.Timeout, config.QPS = patience, -1
	in := &installer{served: map[schema.GroupVersionKind]metav1.APIResource{}}
	if in.raw, err = rest.UnversionedRESTClientFor(config); err != nil {
		return err
	}
	if in.objects, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	slices.SortStableFunc(manifests, func(a, b Manifest) int { return stage(a) - stage(b) })
	for _, m := range manifests {
		err := in.create(ctx, m)
		if needless := apierrors.IsNotFound(err) && m.is("", "Service") && isLocal(m.GetNamespace(), m.GetName()); err != nil && !needless {
			return m.errorf("%s %q: %w", m.GetKind(), m.GetName(), err)
		}
	}
	return nil
}

// stage puts first what others need, and last what could lock others out.
func stage(m Manifest) int {
	switch {
	case m.isCRD() || m.is("", "Namespace"):
		return 0
	case m.isWebhookConfiguration():
		return 2
	}
	return 1
}

func (in *installer) create(ctx context.Context, m Manifest) error {
	gvk := m.GroupVersionKind()
	resource, err := in.resourceOf(ctx, gvk)
	if err != nil {
		return err
	}
	namespace := ""
	if resource.Namespaced {
		namespace = cmp.Or(m.GetNamespace(), metav1.NamespaceDefault)
	}
	objects := in.objects.Resource(gvk.GroupVersion().WithResource(resource.Name)).Namespace(namespace)
	// What `kubectl get` saved belongs to another cluster.
	m.SetResourceVersion("")
	m.SetUID("")
	m.SetManagedFields(nil)
	_, err = objects.Create(ctx, m.Unstructured, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsAlreadyExists(err) { // Such as the default namespace, or its ServiceAccount.
		_, err = objects.Apply(ctx, m.GetName(), m.Unstructured, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	}
	return err
}

// resourceOf reads one discovery document. Reading all of them would be repeated for each new CRD.
func (in *installer) resourceOf(ctx context.Context, gvk schema.GroupVersionKind) (metav1.APIResource, error) {
	if resource, known := in.served[gvk]; known {
		return resource, nil
	}
	root := "/apis"
	if gvk.Group == "" {
		root = "/api"
	}
	var list metav1.APIResourceList
	document, err := in.raw.Get().AbsPath(path.Join(root, gvk.Group, gvk.Version)).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(document, &list)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return metav1.APIResource{}, err
	}
	for _, resource := range list.APIResources {
		if resource.Kind == gvk.Kind && !strings.Contains(resource.Name, "/") {
			in.served[gvk] = resource
			return resource, nil
		}
	}
	return metav1.APIResource{}, fmt.Errorf("%s has no such kind: correct it, or load its CRD too", gvk.GroupVersion())
}
