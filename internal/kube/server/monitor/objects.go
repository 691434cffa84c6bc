package monitor

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kube-apiserver 1.34 gives the count under its former name too, and most dashboards use that.
var (
	resourceObjects = prometheus.NewDesc("apiserver_resource_objects", "Stored objects of a resource.", []string{"group", "resource"}, nil)
	storageObjects  = prometheus.NewDesc("apiserver_storage_objects", "Stored objects of a resource.", []string{"resource"}, nil)
)

// Objects reports the number of objects of each resource, as count gives it at each scrape.
func Objects(count func() map[schema.GroupResource]int) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		for resource, n := range count() {
			metrics <- prometheus.MustNewConstMetric(resourceObjects, prometheus.GaugeValue, float64(n), resource.Group, resource.Resource)
			metrics <- prometheus.MustNewConstMetric(storageObjects, prometheus.GaugeValue, float64(n), resource.String())
		}
	}))
	return registry
}
