package storage

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The series of one operation on one resource are 1.5 KB of text. So once quietSeries of them exist, another
// shares those without a resource until it has had busyAfter calls. Past maxSeries, CRDs come and go, and all new ones share.
const (
	quietSeries = 50
	busyAfter   = 20
	maxSeries   = 1000
)

type operation int

const (
	opGet operation = iota
	opList
	opCreate
	opUpdate
	opDelete
)

var operationNames = [...]string{opGet: "get", opList: "list", opCreate: "create", opUpdate: "update", opDelete: "delete"}

// series are those of one operation, under kube-apiserver's names.
type series struct {
	duration      prometheus.Observer
	total, failed prometheus.Counter
}

type callMetrics struct {
	registry      *prometheus.Registry
	duration      *prometheus.HistogramVec
	total, failed *prometheus.CounterVec
	// shared have no resource.
	shared [len(operationNames)]*series
	made   atomic.Int32 // that have one
}

var calls = sync.OnceValue(func() *callMetrics {
	registry := prometheus.NewRegistry()
	with, labels := promauto.With(registry), []string{"operation", "group", "resource"}
	m := &callMetrics{
		registry: registry,
		duration: with.NewHistogramVec(prometheus.HistogramOpts{Buckets: []float64{0.005, 0.025, 0.1, 0.4, 1, 5, 30},
			Name: "etcd_request_duration_seconds", Help: "Time that calls to the store took."}, labels),
		total:  with.NewCounterVec(prometheus.CounterOpts{Name: "etcd_requests_total", Help: "Calls to the store."}, labels),
		failed: with.NewCounterVec(prometheus.CounterOpts{Name: "etcd_request_errors_total", Help: "Calls to the store that failed."}, labels),
	}
	for op := range m.shared {
		m.shared[op] = m.seriesOf(operation(op), schema.GroupResource{})
	}
	return m
})

func (m *callMetrics) seriesOf(op operation, resource schema.GroupResource) *series {
	labels := []string{operationNames[op], resource.Group, resource.Resource}
	return &series{m.duration.WithLabelValues(labels...), m.total.WithLabelValues(labels...), m.failed.WithLabelValues(labels...)}
}

// Metrics are those of the process's reads and writes of objects.
func Metrics() prometheus.Gatherer { return calls().registry }

func (s *series) observe(began time.Time, err error) {
	s.duration.Observe(time.Since(began).Seconds())
	if s.total.Inc(); err != nil {
		s.failed.Inc()
	}
}

// resourceSeries are those of one resource, as far as it has any of its own.
type resourceSeries struct {
	resource schema.GroupResource
	own      [len(operationNames)]atomic.Pointer[series]
	before   [len(operationNames)]atomic.Int32 // calls
}

func (r *resourceSeries) of(op operation) *series {
	if own := r.own[op].Load(); own != nil {
		return own
	}
	m := calls()
	// Each resource is listed once to fill the cache, which is no reason for series.
	scarce := op == opList || m.made.Load() >= quietSeries
	if m.made.Load() >= maxSeries || scarce && r.before[op].Add(1) < busyAfter {
		return m.shared[op]
	}
	if r.own[op].CompareAndSwap(nil, m.seriesOf(op, r.resource)) {
		m.made.Add(1)
	}
	return r.own[op].Load()
}

// Timed returns a backend whose reads and writes count in Metrics.
func Timed(backend Backend) Backend {
	return &timedBackend{Backend: backend, folders: map[string]*resourceSeries{}}
}

type timedBackend struct {
	Backend

	mu      sync.RWMutex
	folders map[string]*resourceSeries // by Folder.Path
}

// label has the calls for a folder's keys counted under its resource.
func (b *timedBackend) label(f *Folder) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.folders[f.Path] == nil && len(b.folders) < 10*maxSeries {
		b.folders[f.Path] = &resourceSeries{resource: f.Resource.Stored().GVR().GroupResource()}
	}
}

func (b *timedBackend) seriesOf(op operation, key []byte) *series {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for i, c := range key {
		if c == '/' {
			if folder := b.folders[string(key[:i+1])]; folder != nil {
				return folder.of(op)
			}
		}
	}
	return calls().shared[op]
}

func (b *timedBackend) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	op, began := opList, time.Now()
	if len(request.RangeEnd) == 0 {
		op = opGet
	}
	answer, err := b.Backend.Range(ctx, request)
	b.seriesOf(op, request.Key).observe(began, err)
	return answer, err
}

func (b *timedBackend) Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	op, began := opUpdate, time.Now()
	var key []byte
	if len(request.Compare) > 0 {
		if key = request.Compare[0].Key; request.Compare[0].Target == pb.Compare_MOD && request.Compare[0].GetModRevision() == 0 {
			op = opCreate
		}
	}
	if len(request.Success) > 0 && request.Success[0].GetRequestDeleteRange() != nil {
		op = opDelete
	}
	answer, err := b.Backend.Txn(ctx, request)
	b.seriesOf(op, key).observe(began, err)
	return answer, err
}
