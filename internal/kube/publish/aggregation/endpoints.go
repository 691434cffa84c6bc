package aggregation

import (
	"context"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/util/proxy"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

func slicesOf(ctx context.Context, api kind.API, namespace, service string) ([]*discoveryv1.EndpointSlice, error) {
	return kind.List[*discoveryv1.EndpointSlice](ctx, api, kind.Ref{Resource: endpointSlices, Namespace: namespace},
		kind.Selector{Labels: labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: service})})
}

type endpointResolver struct{ api kind.API }

// EndpointResolver leads to any ready endpoint of a Service, for a server whose machine doesn't route cluster IPs.
func EndpointResolver(api kind.API) webhook.ServiceResolver { return endpointResolver{api} }

func (r endpointResolver) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	ctx := context.Background() // Both reads are of the cache.
	service, err := kind.Get[*corev1.Service](ctx, r.api, kind.Ref{Resource: services, Namespace: namespace, Name: name})
	if err != nil {
		return nil, err
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil, fmt.Errorf("unsupported service type %q", service.Spec.Type)
	}
	all, err := slicesOf(ctx, r.api, namespace, name)
	if err != nil {
		return nil, err
	}
	family := corev1.IPFamilyUnknown
	if len(service.Spec.IPFamilies) > 0 {
		family = service.Spec.IPFamilies[0]
	}
	for _, p := range service.Spec.Ports {
		if p.Port == port {
			host, err := proxy.RandomEndpoint(name, all, p.Name, family, nil)
			return &url.URL{Scheme: "https", Host: host}, err
		}
	}
	return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("no service port %d found for service %q", port, name))
}
