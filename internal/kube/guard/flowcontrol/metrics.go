package flowcontrol

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const metricPrefix = "apiserver_flowcontrol_"

var waitBuckets = []float64{0, 0.005, 0.02, 0.1, 0.5, 1, 5, 15}

// metrics have kube-apiserver's names. A schema has series once a request has matched it.
type metrics struct {
	registry                 *prometheus.Registry
	dispatched, rejected     *prometheus.CounterVec
	waiting, requests, seats *prometheus.GaugeVec
	waits                    *prometheus.HistogramVec
}

// Metrics returns the figures of the schemas and levels.
func (g *Gate) Metrics() prometheus.Gatherer { return g.metrics.registry }

func newMetrics(levels func() map[string]*level) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(capacities{
		levels:  levels,
		nominal: prometheus.NewDesc(metricPrefix+"nominal_limit_seats", "A level's own seats.", []string{"priority_level"}, nil),
		current: prometheus.NewDesc(metricPrefix+"current_limit_seats", "A level's own and borrowed seats.", []string{"priority_level"}, nil),
	})
	with := promauto.With(prometheus.WrapRegistererWithPrefix(metricPrefix, registry))
	labels := func(more ...string) []string { return append([]string{"flow_schema", "priority_level"}, more...) }
	return &metrics{
		registry:   registry,
		dispatched: with.NewCounterVec(prometheus.CounterOpts{Name: "dispatched_requests_total", Help: "Requests that got a seat."}, labels()),
		rejected:   with.NewCounterVec(prometheus.CounterOpts{Name: "rejected_requests_total", Help: "Requests that got none."}, labels("reason")),
		waiting:    with.NewGaugeVec(prometheus.GaugeOpts{Name: "current_inqueue_requests", Help: "Requests that wait for a seat."}, labels()),
		requests:   with.NewGaugeVec(prometheus.GaugeOpts{Name: "current_executing_requests", Help: "Requests that have a seat."}, labels()),
		seats:      with.NewGaugeVec(prometheus.GaugeOpts{Name: "current_executing_seats", Help: "Seats that are taken."}, labels()),
		waits: with.NewHistogramVec(prometheus.HistogramOpts{Buckets: waitBuckets,
			Name: "request_wait_duration_seconds", Help: "Time that requests waited for a seat."}, labels("execute")),
	}
}

// A meter is one schema's series, looked up once rather than for each request.
type meter struct {
	all                      *metrics
	schema, level            string
	dispatched               prometheus.Counter
	waiting, requests, seats prometheus.Gauge
	waits                    prometheus.Observer
}

func (m *metrics) meterOf(schema, level string) *meter {
	return &meter{
		all: m, schema: schema, level: level,
		dispatched: m.dispatched.WithLabelValues(schema, level),
		waiting:    m.waiting.WithLabelValues(schema, level),
		requests:   m.requests.WithLabelValues(schema, level),
		seats:      m.seats.WithLabelValues(schema, level),
		waits:      m.waits.WithLabelValues(schema, level, "true"),
	}
}

func (m *meter) dispatch(waited time.Duration) {
	m.dispatched.Inc()
	m.waits.Observe(waited.Seconds())
	m.requests.Inc()
	m.seats.Inc()
}

func (m *meter) finish(seats int) {
	m.requests.Dec()
	m.seats.Sub(float64(seats))
}

func (m *meter) refuse(why refusal, waited time.Duration) {
	m.all.rejected.WithLabelValues(m.schema, m.level, string(why)).Inc()
	m.all.waits.WithLabelValues(m.schema, m.level, "false").Observe(waited.Seconds())
}

// capacities reads the levels' seats when it is scraped.
type capacities struct {
	levels           func() map[string]*level
	nominal, current *prometheus.Desc
}

func (c capacities) Describe(to chan<- *prometheus.Desc) {
	to <- c.nominal
	to <- c.current
}

func (c capacities) Collect(to chan<- prometheus.Metric) {
	for name, l := range c.levels() {
		own, borrowed := l.capacity()
		to <- prometheus.MustNewConstMetric(c.nominal, prometheus.GaugeValue, float64(own), name)
		to <- prometheus.MustNewConstMetric(c.current, prometheus.GaugeValue, float64(own+borrowed), name)
	}
}
