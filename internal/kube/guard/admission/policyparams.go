package admission

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/guard/admission/offline"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// remoteParamsTimeout is how long a write waits for parameters that an aggregated server holds.
const remoteParamsTimeout = 5 * time.Second

var paramsReader = &user.DefaultInfo{Name: user.APIServerUser, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}

// catalog returns what this server and the aggregated ones serve.
func (s *server) catalog() *kind.Catalog {
	if s.Aggregated == nil {
		return s.API.Catalog()
	}
	return s.Aggregated.Catalog()
}

// findParams gives a policy the way to its parameters, whichever server holds them.
// Without them its failurePolicy decides, and the log says so, since Ignore tells no one else.
func (s *server) findParams(catalog *kind.Catalog, policy generic.PolicyAccessor) (informers.GenericInformer, meta.RESTScope, error) {
	rarely := &rate.Sometimes{Interval: time.Minute}
	report := func(err error) {
		rarely.Do(func() {
			s.Logger.Warn("a policy can't read its parameters, so its failurePolicy decides",
				"policy", policy.GetName(), "failurePolicy", ptr.Deref(policy.GetFailurePolicy(), ""), "error", err)
		})
	}
	wanted := schema.FromAPIVersionAndKind(policy.GetParamKind().APIVersion, policy.GetParamKind().Kind)
	resource, namespaced, found := catalog.RouteOf(wanted)
	scope := meta.RESTScopeRoot
	if namespaced {
		scope = meta.RESTScopeNamespace
	}
	switch {
	case !found:
		err := fmt.Errorf("failed to find resource referenced by paramKind: '%v'", wanted)
		report(err)
		return nil, nil, err
	case catalog.Delegates(wanted.GroupVersion()):
		return remoteParams{client: s.Aggregated.Client(paramsReader).Resource(resource), report: report}, scope, nil
	}
	return params{s.API, kind.Ref{Resource: resource}}, scope, nil
}

// params is an informer and lister of a policy's parameters. It reads the cache, so its calls need no deadline.
type params struct {
	api kind.API
	ref kind.Ref
}

func (params) Informer() cache.SharedIndexInformer { return offline.EmptyInformer() }
func (p params) Lister() cache.GenericLister       { return p }

func (p params) ByNamespace(namespace string) cache.GenericNamespaceLister {
	p.ref.Namespace = namespace
	return p
}

func (p params) Get(name string) (runtime.Object, error) {
	p.ref.Name = name
	return p.api.Get(context.Background(), p.ref)
}

func (p params) List(selector labels.Selector) ([]runtime.Object, error) {
	found, err := p.api.List(context.Background(), p.ref, kind.Selector{Labels: selector})
	return each(found, func(obj kind.Object) runtime.Object { return obj }), err
}

// remoteParams asks an aggregated server each time, so that a change there is in force at once too.
type remoteParams struct {
	client    dynamic.NamespaceableResourceInterface
	namespace string
	report    func(error)
}

func (remoteParams) Informer() cache.SharedIndexInformer { return offline.EmptyInformer() }
func (p remoteParams) Lister() cache.GenericLister       { return p }

func (p remoteParams) ByNamespace(namespace string) cache.GenericNamespaceLister {
	p.namespace = namespace
	return p
}

func (p remoteParams) Get(name string) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(context.Background(), remoteParamsTimeout)
	defer cancel()
	obj, err := p.client.Namespace(p.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil && !kind.IsAbsent(err) {
		return nil, p.failure(err)
	}
	return obj, err
}

func (p remoteParams) List(selector labels.Selector) ([]runtime.Object, error) {
	ctx, cancel := context.WithTimeout(context.Background(), remoteParamsTimeout)
	defer cancel()
	list, err := p.client.Namespace(p.namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, p.failure(err)
	}
	return each(list.Items, func(obj unstructured.Unstructured) runtime.Object { return &obj }), nil
}

// failure doesn't wrap, or the library would take a bare 404 for parameters that don't exist.
func (p remoteParams) failure(err error) error {
	p.report(err)
	return fmt.Errorf("read the parameters from their aggregated server: %v", err)
}
