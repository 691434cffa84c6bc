package offline

import (
	"context"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/model/listers"
)

// Clientset returns one that can get a Namespace, and does so from the cache.
func Clientset(namespaces *listers.Lister[*corev1.Namespace]) kubernetes.Interface {
	content := rest.ClientContentConfig{GroupVersion: corev1.SchemeGroupVersion}
	unconnected, _ := rest.NewRESTClient(&url.URL{}, "", content, nil, &http.Client{Transport: noTransport{}}) // It fails on no input.
	return clientset{coreClient{corev1client.New(unconnected), namespaces}}
}

type noTransport struct{}

func (noTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return nil, notProvided(req.Method + " " + req.URL.Path)
}

type clientset struct{ core coreClient }

func (c clientset) CoreV1() corev1client.CoreV1Interface { return c.core }

type coreClient struct {
	*corev1client.CoreV1Client
	namespaces *listers.Lister[*corev1.Namespace]
}

func (c coreClient) Namespaces() corev1client.NamespaceInterface {
	return namespaceClient{c.CoreV1Client.Namespaces(), c.namespaces}
}

type namespaceClient struct {
	corev1client.NamespaceInterface
	namespaces *listers.Lister[*corev1.Namespace]
}

func (c namespaceClient) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	return c.namespaces.Get(ctx, "", name)
}
