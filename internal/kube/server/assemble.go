package server

import (
	"fmt"
	"slices"

	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/kube/guard/admission"
	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/guard/quota"
	"github.com/keelson/keelson/internal/kube/guard/webhookhealth"
	"github.com/keelson/keelson/internal/kube/kinds/crd"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/publish/aggregation"
)

// assemble makes the parts, and gives each what it needs of those before it.
//
// The registry and three other parts need each other. Access control and the CRD controller contribute to the kinds that the
// registry starts with, and then follow its objects, so they are made before it and started after it. Admission reads the
// registry and is called by it, so it is handed over before anything can write.
func (s *server) assemble() (err error) {
	cfg := &s.cfg
	accessConfig := cfg.Auth
	accessConfig.Dial, accessConfig.Egress, accessConfig.Logger = cfg.Egress.ControlPlane, cfg.Egress.Lookup, cfg.Logger
	if s.access, err = auth.New(accessConfig); err != nil {
		return fmt.Errorf("set up access control: %w", err)
	}
	s.closers = append(s.closers, s.access.Close)
	crds := crd.New(crd.Config{
		WrapAuth: cfg.dialWebhooks, AsSaved: cfg.AsSaved, Logger: cfg.Logger,
		WebhookFailed: func(name string, cause error) { webhookhealth.Note(name, webhookhealth.Closed, cause) },
	})
	if err := s.startRegistry(crds); err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	if err := s.access.Start(s.registry); err != nil {
		return fmt.Errorf("load the roles: %w", err)
	}

	services := s.serviceResolver()
	s.quotas = quota.NewKeeper(s.trail.API(s.registry))
	s.aggregator = aggregation.New(cfg.aggregationConfig(), aggregation.Parts{
		API: s.registry, Dial: cfg.Dial, Offline: cfg.Offline, Resolver: services, Logger: cfg.Logger,
	})
	if err := s.startAdmission(services); err != nil {
		return fmt.Errorf("set up admission: %w", err)
	}

	s.closers = append(s.closers, crds.Close, s.aggregator.Close)
	if err := crds.Start(s.registry, services); err != nil {
		return fmt.Errorf("load the custom resource definitions: %w", err)
	}
	if err := s.aggregator.Start(); err != nil {
		return fmt.Errorf("load the APIServices: %w", err)
	}
	return nil
}

func (s *server) startRegistry(crds *crd.Controller) (err error) {
	cfg := s.cfg
	cfg.Builtin.Access = s.access
	cfg.Builtin.Proxy.Dial, cfg.Builtin.Proxy.Direct = cfg.Dial, cfg.WrapDial != nil || cfg.Egress.Cluster != nil
	overrides := slices.Clone(cfg.Overrides)
	for i, other := range overrides {
		overrides[i].Backend = storage.Timed(other.Backend)
	}
	s.registry, err = registry.Start(registry.Config{
		Backend:      storage.Timed(cfg.Backend),
		Overrides:    overrides,
		Prefix:       cfg.Prefix,
		CompactEvery: cfg.CompactEvery,
		Transformer:  cfg.Transformer,
		Resources:    resources(cfg, crds),
		Authorizer:   s.access.Authorizer(),
		Logger:       cfg.Logger,
	})
	if err == nil {
		s.closers = append(s.closers, s.registry.Close)
	}
	return err
}

// serviceResolver is the one way to the Services of admission webhooks, conversion webhooks and aggregated servers.
func (s *server) serviceResolver() webhook.ServiceResolver {
	inCluster := admission.ClusterIPResolver
	if s.cfg.RouteToEndpoints {
		inCluster = aggregation.EndpointResolver
	}
	return localResolver{s.cfg.LocalWebhooks.Ports, inCluster(s.registry)}
}

func (s *server) startAdmission(services webhook.ServiceResolver) error {
	chain, err := admission.New(s.cfg.Admission, admission.Parts{
		API: s.registry, Authorizer: s.access.Authorizer(), NodesAuthorized: s.access.AuthorizesNodes(), Aggregated: s.aggregator,
		Quotas: s.quotas, WrapAuth: s.cfg.dialWebhooks, ServiceResolver: services, Logger: s.cfg.Logger,
	})
	switch {
	case err != nil:
	case s.cfg.AuditSink != nil:
		s.registry.SetAdmission(chain.Audited())
	default:
		s.registry.SetAdmission(chain)
	}
	return err
}

func (s *server) close() {
	for _, stop := range slices.Backward(s.closers) {
		stop()
	}
}
