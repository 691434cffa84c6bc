package server

import (
	"context"
	"net/http"
	"net/http/pprof"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-base/metrics/prometheus/slis"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/kube/guard/admission"
	"github.com/keelson/keelson/internal/kube/guard/webhookhealth"
	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/server/monitor"
)

// Insight says how a server shows what it is doing.
type Insight struct {
	monitor.Config
	NoProfiles bool
	// Flags, if set, is what /flagz shows.
	Flags FlagValues
	// StoreReport describes the store's members. StoreMetrics are those of one in the same process.
	StoreReport  func() health.Report
	StoreMetrics []prometheus.Gatherer
}

func (s *server) newMonitor() *monitor.Monitor {
	return monitor.New(s.cfg.Insight.Config, s.cfg.Logger, func(resource schema.GroupVersionResource, subresource string) bool {
		_, found := s.registry.Endpoint(resource, subresource)
		return found
	})
}

// installInsight adds paths that, like all others, need authorization.
func (s *server) installInsight(paths *pathMux) {
	stores := []storage.Backend{s.cfg.Backend}
	for _, other := range s.cfg.Overrides {
		stores = append(stores, other.Backend)
	}
	metrics := []prometheus.Gatherer{
		s.gate.Metrics(), s.aggregator.Metrics(), admission.Metrics(), storage.Metrics(), work.Metrics(),
		monitor.Objects(s.registry.Counts), monitor.StoreSizes(stores), s.monitor.Deprecated(s.registry.Catalog),
	}
	paths.Handle("/metrics", s.monitor.Metrics(Version(level.Served()), append(metrics, s.cfg.Insight.StoreMetrics...)...))
	slis.SLIMetrics{}.Install(paths)
	paths.Handle(health.Path, health.Handler(s.report))
	s.installZPages(paths)
	if !s.cfg.Insight.NoProfiles {
		paths.HandleFunc("/debug/pprof/", pprof.Index)
		paths.HandleFunc("/debug/pprof/profile", pprof.Profile)
		paths.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		paths.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
}

func (s *server) report(req *http.Request) (report health.Report) {
	var asking sync.WaitGroup
	if s.cfg.Insight.StoreReport != nil && s.cfg.Egress.Store == nil { // The report would go around the proxy.
		asking.Go(func() { report = s.cfg.Insight.StoreReport() })
	}
	ctx, cancel := context.WithTimeout(req.Context(), storeCheckTimeout)
	defer cancel()
	err := s.registry.Sync(ctx)
	if asking.Wait(); err != nil {
		report.StoreError = err.Error()
	}
	report.Largest = s.registry.Largest(ctx)
	s.addOwnState(req, &report)
	report.Slowest, report.Webhooks = s.monitor.Slowest(), webhookhealth.Failing()
	return report
}
