package etcdapi

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/store"
)

// Metrics are one member's, under etcd's names, so that dashboards and alerts carry over.
type Metrics struct {
	registry *prometheus.Registry

	syncs, applies              prometheus.Histogram
	roundTrips                  *prometheus.HistogramVec
	sendFailures                *prometheus.CounterVec
	ranges, puts, deletes, txns prometheus.Counter
	events, failedProposals     prometheus.Counter
	sentBytes, receivedBytes    prometheus.Counter
	healthy, unhealthy          prometheus.Counter

	started, handled *prometheus.CounterVec
	handling         *prometheus.HistogramVec // Nil unless extensive.
	methods          map[string]func() *methodMetrics
}

// failureCodes are the server's faults, by the measure of etcd's alerts.
var failureCodes = []codes.Code{
	codes.Unknown, codes.FailedPrecondition, codes.ResourceExhausted, codes.Internal, codes.Unavailable, codes.DataLoss, codes.DeadlineExceeded,
}

// methodMetrics spare a call the look-up of its labels.
type methodMetrics struct {
	started, succeeded prometheus.Counter
	handled            *prometheus.CounterVec
	handling           prometheus.Observer
	failedProposals    prometheus.Counter // Nil unless the method writes keys.
}

// NewMetrics returns metrics for a member that is yet to start. Extensive adds a histogram for each method.
func NewMetrics(extensive bool) *Metrics {
	registry := prometheus.NewRegistry()
	factory := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	labels := []string{"grpc_type", "grpc_service", "grpc_method"}
	m := &Metrics{
		registry: registry,
		syncs: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "etcd_disk_wal_fsync_duration_seconds", Help: "Time to write and sync the log.", Buckets: prometheus.ExponentialBuckets(0.001, 2, 14),
		}),
		applies: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "etcd_disk_backend_commit_duration_seconds", Help: "Time to apply a batch of entries to the state.", Buckets: prometheus.ExponentialBuckets(0.001, 2, 14),
		}),
		roundTrips: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "etcd_network_peer_round_trip_time_seconds", Help: "Time until a follower answers a heartbeat.", Buckets: prometheus.ExponentialBuckets(0.0001, 2, 16),
		}, []string{"To"}),
		sendFailures:    factory.NewCounterVec(prometheus.CounterOpts{Name: "etcd_network_peer_sent_failures_total", Help: "Times that a member couldn't be reached."}, []string{"To"}),
		ranges:          counter("etcd_mvcc_range_total", "Ranges that clients asked this member for."),
		puts:            counter("etcd_mvcc_put_total", "Keys that clients put through this member."),
		deletes:         counter("etcd_mvcc_delete_total", "Keys that clients deleted through this member."),
		txns:            counter("etcd_mvcc_txn_total", "Transactions that clients ran through this member."),
		events:          counter("etcd_debugging_mvcc_events_total", "Events sent to watchers."),
		failedProposals: counter("etcd_server_proposals_failed_total", "Writes that timed out or found no leader."),
		sentBytes:       counter("etcd_network_client_grpc_sent_bytes_total", "Bytes sent to gRPC clients."),
		receivedBytes:   counter("etcd_network_client_grpc_received_bytes_total", "Bytes received from gRPC clients."),
		healthy:         counter("etcd_server_health_success", "Checks of /health that passed."),
		unhealthy:       counter("etcd_server_health_failures", "Checks of /health that failed."),
		started:         factory.NewCounterVec(prometheus.CounterOpts{Name: "grpc_server_started_total", Help: "Calls begun."}, labels),
		handled:         factory.NewCounterVec(prometheus.CounterOpts{Name: "grpc_server_handled_total", Help: "Calls ended."}, append(labels, "grpc_code")),
		methods:         map[string]func() *methodMetrics{},
	}
	if extensive {
		m.handling = factory.NewHistogramVec(prometheus.HistogramOpts{Name: "grpc_server_handling_seconds", Help: "Time that calls took."}, labels)
	}
	return m
}

// Synced implements replica.Observer.
func (m *Metrics) Synced(took time.Duration) { m.syncs.Observe(took.Seconds()) }

// Applied implements replica.Observer.
func (m *Metrics) Applied(took time.Duration) { m.applies.Observe(took.Seconds()) }

// RoundTrip implements replica.Observer.
func (m *Metrics) RoundTrip(member uint64, took time.Duration) {
	to := strconv.FormatUint(member, 16)
	m.roundTrips.WithLabelValues(to).Observe(took.Seconds())
	m.sendFailures.WithLabelValues(to) // A rate needs to see the zero before the first failure.
}

// SendFailed implements replica.Observer.
func (m *Metrics) SendFailed(member uint64) {
	m.sendFailures.WithLabelValues(strconv.FormatUint(member, 16)).Inc()
}

func (m *Metrics) addService(desc *grpc.ServiceDesc) {
	for _, method := range desc.Methods {
		m.addMethod("unary", desc.ServiceName, method.MethodName)
	}
	for _, method := range desc.Streams {
		if method.ClientStreams {
			m.addMethod("bidi_stream", desc.ServiceName, method.StreamName)
		} else {
			m.addMethod("server_stream", desc.ServiceName, method.StreamName)
		}
	}
}

