package admission

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/admissionregistration"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// The libraries read through informers and clients. Those made here are the real ones, but never run and never connect,
// and only the methods that the libraries rely on are replaced. So if a new release calls another, it gets an error and no panic.
//
// The exceptions are the two interfaces that only hand out one accessor for each API group: the clientset and the informer factory.
// Real ones would link every group's client into the binary, which adds 15 MB. They embed nil, and have only the groups that are used.
// The libraries ask for groups on paths that every test of a webhook or policy takes, so a release that wants another fails those tests.

// A fixedInformer holds objects that never change.
type fixedInformer struct{ cache.SharedIndexInformer }

func newFixedInformer() fixedInformer {
	return fixedInformer{cache.NewSharedIndexInformer(&cache.ListWatch{}, &metav1.PartialObjectMetadata{}, 0, nil)}
}

// syncedInformer is empty. It is for a library that reads elsewhere, and asks the informer only whether it has synced.
var syncedInformer = sync.OnceValue(newFixedInformer)

func (fixedInformer) HasSynced() bool { return true }

func (i fixedInformer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	registration, err := i.SharedIndexInformer.AddEventHandler(handler)
	return syncedRegistration{registration}, err
}

type syncedRegistration struct {
	cache.ResourceEventHandlerRegistration
}

func (syncedRegistration) HasSynced() bool { return true }

func emptyIndexer() cache.Indexer { return cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil) }

type fixedFactory struct {
	informers.SharedInformerFactory
	configurations fixedInformer
}

// newFixedFactory has some webhook configurations of one type, and no namespaces: the libraries then ask their client.
func newFixedFactory(configurations []kind.Object) (fixedFactory, error) {
	f := fixedFactory{configurations: newFixedInformer()}
	for _, configuration := range configurations {
		if err := f.configurations.GetIndexer().Add(configuration); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (f fixedFactory) Core() core.Interface { return core.New(f, "", nil) }
func (f fixedFactory) Admissionregistration() admissionregistration.Interface {
	return admissionregistration.New(f, "", nil)
}

func (f fixedFactory) InformerFor(obj runtime.Object, _ internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	if _, isNamespace := obj.(*corev1.Namespace); isNamespace {
		return syncedInformer()
	}
	return f.configurations
}

// client returns a clientset that gets a Namespace from the cache.
func (s *server) client() kubernetes.Interface {
	offline, _ := rest.NewRESTClient(&url.URL{}, "", rest.ClientContentConfig{GroupVersion: corev1.SchemeGroupVersion}, nil, &http.Client{Transport: noTransport{}}) // It fails on no input.
	return clientset{core: coreClient{corev1client.New(offline), s.namespaces}}
}

type noTransport struct{}

func (noTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return nil, fmt.Errorf("an admission library wants to %s %s, which Keelson doesn't provide for", req.Method, req.URL.Path)
}

type clientset struct {
	kubernetes.Interface
	core coreClient
}

func (c clientset) CoreV1() corev1client.CoreV1Interface { return c.core }

type coreClient struct {
	corev1client.CoreV1Interface
	namespaces *listers.Lister[*corev1.Namespace]
}

func (c coreClient) Namespaces() corev1client.NamespaceInterface {
	return namespaceClient{c.CoreV1Interface.Namespaces(), c.namespaces}
}

type namespaceClient struct {
	corev1client.NamespaceInterface
	namespaces *listers.Lister[*corev1.Namespace]
}

func (c namespaceClient) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	return c.namespaces.Get(ctx, "", name)
}
