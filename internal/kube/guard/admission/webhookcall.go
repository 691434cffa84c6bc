package admission

import (
	"errors"
	"fmt"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/kube/guard/webhookhealth"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// locate counts a failed call, and adds to its error where the webhook is configured and what serves it, which is what one needs to mend it.
func locate(err error, configurations []kind.Object) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	failing, failed := webhookhealth.NoteAdmission(err)
	if !failed {
		return err
	}
	var places []string
	note := func(sort string, configuration kind.Object, name string, client admissionregistrationv1.WebhookClientConfig) {
		if name != failing {
			return
		}
		place := fmt.Sprintf("%s %q", sort, configuration.GetName())
		if service := client.Service; service != nil {
			place += fmt.Sprintf(", Service %s/%s", service.Namespace, service.Name)
		}
		places = append(places, place)
	}
	for _, configuration := range configurations {
		switch c := configuration.(type) {
		case *admissionregistrationv1.MutatingWebhookConfiguration:
			for _, hook := range c.Webhooks {
				note("MutatingWebhookConfiguration", c, hook.Name, hook.ClientConfig)
			}
		case *admissionregistrationv1.ValidatingWebhookConfiguration:
			for _, hook := range c.Webhooks {
				note("ValidatingWebhookConfiguration", c, hook.Name, hook.ClientConfig)
			}
		}
	}
	if places != nil {
		status.ErrStatus.Message += " (" + strings.Join(places, "; or ") + ")"
	}
	return err
}

// clients returns how webhooks are called: with those credentials, if there are any.
func (s *server) clients(credentials webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolverWrapper {
	return func(resolver webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
		if credentials != nil {
			resolver = credentials
		}
		if s.WrapAuth != nil {
			resolver = s.WrapAuth(resolver)
		}
		return resolver
	}
}
