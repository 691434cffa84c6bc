package admission

import (
	"context"
	"errors"
	"fmt"
	"io"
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

	"github.com/keelson/keelson/internal/kube/guard/admission/offline"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

func mutatingWebhooks(s *server) plugin {
	call, err := s.webhooks(mutating.PluginName, "mutatingwebhookconfigurations", s.mutatingCredentials, func(settings io.Reader) (*generic.Webhook, error) {
		p, err := mutating.NewMutatingWebhook(settings)
		if err != nil {
			return nil, err
		}
		return p.Webhook, nil
	})
	return plugin{mutate: []step{call}, err: err}
}

func validatingWebhooks(s *server) plugin {
	call, err := s.webhooks(validating.PluginName, "validatingwebhookconfigurations", s.validatingCredentials, func(settings io.Reader) (*generic.Webhook, error) {
		p, err := validating.NewValidatingAdmissionWebhook(settings)
		if err != nil {
			return nil, err
		}
		return p.Webhook, nil
	})
	return plugin{validate: []step{call}, err: err}
}

type webhooksVersion struct {
	stored uint64
	static *staticWebhooks
}

// webhooks gives each state of the configurations a library plugin of its own. One that is told
// of changes can go on caching a configuration that was replaced while a request was reading it.
func (s *server) webhooks(name, resource string, credentials webhook.AuthenticationInfoResolver, newPlugin func(io.Reader) (*generic.Webhook, error)) (step, error) {
	route := admissionregistrationv1.SchemeGroupVersion.WithResource(resource)
	configurations := listers.Objects[kind.Object](s.API, route)
	fromFiles, err := followManifests(s, name, webhooksFromManifests, route)
	if err != nil {
		return nil, err
	}
	sparesReviews := level.Enabled("ExcludeAdmissionWebhookVirtualResources")
	var current derived[webhooksVersion, *generic.Webhook]
	build := func(static *staticWebhooks) (*generic.Webhook, error) {
		all, err := configurations.List("")
		if err != nil || len(all) == 0 && static == nil {
			return nil, err
		}
		factory, err := offline.Factory(all)
		if err != nil {
			return nil, err
		}
		p, err := static.newPlugin(newPlugin)
		if err != nil {
			return nil, err
		}
		p.SetExternalKubeInformerFactory(factory)
		p.SetExternalKubeClientSet(offline.Clientset(s.namespaces))
		p.SetUnconditionalAuthorizer(s.Authorizer)
		p.SetServiceResolver(s.ServiceResolver)
		p.SetAuthenticationInfoResolverWrapper(s.clients(credentials))
		p.SetAuthenticationInfoResolverWrapper(checkingPatches)
		return p, p.ValidateInitialization()
	}
	return func(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) (err error) {
		if configuresAdmission(a) && fromFiles == nil || sparesReviews && isReview(a.GetResource()) {
			return nil
		}
		defer offline.Recover(&err)
		var version webhooksVersion
		if fromFiles != nil {
			version.static = fromFiles()
		}
		if version.stored, err = configurations.Version(); err != nil {
			return apierrors.NewInternalError(err)
		}
		p, err := current.at(version, func() (*generic.Webhook, error) { return build(version.static) })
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
	}, nil
}

// configuresAdmission is true of the writes that no stored webhook sees, so that a broken one can always be removed.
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
