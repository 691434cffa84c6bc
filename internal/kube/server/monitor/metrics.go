package monitor

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// maxRoutes bounds the series of a server on which CRDs come and go. Further routes keep only their verb.
const maxRoutes = 10_000

// latencyBuckets has the bounds that Kubernetes' objectives use (1, 5 and 30 s), and few others: each is a line for every route.
var latencyBuckets = []float64{0.005, 0.025, 0.1, 0.4, 1, 5, 30}

// A route's histograms are 4 KB of text, and controllers list and empty every resource once. So past timedSweeps such routes,
// one is timed under its verb and scope alone, until it has had busyAfter requests or one of notableDuration.
const (
	timedSweeps     = 50
	busyAfter       = 20
	notableDuration = time.Second
)

const hour, day = 3600, 24 * 3600

var expiryBuckets = []float64{0, hour / 2, hour, 2 * hour, 6 * hour, 12 * hour, day, 2 * day, 4 * day, 7 * day, 30 * day, 90 * day, 180 * day, 360 * day}

type requestMetrics struct {
	registry     *prometheus.Registry
	total        *prometheus.CounterVec
	terminations *prometheus.CounterVec
	duration     *prometheus.HistogramVec
	sliDuration  *prometheus.HistogramVec
	sizes        *prometheus.HistogramVec
	streams      *prometheus.GaugeVec
	inflight     *prometheus.GaugeVec
	certificates prometheus.Histogram

	sweeps atomic.Int32 // that have histograms

	mu     sync.RWMutex
	routes map[route]*series
}

func newRequestMetrics() *requestMetrics {
	registry := prometheus.NewRegistry()
	with, labels := promauto.With(registry), slices.Clip(routeLabels)
	m := &requestMetrics{
		registry: registry, routes: map[route]*series{},
		total: with.NewCounterVec(prometheus.CounterOpts{
			Name: "apiserver_request_total", Help: "Requests that were answered."}, append(labels, "dry_run", "code")),
		terminations: with.NewCounterVec(prometheus.CounterOpts{
			Name: "apiserver_request_terminations_total", Help: "Requests that the server gave up on, for load or for time."}, append(labels, "code")),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{Buckets: latencyBuckets,
			Name: "apiserver_request_duration_seconds", Help: "Time to answer a request."}, append(labels, "dry_run")),
		sliDuration: with.NewHistogramVec(prometheus.HistogramOpts{Buckets: latencyBuckets,
			Name: "apiserver_request_sli_duration_seconds", Help: "Time to answer a request, less webhooks and queueing."}, labels),
		sizes: with.NewHistogramVec(prometheus.HistogramOpts{Buckets: []float64{1e4, 1e6, 1e8},
			Name: "apiserver_response_sizes", Help: "Bytes in the answer to a read."}, labels),
		streams: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "apiserver_longrunning_requests", Help: "Watches and other streams that are open."}, labels),
		inflight: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "apiserver_current_inflight_requests", Help: "Requests under way, other than streams."}, []string{"request_kind"}),
		certificates: with.NewHistogram(prometheus.HistogramOpts{Buckets: expiryBuckets,
			Name: "apiserver_client_certificate_expiration_seconds", Help: "Time left on the certificates that requests came with."}),
	}
	// A rule's rate needs a series before the first termination, and so does a graph before the first write.
	m.terminations.WithLabelValues(route{}.labels(strconv.Itoa(http.StatusTooManyRequests))...)
	m.inflight.WithLabelValues("mutating")
	return m
}

// observeCertificate leaves out the certificates that were refused, which anyone can present.
func (m *requestMetrics) observeCertificate(connection *tls.ConnectionState, code int) {
	if connection != nil && len(connection.PeerCertificates) > 0 && code != http.StatusUnauthorized {
		m.certificates.Observe(time.Until(connection.PeerCertificates[0].NotAfter).Seconds())
	}
}

// series are one route's metrics, looked up once rather than by their labels for each request.
type series struct {
	route
	all                   *requestMetrics
	inflight              prometheus.Gauge
	totals                sync.Map // code → prometheus.Counter
	duration, sliDuration func() prometheus.Observer
	size                  func() prometheus.Observer
	timed                 atomic.Bool
	untimed               atomic.Int32 // requests before that
}

func (m *requestMetrics) seriesOf(r route) *series {
	m.mu.RLock()
	s := m.routes[r]
	m.mu.RUnlock()
	if s != nil {
		return s
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.routes) >= maxRoutes {
		r = route{verb: r.verb}
	}
	if m.routes[r] == nil {
		m.routes[r] = &series{
			route: r, all: m, inflight: m.inflight.WithLabelValues(r.kind()),
			duration:    sync.OnceValue(func() prometheus.Observer { return m.duration.WithLabelValues(r.labels(r.dryRun)...) }),
			size:        sync.OnceValue(func() prometheus.Observer { return m.sizes.WithLabelValues(r.labels()...) }),
			sliDuration: sync.OnceValue(func() prometheus.Observer { return m.sliDuration.WithLabelValues(r.labels()...) }),
		}
	}
	return m.routes[r]
}

func (s *series) count(code int) {
	counter, found := s.totals.Load(code)
	if !found {
		counter = s.all.total.WithLabelValues(s.labels(s.dryRun, strconv.Itoa(code))...)
		s.totals.Store(code, counter)
	}
	counter.(prometheus.Counter).Inc()
}

func (s *series) observe(code, bytes int, took, waited time.Duration) {
	s.count(code)
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		return // Or anyone could make the server keep histograms for every route.
	}
	timer := s.timer(took)
	timer.duration().Observe(took.Seconds())
	if s.reads() {
		timer.size().Observe(float64(bytes))
	}
	if s.dryRun == "" {
		timer.sliDuration().Observe((took - waited).Seconds())
	}
	// An eviction's 429 is its answer, not a sign of load.
	if code == http.StatusGatewayTimeout || code == http.StatusTooManyRequests && s.subresource != "eviction" {
		s.all.terminations.WithLabelValues(s.labels(strconv.Itoa(code))...).Inc()
	}
}

// timer returns the series whose histograms get a request.
func (s *series) timer(took time.Duration) *series {
	if !s.sweeps() || s.timed.Load() {
		return s
	}
	if s.all.sweeps.Load() >= timedSweeps && took < notableDuration && s.untimed.Add(1) < busyAfter {
		return s.all.seriesOf(route{verb: s.verb, scope: s.scope, component: s.component, dryRun: s.dryRun})
	}
	if s.timed.CompareAndSwap(false, true) {
		s.all.sweeps.Add(1)
	}
	return s
}

// stream counts a stream as open until end is called.
func (s *series) stream(answer *recorder) (end func()) {
	open := s.all.streams.WithLabelValues(s.labels()...)
	open.Inc()
	return func() {
		open.Dec()
		s.count(cmp.Or(answer.code, http.StatusOK))
	}
}
