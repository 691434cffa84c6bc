// Package server puts the parts of the API server together, and serves them over TLS.
//   - No request is answered before the stored CRDs are served and the default roles and namespaces exist.
//     Until then connections wait in the listener's queue.
//   - Every path, health and version too, is behind authentication and authorization.
//   - A panic, or a client that stalls, ends only its own request.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/internal/kube/guard/auditlog"
	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/kube/guard/quota"
	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/publish/aggregation"
	"github.com/keelson/keelson/internal/kube/server/datalevel"
	"github.com/keelson/keelson/internal/kube/server/endpointreconciler"
	"github.com/keelson/keelson/internal/kube/server/identitylease"
	"github.com/keelson/keelson/internal/kube/server/monitor"
)

// A server is the parts, once they are joined.
type server struct {
	cfg        Config
	access     *auth.Access
	registry   *registry.Registry
	gate       *flowcontrol.Gate
	monitor    *monitor.Monitor
	aggregator *aggregation.Aggregator
	drain      *drain
	quotas     *quota.Keeper
	trail      auditlog.Trail
	// closers stop the parts, the last first.
	closers []func()
}

// Run starts a server, calls ready, and serves until stopping ends.
func Run(stopping context.Context, cfg Config, ready func()) error {
	stopping, outdated := context.WithCancelCause(stopping)
	defer outdated(nil)
	// Stopping interrupts a start. Once the server answers, its parts must last through the drain.
	ctx, abort := context.WithCancel(context.WithoutCancel(stopping))
	defer abort()
	outlastStop := context.AfterFunc(stopping, abort)
	cfg.Dial, cfg.RequestTimeout = cfg.dialer(), cmp.Or(cfg.RequestTimeout, time.Minute)
	s := &server{cfg: cfg, drain: newDrain(cfg.Shutdown), trail: auditlog.Trail{Policy: cfg.AuditPolicy, Sink: cfg.AuditSink}}
	defer s.close()
	if err := s.assemble(); err != nil {
		return err
	}
	reg := s.registry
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
	background.Go(housekeeping.Start(ctx, cfg.Housekeeping, housekeeping.Parts{
		API: reg, Aggregated: s.aggregator, Quotas: s.quotas, SignToken: s.access.ServiceAccounts().SignLegacy, Audit: s.trail, Logger: cfg.Logger,
	}))
	if cfg.Companion != nil {
		wait, err := cfg.Companion(ctx, s.trail.API(reg))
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
	err := s.serve(stopping, ready, withdraw)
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
