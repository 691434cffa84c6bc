package aggregation

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
)

// availabilityMetrics follow the stored conditions, under kube-apiserver's names.
type availabilityMetrics struct {
	registry *prometheus.Registry
	down     *prometheus.GaugeVec
	outages  *prometheus.CounterVec
}

func newAvailabilityMetrics() availabilityMetrics {
	registry := prometheus.NewRegistry()
	return availabilityMetrics{
		registry: registry,
		down: promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{
			Name: "aggregator_unavailable_apiservice", Help: "1 if an APIService is marked as unavailable."}, []string{"name"}),
		outages: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "aggregator_unavailable_apiservice_total", Help: "Times that an available APIService became unavailable."}, []string{"name", "reason"}),
	}
}

// Metrics tells which APIServices are unavailable, and how often they were.
func (a *Aggregator) Metrics() prometheus.Gatherer { return a.metrics.registry }

// see takes a change to an APIService. Before is nil for a new one.
func (m availabilityMetrics) see(before, now *apiService, deleted bool) {
	if deleted {
		m.down.DeleteLabelValues(now.Name)
		m.outages.DeletePartialMatch(prometheus.Labels{"name": now.Name})
		return
	}
	m.outages.WithLabelValues(now.Name, failedDiscovery) // An increase needs to see the zero before the first outage.
	condition := helper.GetAPIServiceConditionByType(now, registrationv1.Available)
	if condition == nil || condition.Status == registrationv1.ConditionTrue {
		m.down.WithLabelValues(now.Name).Set(0)
		return
	}
	m.down.WithLabelValues(now.Name).Set(1)
	if before != nil && helper.IsAPIServiceConditionTrue(before, registrationv1.Available) {
		m.outages.WithLabelValues(now.Name, condition.Reason).Inc()
	}
}
