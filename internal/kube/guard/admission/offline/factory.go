package offline

import (
	"context"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/admissionregistration"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/tools/cache"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A fixedInformer holds objects that never change.
type fixedInformer struct{ cache.SharedIndexInformer }

func newFixedInformer() cache.SharedIndexInformer {
	return fixedInformer{cache.NewSharedIndexInformer(&cache.ListWatch{}, &metav1.PartialObjectMetadata{}, 0, nil)}
}

// EmptyInformer is for a library that reads elsewhere, and asks the informer only whether it has synced.
var EmptyInformer = sync.OnceValue(newFixedInformer)

func (fixedInformer) HasSynced() bool { return true }

func (i fixedInformer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	registration, err := i.SharedIndexInformer.AddEventHandler(handler)
	return syncedRegistration{registration}, err
}

type syncedRegistration struct {
	cache.ResourceEventHandlerRegistration
}

func (syncedRegistration) HasSynced() bool { return true }

type factory struct{ configurations cache.SharedIndexInformer }

// Factory returns one that has some webhook configurations of one type. It has no namespaces, so the libraries ask their client for those.
func Factory(configurations []kind.Object) (informers.SharedInformerFactory, error) {
	f := factory{newFixedInformer()}
	for _, configuration := range configurations {
		if err := f.configurations.GetIndexer().Add(configuration); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f factory) Core() core.Interface { return core.New(f, "", nil) }

func (f factory) Admissionregistration() admissionregistration.Interface {
	return admissionregistration.New(f, "", nil)
}

func (f factory) InformerFor(obj runtime.Object, _ internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	if _, isNamespace := obj.(*corev1.Namespace); isNamespace {
		return EmptyInformer()
	}
	return f.configurations
}

func (factory) ForResource(resource schema.GroupVersionResource) (informers.GenericInformer, error) {
	return nil, notProvided("an informer of " + resource.GroupResource().String())
}

// The informers are full from the beginning, so there is nothing to start, stop or wait for.

func (factory) Start(<-chan struct{})                                  {}
func (factory) StartWithContext(context.Context)                       {}
func (factory) Shutdown()                                              {}
func (factory) WaitForCacheSync(<-chan struct{}) map[reflect.Type]bool { return nil }
func (factory) WaitForCacheSyncWithContext(context.Context) cache.SyncResult {
	return cache.SyncResult{}
}
func (factory) InformerName() *cache.InformerName { return nil }
