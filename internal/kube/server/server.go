// Package server puts the parts of the API server together, and serves them over TLS.
//   - No request is answered before the stored CRDs are served and the default roles and namespaces exist.
//     Until then connections wait in the listener's queue.
//   - Every path, health and version too, is behind authentication and authorization.
//   - A panic, or a client that stalls, ends only its own request.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/kube/guard/admission"
	"github.com/keelson/keelson/internal/kube/guard/auditlog"
	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/kube/guard/quota"
	"github.com/keelson/keelson/internal/kube/guard/webhookhealth"
	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/kinds/crd"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/publish/aggregation"
	"github.com/keelson/keelson/internal/kube/server/datalevel"
	"github.com/keelson/keelson/internal/kube/server/endpointreconciler"
	"github.com/keelson/keelson/internal/kube/server/identitylease"
	"github.com/keelson/keelson/internal/kube/server/monitor"
)

// Config says what a server serves, and to whom. In the parts' own
// configurations, the server fills in the logger and the links between parts.
type Config struct {
	// Backend stays the caller's to close.
	Backend storage.Backend
	// Overrides, Prefix, CompactEvery and Transformer are the registry's.
	Overrides    []registry.Override
	Prefix       string
	CompactEvery time.Duration
	Transformer  func(schema.GroupResource) value.Transformer

	Listener net.Listener
	// Advertised is the host and port that discovery names. Default: the listener's.
	Advertised string
	HTTP       HTTP
	// Certificate is asked at each handshake, so a new certificate needs no restart.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// TLSMinVersion defaults to 1.2, and the other two to Go's.
	TLSMinVersion   uint16
	TLSCipherSuites []uint16
	TLSCurves       []tls.CurveID

	// Dial makes the connections to nodes, workloads, webhooks and aggregated servers. Default: TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Offline refuses all of those, for a copy of a cluster that mustn't touch the original.
	Offline bool
	// WrapDial, if set, sees each of those connections first, and may make or refuse it itself.
	WrapDial func(utilnet.DialFunc) utilnet.DialFunc
	// RouteToEndpoints reaches a webhook's or an aggregated server's Service at an endpoint, not at its cluster IP.
	RouteToEndpoints bool
	LocalWebhooks    LocalWebhooks
	// Intercept, if set, stands between a permitted request and its handler.
	Intercept func(http.Handler) http.Handler
	// Explain logs refused requests and warning Events.
	Explain bool

	Auth         auth.Config
	FlowControl  flowcontrol.Config
	Admission    admission.Config
	Aggregation  aggregation.Config
	Builtin      builtin.Config
	Housekeeping housekeeping.Config
	// Companion, if set, starts more controllers before the server answers. They run until ctx ends, and wait returns when they have stopped.
	Companion func(ctx context.Context, api kind.API) (wait func(), err error)
	// AsSaved is for the copy of a cluster: the server creates and repairs nothing, and says at its start what it can't read.
	AsSaved bool
	Insight Insight

	Endpoints endpointreconciler.Config
	// Hostname, if it is set, names the server's identity Lease.
	Hostname string
	Shutdown Shutdown
	// DataLevel, if set, records the API level in the store, and stops the server if others raise it too far.
	DataLevel *datalevel.Keeper
	// Switched says whether a built-in resource gets routes. By default the stable versions do, and the beta ones don't.
	Switched map[schema.GroupVersionResource]bool

	// AuditPolicy says which events go to AuditSink. Without both, nothing is audited.
	AuditPolicy audit.PolicyRuleEvaluator
	AuditSink   audit.Sink

	// ReadyChecks are added to /readyz and /healthz.
	ReadyChecks []healthz.HealthChecker
	// StoreLiveTimeout and StoreReadyTimeout are how long the health checks wait for a store. Default: 2 seconds.
	StoreLiveTimeout, StoreReadyTimeout time.Duration
	// RequestTimeout bounds every request but streams. Default: a minute.
	RequestTimeout time.Duration
	// MinWatchTime is the least that a watch without a timeout lasts. Default: half an hour.
	MinWatchTime time.Duration
	Logger       *slog.Logger
}

// A server is the parts, once they are joined.
type server struct {
	cfg        Config
	access     *auth.Access
	registry   *registry.Registry
	gate       *flowcontrol.Gate
	monitor    *monitor.Monitor
	aggregator *aggregation.Aggregator
	drain      *drain
}

