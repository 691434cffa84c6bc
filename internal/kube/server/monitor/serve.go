package monitor

import (
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/restclient" // Counts the calls to webhooks and aggregated servers.
)

// Metrics serves the requests' metrics, those that the libraries keep, the process's, and any more.
func (m *Monitor) Metrics(build version.Info, more ...prometheus.Gatherer) http.Handler {
	info := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "kubernetes_build_info", Help: "Always 1. Its labels give the version.",
		ConstLabels: prometheus.Labels{
			"major": build.Major, "minor": build.Minor, "git_version": build.GitVersion, "git_commit": build.GitCommit,
			"git_tree_state": build.GitTreeState, "build_date": build.BuildDate, "go_version": build.GoVersion,
			"compiler": build.Compiler, "platform": build.Platform,
		},
	})
	info.Set(1)
	m.metrics.registry.MustRegister(info)
	return promhttp.HandlerFor(append(prometheus.Gatherers{m.metrics.registry, prometheus.GathererFunc(gatherLibraries)}, more...),
		promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// gatherLibraries gives the count of outgoing calls as zero until there is one. kube-apiserver always has it, since it calls itself.
func gatherLibraries() ([]*dto.MetricFamily, error) {
	const outgoing = "rest_client_requests_total"
	families, err := legacyregistry.DefaultGatherer.Gather()
	// A library's own queue would describe these families in other words than ours do, which is an error in a scrape.
	families = slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return strings.HasPrefix(f.GetName(), "workqueue_") })
	if slices.ContainsFunc(families, func(f *dto.MetricFamily) bool { return f.GetName() == outgoing }) {
		return families, err
	}
	return append(families, &dto.MetricFamily{
		Name: new(outgoing), Help: new("Calls to webhooks and other servers."), Type: dto.MetricType_COUNTER.Enum(),
		Metric: []*dto.Metric{{Counter: &dto.Counter{Value: new(0.0)}}},
	}), err
}
