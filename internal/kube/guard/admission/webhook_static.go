package admission

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiserver/pkg/admission/plugin/webhook"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/generic"
)

// staticWebhooks are those of a folder of manifests, at one time.
type staticWebhooks struct{ accessors []webhook.WebhookAccessor }

func (s *staticWebhooks) Webhooks() []webhook.WebhookAccessor { return s.accessors }
func (*staticWebhooks) HasSynced() bool                       { return true }
func (*staticWebhooks) RunReloadLoop(context.Context)         {}

// webhooksFromManifests refuses a Service, since what comes from files must hold whatever the store holds.
func webhooksFromManifests(manifests []manifest) (*staticWebhooks, error) {
	s := &staticWebhooks{}
	for _, m := range manifests {
		first := len(s.accessors)
		uid := func(i int) string { return fmt.Sprintf("manifest/%s/%d", m.GetName(), i) }
		switch c := m.Object.(type) {
		case *admissionregistrationv1.MutatingWebhookConfiguration:
			for i := range c.Webhooks {
				s.accessors = append(s.accessors, webhook.NewMutatingWebhookAccessor(uid(i), c.Name, &c.Webhooks[i]))
			}
		case *admissionregistrationv1.ValidatingWebhookConfiguration:
			for i := range c.Webhooks {
				s.accessors = append(s.accessors, webhook.NewValidatingWebhookAccessor(uid(i), c.Name, &c.Webhooks[i]))
			}
		}
		for _, hook := range s.accessors[first:] {
			if hook.GetClientConfig().Service != nil {
				return nil, m.flaw(errors.New("clientConfig.service is not supported for static manifests; use clientConfig.url instead"))
			}
		}
	}
	return s, nil
}

// newPlugin makes a library plugin that calls these webhooks before the stored ones. They may be nil.
func (s *staticWebhooks) newPlugin(build func(settings io.Reader) (*generic.Webhook, error)) (*generic.Webhook, error) {
	if s == nil {
		return build(nil)
	}
	// The library asks for a source only if its settings name a folder that exists. It never reads this one.
	p, err := build(strings.NewReader(`{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "WebhookAdmissionConfiguration", "staticManifestsDir": "/"}`))
	if err != nil {
		return nil, err
	}
	p.SetStaticSourceFactory(func(string) (generic.ReloadableSource, error) { return s, nil })
	nothingToStop := make(chan struct{})
	close(nothingToStop)
	p.SetDrainedNotification(nothingToStop)
	return p, nil
}
