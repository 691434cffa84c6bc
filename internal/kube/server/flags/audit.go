package flags

import (
	"context"
	"time"

	"k8s.io/apiserver/plugin/pkg/audit/buffered"

	"github.com/keelson/keelson/internal/kube/guard/auditlog"
	"github.com/keelson/keelson/internal/kube/server"
)

func audit(t *topic) configure {
	var a auditlog.Config
	t.StringVar(&a.PolicyFile, "audit-policy-file", "", "`file` with the Policy that says what is recorded")
	t.StringVar(&a.File.Path, "audit-log-path", "", "`file` to record in, or - for standard output")
	t.choice(&a.File.Format, "audit-log-format", "format of its lines", "json", "legacy")
	t.IntVar(&a.File.MaxMegabytes, "audit-log-maxsize", 0, "`megabytes` at which it is rotated; 0 is 100")
	t.IntVar(&a.File.MaxDays, "audit-log-maxage", 0, "`days` to keep rotated files; 0 is for ever")
	t.IntVar(&a.File.MaxBackups, "audit-log-maxbackup", 0, "rotated files to keep; 0 is all")
	t.BoolVar(&a.File.Compress, "audit-log-compress", false, "compress rotated files")
	t.auditDelivery("audit-log-", &a.File.Delivery, buffered.BatchConfig{MaxBatchSize: 1}, auditlog.Blocking, auditlog.Batch)

	t.StringVar(&a.Webhook.Path, "audit-webhook-config-file", "", "kubeconfig `file` of a service to send events to")
	t.DurationVar(&a.Webhook.InitialBackoff, "audit-webhook-initial-backoff", 10*time.Second, "wait before a failed call is first repeated")
	t.auditDelivery("audit-webhook-", &a.Webhook.Delivery, buffered.BatchConfig{
		MaxBatchSize: 400, MaxBatchWait: 30 * time.Second, ThrottleEnable: true, ThrottleQPS: 10, ThrottleBurst: 15,
	}, auditlog.Batch, auditlog.Blocking)

	return func(_ context.Context, cfg *server.Config) error {
		if hasDestination := a.File.Path != "" || a.Webhook.Path != ""; hasDestination != (a.PolicyFile != "") {
			cfg.Logger.Warn("nothing is audited: that takes --audit-policy-file, and --audit-log-path or --audit-webhook-config-file")
		}
		if a.PolicyFile == "" {
			return nil
		}
		a.Logger, a.Webhook.Dial = cfg.Logger, cfg.Egress.ControlPlane
		log, err := auditlog.Open(a)
		if err != nil {
			return err
		}
		t.onStop(log.Close)
		if log.Sink != nil {
			cfg.AuditPolicy, cfg.AuditSink = log.Policy, log.Sink
		}
		return nil
	}
}

func (t *topic) auditDelivery(prefix string, d *auditlog.Delivery, usual buffered.BatchConfig, usualMode, otherMode string) {
	t.choice(&d.Mode, prefix+"mode", "whether a request waits for its events, and if strictly fails with them", usualMode, otherMode, auditlog.BlockingStrict)
	t.choice(new(string), prefix+"version", "version of the events", "audit.k8s.io/v1")
	t.IntVar(&d.Batches.BufferSize, prefix+"batch-buffer-size", 10000, "events that may wait for a batch; more are dropped")
	t.IntVar(&d.Batches.MaxBatchSize, prefix+"batch-max-size", usual.MaxBatchSize, "events in a batch")
	t.DurationVar(&d.Batches.MaxBatchWait, prefix+"batch-max-wait", usual.MaxBatchWait, "wait for a batch to fill")
	t.BoolVar(&d.Batches.ThrottleEnable, prefix+"batch-throttle-enable", usual.ThrottleEnable, "limit the rate of batches")
	t.Float32Var(&d.Batches.ThrottleQPS, prefix+"batch-throttle-qps", usual.ThrottleQPS, "batches in a second")
	t.IntVar(&d.Batches.ThrottleBurst, prefix+"batch-throttle-burst", usual.ThrottleBurst, "batches at once after a pause")
	t.BoolVar(&d.Truncate, prefix+"truncate-enabled", false, "limit the sizes of events and batches")
	t.Int64Var(&d.Sizes.MaxEventSize, prefix+"truncate-max-event-size", 100<<10, "`bytes` past which an event loses its bodies, or else is dropped")
	t.Int64Var(&d.Sizes.MaxBatchSize, prefix+"truncate-max-batch-size", 10<<20, "`bytes` past which a batch is split")
}