// Run starts a server, calls ready, and serves until stopping ends.
func Run(stopping context.Context, cfg Config, ready func()) error {
	stopping, outdated := context.WithCancelCause(stopping)
	defer outdated(nil)
	// Stopping interrupts a start. Once the server answers, its parts must last through the drain.
	ctx, abort := context.WithCancel(context.WithoutCancel(stopping))
	defer abort()
	outlastStop := context.AfterFunc(stopping, abort)
	cfg.shareDial()
	cfg.RequestTimeout = cmp.Or(cfg.RequestTimeout, time.Minute)

	cfg.Auth.Logger = cfg.Logger
	access, err := auth.New(cfg.Auth)
	if err != nil {
		return fmt.Errorf("set up access control: %w", err)
	}
	defer access.Close()
	cfg.Builtin.Access = access
	// Conversion finds webhooks as admission does: through the registry, which can't start before crds exists.
	var resolver struct{ webhook.ServiceResolver }
	crds := crd.New(crd.Config{
		ServiceResolver: &resolver, WrapAuth: cfg.dialWebhooks, AsSaved: cfg.AsSaved, Logger: cfg.Logger,
		WebhookFailed: func(name string, cause error) { webhookhealth.Note(name, webhookhealth.Closed, cause) },
	})
	reg, err := registry.Start(registry.Config{
		Backend:      cfg.Backend,
		Overrides:    cfg.Overrides,
		Prefix:       cfg.Prefix,
		CompactEvery: cfg.CompactEvery,
		Transformer:  cfg.Transformer,
		Resources:    resources(cfg, crds),
		Authorizer:   access.Authorizer(),
		Logger:       cfg.Logger,
	})
	if err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	defer reg.Close()
	if cfg.RouteToEndpoints {
		cfg.Admission.ServiceResolver = aggregation.EndpointResolver(reg)
	} else if cfg.Admission.ServiceResolver == nil {
		cfg.Admission.ServiceResolver = admission.ClusterIPResolver(reg)
	}
	cfg.Admission.ServiceResolver = localResolver{cfg.LocalWebhooks.Ports, cfg.Admission.ServiceResolver}
	resolver.ServiceResolver = cfg.Admission.ServiceResolver

	if err := access.Start(reg); err != nil {
		return fmt.Errorf("load the roles: %w", err)
	}
	aggregator := aggregation.New(reg, cfg.aggregationConfig())
	cfg.Admission.API, cfg.Admission.Aggregated, cfg.Admission.Logger = reg, aggregator, cfg.Logger
	cfg.Admission.Authorizer, cfg.Admission.NodesAuthorized = access.Authorizer(), access.AuthorizesNodes()
	trail := auditlog.Trail{Policy: cfg.AuditPolicy, Sink: cfg.AuditSink}
	quotas := quota.NewKeeper(trail.API(reg))
	cfg.Admission.Quotas = quotas
	chain, err := admission.New(cfg.Admission)
	if err != nil {
		return fmt.Errorf("set up admission: %w", err)
	}
	reg.SetAdmission(chain)
	if cfg.AuditSink != nil {
		reg.SetAdmission(chain.Audited())
	}
	if err := crds.Start(reg); err != nil {
		return fmt.Errorf("load the custom resource definitions: %w", err)
	}
	defer crds.Close()
	defer aggregator.Close()
	if err := aggregator.Start(); err != nil {
		return fmt.Errorf("load the APIServices: %w", err)
	}

	s := &server{cfg: cfg, access: access, registry: reg, aggregator: aggregator, drain: newDrain(cfg.Shutdown)}
	s.reportHiddenGuards()
	if err := cfg.DataLevel.Record(ctx); err != nil {
		return fmt.Errorf("record the API level: %w", err)
	}
	if err := s.bootstrap(ctx); err != nil {
		return fmt.Errorf("create the default objects: %w", err)
	}
	if cfg.Explain {
		if err := logWarnings(reg, cfg.Logger); err != nil {
			return fmt.Errorf("read the Events: %w", err)
		}
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cfg.Housekeeping.SignToken = access.ServiceAccounts().SignLegacy
	background.Go(housekeeping.Start(ctx, housekeeping.Server{API: reg, Aggregated: aggregator, Quotas: quotas, Audit: trail, Logger: cfg.Logger}, cfg.Housekeeping))
	if cfg.Companion != nil {
		wait, err := cfg.Companion(ctx, trail.API(reg))
		if err != nil {
			return err
		}
		background.Go(wait)
	}
	if !cfg.AsSaved {
		background.Go(func() { flowcontrol.Maintain(ctx, reg, cfg.Logger) })
		background.Go(func() { builtin.RepairAllocations(ctx, reg, cfg.Builtin, cfg.Logger) })
	}
	defer identitylease.Start(ctx, reg, cfg.Hostname, cfg.Logger)()
	withdraw := endpointreconciler.Start(ctx, reg, cfg.Endpoints, cfg.Logger)
	defer withdraw()
	background.Go(func() {
		if err := cfg.DataLevel.Follow(ctx); err != nil {
			outdated(err)
		}
	})
	outlastStop()
	err = s.serve(stopping, ready, withdraw)
	if cause := context.Cause(stopping); errors.Is(cause, datalevel.ErrOutdated) {
		return cause
	}
	return err
}

// bootstrap writes side by side, so that the store's syncs are shared.
func (s *server) bootstrap(ctx context.Context) error {
	if s.cfg.AsSaved {
		return reportUnreadable(s.registry, s.cfg.Logger)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.access.Bootstrap(ctx, s.registry) })
	group.Go(func() error { return flowcontrol.Bootstrap(ctx, s.registry) })
	group.Go(func() error { return builtin.Bootstrap(ctx, s.registry, s.cfg.Builtin) })
	group.Go(func() error { return s.aggregator.Bootstrap(ctx) })
	return group.Wait()
}

func (s *server) serve(ctx context.Context, ready, withdraw func()) error {
	s.monitor, s.gate = s.newMonitor(), flowcontrol.NewGate(s.registry, s.cfg.FlowControl, s.cfg.RequestTimeout/4)
	defer s.monitor.Close()
	httpServer := newHTTPServer(s.cfg, s.cfg.HTTP.withHeaders(s.drain.admit(s.withFilters(s.routes()))))
	httpServer.TLSConfig.CurvePreferences = s.cfg.TLSCurves
	failed := make(chan error, 1)
	go func() { failed <- httpServer.ServeTLS(gatheringListener{s.cfg.Listener}, "", "") }()
	defer func() { _ = httpServer.Close() }() // Cuts off whatever the drain left.
	ready()

	select {
	case err := <-failed:
		return fmt.Errorf("serve on %s: %w", s.cfg.Listener.Addr(), err)
	case <-ctx.Done():
	}
	s.drain.run(httpServer, withdraw)
	return nil
}
