package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/admissionregistration"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/keelson/keelson/internal/kube/model/listers"
)

// The libraries read through informers and clients. The types here stand in for those, without
// a goroutine or a connection. Each embeds a nil interface, and has just the methods that are called.

// fixedInformer holds objects that never change.
type fixedInformer struct {
	cache.SharedIndexInformer
	objects cache.Indexer
}

func emptyIndexer() cache.Indexer { return cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil) }

func (i fixedInformer) GetIndexer() cache.Indexer { return i.objects }
func (fixedInformer) HasSynced() bool             { return true }
func (i fixedInformer) AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i, nil
}

// fixedFactory has some webhook configurations, and no namespaces: the libraries then ask their client.
type fixedFactory struct {
	informers.SharedInformerFactory
	configurations cache.Indexer
}

func (f fixedFactory) Core() core.Interface { return core.New(f, "", nil) }
func (f fixedFactory) Admissionregistration() admissionregistration.Interface {
	return admissionregistration.New(f, "", nil)
}

func (f fixedFactory) InformerFor(obj runtime.Object, _ internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	if _, isNamespace := obj.(*corev1.Namespace); isNamespace {
		return fixedInformer{objects: emptyIndexer()}
	}
	return fixedInformer{objects: f.configurations}
}

// client returns a clientset that can get a Namespace.
func (s *server) client() kubernetes.Interface {
	return clientset{core: coreClient{namespaces: namespaceClient{all: s.namespaces}}}
}

type clientset struct {
	kubernetes.Interface
	core corev1client.CoreV1Interface
}

type coreClient struct {
	corev1client.CoreV1Interface
	namespaces corev1client.NamespaceInterface
}

type namespaceClient struct {
	corev1client.NamespaceInterface
	all *listers.Lister[*corev1.Namespace]
}

func (c clientset) CoreV1() corev1client.CoreV1Interface         { return c.core }
func (c coreClient) Namespaces() corev1client.NamespaceInterface { return c.namespaces }
func (c namespaceClient) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	return c.all.Get(ctx, "", name)
}
