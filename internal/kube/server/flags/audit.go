package flags

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/plugin/pkg/audit/buffered"

	"github.com/keelson/keelson/internal/kube/guard/auditlog"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
)

func audit(t *topic) configure {
	var a auditlog.Config
	t.StringVar(&a.PolicyFile, "audit-policy-file", "", "`file` with the Policy that says what is recorded")
	t.StringVar(&a.File.Path, "audit-log-path", "", "`file` to record in, or - for standard output")
	t.choice(&a.File.Format, "audit-log-format", "format of its lines", "json", "legacy")
	t.IntVar(&a.File.MaxMegabytes, "audit-log-maxsize", 0, "`megabytes` at which it is rotated, by default 100; 0 is 100 up to level 1.35, and never from 1.36")
	t.IntVar(&a.File.MaxDays, "audit-log-maxage", 0, "`days` to keep rotated files; 0 is for ever, which is the default up to level 1.35; from 1.36 it is 366")
	t.IntVar(&a.File.MaxBackups, "audit-log-maxbackup", 0, "rotated files to keep; 0 is all, which is the default up to level 1.35; from 1.36 it is 100")
	t.BoolVar(&a.File.Compress, "audit-log-compress", false, "compress rotated files")
	t.auditDelivery("audit-log-", "audit-log-path", &a.File.Delivery, buffered.BatchConfig{MaxBatchSize: 1}, auditlog.Blocking, auditlog.Batch)
	for name, limit := range map[string]*int{"audit-log-maxsize": &a.File.MaxMegabytes, "audit-log-maxage": &a.File.MaxDays, "audit-log-maxbackup": &a.File.MaxBackups} {
		t.check(name, notNegative(limit))
	}
	t.needs("a file as --audit-log-path", func() bool { return a.File.Path != "-" }, append(t.named("audit-log-max"), "audit-log-compress")...)

	t.StringVar(&a.Webhook.Path, "audit-webhook-config-file", "", "kubeconfig `file` of a service to send events to")
	t.DurationVar(&a.Webhook.InitialBackoff, "audit-webhook-initial-backoff", 10*time.Second, "wait before a failed call is first repeated")
	t.DurationVar(&a.Webhook.InitialBackoff, "audit-webhook-batch-initial-backoff", 10*time.Second, "the former name of --audit-webhook-initial-backoff")
	t.auditDelivery("audit-webhook-", "audit-webhook-config-file", &a.Webhook.Delivery, buffered.BatchConfig{
		MaxBatchSize: 400, MaxBatchWait: 30 * time.Second, ThrottleEnable: true, ThrottleQPS: 10, ThrottleBurst: 15,
	}, auditlog.Batch, auditlog.Blocking)
	hasDestination := func() bool { return a.File.Path != "" || a.Webhook.Path != "" }
	t.needs("--audit-log-path or --audit-webhook-config-file", hasDestination, "audit-policy-file")
	t.needs("--audit-policy-file", func() bool { return a.PolicyFile != "" }, "audit-log-path", "audit-webhook-config-file")

	return func(_ context.Context, cfg *server.Config) error {
		if hasDestination() != (a.PolicyFile != "") {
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
		t.settle = func(l level.Level) error {
			if l >= 36 { // The limits got defaults, and a size of 0 its plain meaning.
				for name, usual := range map[string]string{"audit-log-maxsize": "100", "audit-log-maxage": "366", "audit-log-maxbackup": "100"} {
					if !t.Changed(name) {
						_ = t.Lookup(name).Value.Set(usual) // It is a number.
					}
				}
				log.SetRotation(cmp.Or(a.File.MaxMegabytes, math.MaxInt32), a.File.MaxDays, a.File.MaxBackups)
			}
			return nil
		}
		if log.Sink != nil {
			cfg.AuditPolicy, cfg.AuditSink = log.Policy, log.Sink
		}
		return nil
	}
}

func (t *topic) auditDelivery(prefix, destination string, d *auditlog.Delivery, usual buffered.BatchConfig, usualMode, otherMode string) {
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
	t.needsFlag(destination, prefix)
	t.needs("--"+prefix+"mode=batch", func() bool { return d.Mode == auditlog.Batch }, slices.DeleteFunc(t.named(prefix+"batch-"), func(name string) bool { return strings.HasSuffix(name, "-backoff") })...)
	t.needs("--"+prefix+"batch-throttle-enable", func() bool { return d.Batches.ThrottleEnable }, prefix+"batch-throttle-qps", prefix+"batch-throttle-burst")
	t.needs("--"+prefix+"truncate-enabled", func() bool { return d.Truncate }, t.named(prefix+"truncate-max-")...)
	for name, positive := range map[string]func() bool{
		"batch-buffer-size":    func() bool { return d.Batches.BufferSize > 0 },
		"batch-max-size":       func() bool { return d.Batches.MaxBatchSize > 0 },
		"batch-throttle-qps":   func() bool { return d.Batches.ThrottleQPS > 0 },
		"batch-throttle-burst": func() bool { return d.Batches.ThrottleBurst > 0 },
	} {
		t.check(prefix+name, func() error { return unless(positive(), "it must be above zero") })
	}
	t.check(prefix+"batch-throttle-enable", func() error {
		return unless(!d.Batches.ThrottleEnable || d.Batches.ThrottleQPS > 0 && d.Batches.ThrottleBurst > 0, "it needs a rate and a burst above zero")
	})
	for _, name := range t.named(prefix + "truncate-max-") {
		t.check(name, func() error {
			return unless(d.Sizes.MaxEventSize > 0 && d.Sizes.MaxBatchSize >= d.Sizes.MaxEventSize, "the size of an event must be above zero, and at most that of a batch")
		})
	}
}
