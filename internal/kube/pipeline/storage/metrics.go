package storage

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// An operation holds the series of one sort of call, under kube-apiserver's names. They aren't split by resource, which would make thousands.
type operation struct {
	duration      prometheus.Observer
	total, failed prometheus.Counter
}

type callMetrics struct {
	registry                          *prometheus.Registry
	get, list, create, update, delete operation
}

var calls = sync.OnceValue(func() *callMetrics {
	registry := prometheus.NewRegistry()
	with, labels := promauto.With(registry), []string{"operation", "group", "resource"}
	duration := with.NewHistogramVec(prometheus.HistogramOpts{Buckets: []float64{0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 1, 2, 5, 15, 60},
		Name: "etcd_request_duration_seconds", Help: "Time that calls to the store took."}, labels)
	total := with.NewCounterVec(prometheus.CounterOpts{Name: "etcd_requests_total", Help: "Calls to the store."}, labels)
	failed := with.NewCounterVec(prometheus.CounterOpts{Name: "etcd_request_errors_total", Help: "Calls to the store that failed."}, labels)
	named := func(name string) operation {
		return operation{duration.WithLabelValues(name, "", ""), total.WithLabelValues(name, "", ""), failed.WithLabelValues(name, "", "")}
	}
	return &callMetrics{registry, named("get"), named("list"), named("create"), named("update"), named("delete")}
})

// Metrics are those of the process's reads and writes of objects.
func Metrics() prometheus.Gatherer { return calls().registry }

func (o *operation) observe(began time.Time, err error) {
	o.duration.Observe(time.Since(began).Seconds())
	if o.total.Inc(); err != nil {
		o.failed.Inc()
	}
}

// Timed returns a backend whose reads and writes count in Metrics.
func Timed(backend Backend) Backend { return timedBackend{backend} }

type timedBackend struct{ Backend }

func (b timedBackend) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	o, began := &calls().list, time.Now()
	if len(request.RangeEnd) == 0 {
		o = &calls().get
	}
	answer, err := b.Backend.Range(ctx, request)
	o.observe(began, err)
	return answer, err
}

func (b timedBackend) Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	o, began := &calls().update, time.Now()
	switch {
	case len(request.Success) > 0 && request.Success[0].GetRequestDeleteRange() != nil:
		o = &calls().delete
	case len(request.Compare) > 0 && request.Compare[0].Target == pb.Compare_MOD && request.Compare[0].GetModRevision() == 0:
		o = &calls().create
	}
	answer, err := b.Backend.Txn(ctx, request)
	o.observe(began, err)
	return answer, err
}