// addMethod makes no series until the method is called.
func (m *Metrics) addMethod(kind, service, method string) {
	name := "/" + service + "/" + method
	m.methods[name] = sync.OnceValue(func() *methodMetrics {
		labels := prometheus.Labels{"grpc_type": kind, "grpc_service": service, "grpc_method": method}
		own := &methodMetrics{started: m.started.With(labels), handled: m.handled.MustCurryWith(labels)}
		own.succeeded = own.handled.WithLabelValues(codes.OK.String())
		for _, code := range failureCodes {
			own.handled.WithLabelValues(code.String()) // A rate needs to see the zero before the first failure.
		}
		if m.handling != nil {
			own.handling = m.handling.With(labels)
		}
		if name == pb.KV_Put_FullMethodName || name == pb.KV_DeleteRange_FullMethodName || name == pb.KV_Txn_FullMethodName {
			own.failedProposals = m.failedProposals
		}
		return own
	})
}

type timedCall struct {
	*methodMetrics
	began time.Time
}

func (m *Metrics) begin(method string) timedCall {
	call := timedCall{m.methods[method](), time.Now()}
	call.started.Inc()
	return call
}

func (c timedCall) end(err error) time.Duration {
	code := status.Code(err)
	if code == codes.OK {
		c.succeeded.Inc()
	} else {
		c.handled.WithLabelValues(code.String()).Inc()
	}
	if c.failedProposals != nil && (code == codes.Unavailable || code == codes.DeadlineExceeded) {
		c.failedProposals.Inc()
	}
	took := time.Since(c.began)
	if c.handling != nil {
		c.handling.Observe(took.Seconds())
	}
	return took
}

func (m *Metrics) countTxn(resp *pb.TxnResponse) {
	if resp == nil {
		return
	}
	m.txns.Inc()
	for _, op := range resp.Responses {
		switch op := op.Response.(type) {
		case *pb.ResponseOp_ResponseRange:
			m.ranges.Inc()
		case *pb.ResponseOp_ResponsePut:
			m.puts.Inc()
		case *pb.ResponseOp_ResponseDeleteRange:
			m.deletes.Add(float64(op.ResponseDeleteRange.Deleted))
		case *pb.ResponseOp_ResponseTxn:
			m.countTxn(op.ResponseTxn)
		}
	}
}

// Of adds the member's status once it has started, and returns all its metrics.
func (m *Metrics) Of(member *store.Member) prometheus.Gatherer {
	m.registry.MustRegister(statusCollector{member})
	return m.registry
}

// statusCollector reads the member's status once for each scrape.
type statusCollector struct{ member *store.Member }

func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	s := c.member.Status()
	size := float64(max(s.Size, minReportedSize))
	truth := map[bool]float64{true: 1}
	for _, m := range []struct {
		name, help string
		value      float64
	}{
		{"etcd_server_has_leader", "1 if a leader is known.", truth[s.Leader != 0]},
		{"etcd_server_is_leader", "1 if this member leads.", truth[s.Leader == c.member.ID()]},
		{"etcd_server_is_learner", "1 if this member has no vote.", truth[s.Learner]},
		{"etcd_server_leader_changes_seen_total", "Leaders seen.", float64(s.LeaderChanges)},
		{"etcd_server_proposals_committed_total", "Index of the last committed entry.", float64(s.CommitIndex)},
		{"etcd_server_proposals_applied_total", "Index of the last applied entry.", float64(s.AppliedIndex)},
		{"etcd_server_proposals_pending", "Writes that wait to be applied.", float64(s.PendingProposals)},
		{"etcd_server_quota_backend_bytes", "Quota of logical bytes.", float64(s.Quota)},
		{"etcd_mvcc_db_total_size_in_bytes", "Logical bytes, which the quota counts.", size},
		{"etcd_mvcc_db_total_size_in_use_in_bytes", "Logical bytes, which the quota counts.", size},
		{"etcd_debugging_mvcc_keys_total", "Live keys.", float64(s.Keys)},
		{"etcd_debugging_mvcc_current_revision", "Current revision.", float64(s.Revision)},
		{"etcd_debugging_mvcc_compact_revision", "Revision of the last compaction.", float64(s.CompactedRevision)},
		{"etcd_debugging_mvcc_watcher_total", "Watches.", float64(s.Watchers)},
		{"etcd_debugging_mvcc_slow_watcher_total", "Watches that are reading history.", float64(s.SlowWatchers)},
		{"keelson_store_disk_bytes", "Bytes of the state on disk.", float64(s.DiskSize)},
		{"keelson_store_last_sync_seconds", "Time that the last sync of the log took.", s.LastSync.Seconds()},
		{"keelson_store_pending_sync_seconds", "Time for which the log has now been waiting for the disk.", s.PendingSync.Seconds()},
	} {
		kind := prometheus.GaugeValue
		if m.name == "etcd_server_leader_changes_seen_total" { // The other totals are gauges in etcd.
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(m.name, m.help, nil, nil), kind, m.value)
	}
	for _, m := range []struct{ name, help, label, value string }{
		{"etcd_server_id", "This member's ID.", "server_id", fmt.Sprintf("%x", c.member.ID())},
		{"etcd_server_version", "Release of etcd whose API is served.", "server_version", Version},
		{"etcd_cluster_version", "Release of etcd whose API the cluster serves.", "cluster_version", strings.TrimSuffix(clusterVersion, ".0")},
	} {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(m.name, m.help, nil, prometheus.Labels{m.label: m.value}), prometheus.GaugeValue, 1)
	}
}
