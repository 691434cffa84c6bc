package monitor

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// These are worked out at each scrape, so that requests pay nothing for them.
var (
	storeSize      = prometheus.NewDesc("apiserver_storage_size_bytes", "Bytes in use in a store, history included.", []string{"storage_cluster_id"}, nil)
	deprecatedAPIs = prometheus.NewDesc("apiserver_requested_deprecated_apis", "1 for each deprecated API that was asked for.",
		[]string{"group", "version", "resource", "subresource", "removed_release"}, nil)
)

// storePatience keeps a store that is down from failing the whole scrape.
const storePatience = time.Second

// StoreSizes reports the size of each store that tells it. They are numbered as kube-apiserver numbers them.
func StoreSizes(stores []storage.Backend) prometheus.Gatherer {
	return collected(func(metrics chan<- prometheus.Metric) {
		ctx, cancel := context.WithTimeout(context.Background(), storePatience)
		defer cancel()
		for i, store := range stores {
			if usage, err := store.Usage(ctx); err == nil {
				metrics <- prometheus.MustNewConstMetric(storeSize, prometheus.GaugeValue, float64(usage.Size), fmt.Sprint("etcd-", i))
			}
		}
	})
}

// Deprecated reports the deprecated APIs among those that have had a request.
func (m *Monitor) Deprecated(catalog func() *kind.Catalog) prometheus.Gatherer {
	return collected(func(metrics chan<- prometheus.Metric) {
		asked, removal := m.metrics.subresourcesAskedFor(), regexp.MustCompile(`unavailable in v(\d+\.\d+)`)
		for _, resource := range catalog().Resources {
			for _, k := range resource.Versions {
				if k.Deprecation == "" {
					continue
				}
				gvr, removed := k.GVR(), ""
				if found := removal.FindStringSubmatch(k.Deprecation); found != nil {
					removed = found[1]
				}
				for subresource := range asked[gvr] {
					metrics <- prometheus.MustNewConstMetric(deprecatedAPIs, prometheus.GaugeValue, 1, gvr.Group, gvr.Version, gvr.Resource, subresource, removed)
				}
			}
		}
	})
}

func (m *requestMetrics) subresourcesAskedFor() map[schema.GroupVersionResource]map[string]bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	asked := map[schema.GroupVersionResource]map[string]bool{}
	for r := range m.routes {
		resource := schema.GroupVersionResource{Group: r.group, Version: r.version, Resource: r.resource}
		if asked[resource] == nil {
			asked[resource] = map[string]bool{}
		}
		asked[resource][r.subresource] = true
	}
	return asked
}

// collected doesn't call collect until a scrape, where prometheus.CollectorFunc alone would when it is registered.
func collected(collect prometheus.CollectorFunc) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(undescribed{collect})
	return registry
}

type undescribed struct{ prometheus.CollectorFunc }

func (undescribed) Describe(chan<- *prometheus.Desc) {}
