package admission

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/generic"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

func mutatingWebhooks(s *server) plugin {
	return plugin{mutate: []step{s.webhooks("mutatingwebhookconfigurations", s.mutatingCredentials, func() (*generic.Webhook, error) {
		p, err := mutating.NewMutatingWebhook(nil)
		if err != nil {
			return nil, err
		}
		return p.Webhook, nil
	})}}
}

func validatingWebhooks(s *server) plugin {
	return plugin{validate: []step{s.webhooks("validatingwebhookconfigurations", s.validatingCredentials, func() (*generic.Webhook, error) {
		p, err := validating.NewValidatingAdmissionWebhook(nil)
		if err != nil {
			return nil, err
		}
		return p.Webhook, nil
	})}}
}

// webhooks gives each state of the configurations a library plugin of its own. One that is told
// of changes can go on caching a configuration that was replaced while a request was reading it.
func (s *server) webhooks(resource string, credentials webhook.AuthenticationInfoResolver, newPlugin func() (*generic.Webhook, error)) step {
	configurations := listers.Objects[kind.Object](s.API, admissionregistrationv1.SchemeGroupVersion.WithResource(resource))
	var current derived[uint64, *generic.Webhook]
	build := func() (*generic.Webhook, error) {
		all, err := configurations.List("")
		if err != nil || len(all) == 0 {
			return nil, err
		}
		factory := fixedFactory{configurations: emptyIndexer()}
		for _, configuration := range all {
			if err := factory.configurations.Add(configuration); err != nil {
				return nil, err
			}
		}
		p, err := newPlugin()
		if err != nil {
			return nil, err
		}
		p.SetExternalKubeInformerFactory(factory)
		p.SetExternalKubeClientSet(s.client())
		p.SetUnconditionalAuthorizer(s.Authorizer)
		p.SetServiceResolver(s.ServiceResolver)
		p.SetAuthenticationInfoResolverWrapper(s.clients(credentials))
		p.SetAuthenticationInfoResolverWrapper(checkingPatches)
		return p, p.ValidateInitialization()
	}
	return func(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
		if configuresAdmission(a) {
			return nil
		}
		version, err := configurations.Version()
		if err != nil {
			return apierrors.NewInternalError(err)
		}
		p, err := current.at(version, build)
		if err != nil {
			return apierrors.NewInternalError(fmt.Errorf("load the %s: %w", resource, err))
		}
		if p == nil {
			return nil
		}
		dispatch := p.Dispatch
		if resource == "mutatingwebhookconfigurations" {
			dispatch = withPatchChecks(dispatch)
		}
		// A client that hangs up cancels the calls, which is no failure of the webhooks.
		if err = dispatch(ctx, a, o); err == nil || errors.Is(ctx.Err(), context.Canceled) {
			return err
		}
		all, _ := configurations.List("") // Without them the error is only less helpful.
		return locate(err, all)
	}
}

// configuresAdmission is true of the writes that no webhook sees, so that a broken one can always be removed.
func configuresAdmission(a admission.Attributes) bool {
	return a.GetResource().Group == admissionregistrationv1.GroupName
}

// clusterIPs leads to a Service by its cluster IP.
type clusterIPs struct {
	services *listers.Lister[*corev1.Service]
}

// ClusterIPResolver returns the default way to the Service of a webhook.
func ClusterIPResolver(api kind.API) webhook.ServiceResolver {
	return clusterIPs{listers.Objects[*corev1.Service](api, coreResource("services"))}
}

func (r clusterIPs) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	service, err := r.services.Get(context.Background(), namespace, name)
	if err != nil {
		return nil, err
	}
	host := service.Spec.ClusterIP
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		host = service.Spec.ExternalName
	case host == corev1.ClusterIPNone:
		return nil, fmt.Errorf("cannot route to service with ClusterIP %q", host)
	case !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port }):
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("no service port %d found for service %q", port, name))
	}
	return &url.URL{Scheme: "https", Host: net.JoinHostPort(host, strconv.Itoa(int(port)))}, nil
}
