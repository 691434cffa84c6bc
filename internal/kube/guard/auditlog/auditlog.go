// Package auditlog sends the events that an audit policy asks for to a file and to a webhook.
//   - Only a destination in the mode blocking-strict can make a request fail.
//   - What is buffered is sent at shutdown, for as long as flushTimeout.
package auditlog

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/apis/audit/install"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/apis/audit/validation"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/audit/policy"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/apiserver/plugin/pkg/audit/buffered"
	logbackend "k8s.io/apiserver/plugin/pkg/audit/log"
	"k8s.io/apiserver/plugin/pkg/audit/truncate"
	webhookbackend "k8s.io/apiserver/plugin/pkg/audit/webhook"

	"github.com/keelson/keelson/internal/configfile"
)

const flushTimeout = 5 * time.Second

// The modes of delivery.
const (
	Batch          = "batch"
	Blocking       = "blocking"
	BlockingStrict = "blocking-strict"
)

// Config says what is recorded, and where. A destination without a Path is off.
type Config struct {
	PolicyFile string
	File       File
	Webhook    Webhook
	Logger     *slog.Logger
}

// A File takes an event on each line. The path "-" is standard output.
type File struct {
	Delivery
	Path, Format string
	// A limit of 0 is none, but 100 for MaxMegabytes.
	MaxMegabytes, MaxDays, MaxBackups int
	Compress                          bool
}

// A Webhook is sent lists of events. Its Path is a kubeconfig's.
type Webhook struct {
	Delivery
	Path           string
	InitialBackoff time.Duration
	// Dial is optional.
	Dial utilnet.DialFunc
}

// Delivery says how events get to a destination.
type Delivery struct {
	Mode     string
	Batches  buffered.BatchConfig
	Truncate bool
	Sizes    truncate.Config
}

// A Log is a policy and the destinations, running.
type Log struct {
	Policy audit.PolicyRuleEvaluator
	// Sink is nil if there is no destination.
	Sink audit.Backend
	stop chan struct{}
	file *lumberjack.Logger
}

// Open fails on a file that can't be written, so that no request goes unrecorded for a typing mistake.
func Open(cfg Config) (*Log, error) {
	rules, err := LoadPolicy(cfg.PolicyFile, configfile.WarnOf(cfg.PolicyFile, cfg.Logger))
	if err != nil {
		return nil, fmt.Errorf("read the audit policy: %w", err)
	}
	l := &Log{Policy: policy.NewPolicyRuleEvaluator(rules), stop: make(chan struct{})}
	var destinations []audit.Backend
	if cfg.File.Path != "" {
		destination, err := l.openFile(cfg.File)
		if err != nil {
			return nil, fmt.Errorf("open the audit log: %w", err)
		}
		destinations = append(destinations, destination)
	}
	if cfg.Webhook.Path != "" {
		destination, err := openWebhook(cfg.Webhook)
		if err != nil {
			return nil, fmt.Errorf("set up the audit webhook: %w", err)
		}
		destinations = append(destinations, destination)
	}
	if destinations == nil {
		return l, nil
	}
	l.Sink = audit.Union(destinations...)
	return l, l.Sink.Run(l.stop)
}

// LoadPolicy passes over unknown fields, as kube-apiserver does: many policies in use have one.
func LoadPolicy(path string, warn configfile.Warn) (*auditinternal.Policy, error) {
	return configfile.Load(path, func(content []byte) (*auditinternal.Policy, error) {
		rules, err := configfile.DecodeLeniently[auditinternal.Policy](content, install.Install, warn)
		if err != nil {
			return nil, err
		}
		if len(rules.Rules) == 0 {
			return nil, errors.New("rules: Required value")
		}
		return rules, validation.ValidatePolicy(rules).ToAggregate()
	})
}

func (l *Log) openFile(f File) (audit.Backend, error) {
	var out io.Writer = os.Stdout
	if f.Path != "-" {
		if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
			return nil, err
		}
		probe, err := os.OpenFile(f.Path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		if err != nil {
			return nil, err
		}
		_ = probe.Close() // Nothing was written.
		rotating := &lumberjack.Logger{Filename: f.Path, MaxSize: f.MaxMegabytes, MaxAge: f.MaxDays, MaxBackups: f.MaxBackups, Compress: f.Compress}
		out, l.file = rotating, rotating
	}
	return f.wrap(logbackend.NewBackend(out, f.Format, auditv1.SchemeGroupVersion))
}

// SetRotation changes the limits that File gave. It must come before the first event.
func (l *Log) SetRotation(megabytes, days, backups int) {
	if l.file != nil {
		l.file.MaxSize, l.file.MaxAge, l.file.MaxBackups = megabytes, days, backups
	}
}

func openWebhook(w Webhook) (audit.Backend, error) {
	client, err := configfile.Webhook(w.Path, w.Dial)
	if err != nil {
		return nil, err
	}
	backoff := webhook.DefaultRetryBackoffWithInitialDelay(w.InitialBackoff)
	remote, err := webhook.NewGenericWebhook(audit.Scheme, audit.Codecs, client, []schema.GroupVersion{auditv1.SchemeGroupVersion}, backoff)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.Path, err)
	}
	w.Batches.AsyncDelegate = true
	return w.wrap(webhookbackend.NewDynamicBackend(remote.RestClient, backoff))
}

func (d Delivery) wrap(destination audit.Backend) (audit.Backend, error) {
	switch b := d.Batches; {
	case d.Mode == Blocking:
		destination = forgiving{destination}
	case d.Mode != Batch:
	case b.BufferSize <= 0 || b.MaxBatchSize <= 0 || b.ThrottleEnable && (b.ThrottleQPS <= 0 || b.ThrottleBurst <= 0):
		return nil, errors.New("the batches' buffer size, maximum size, throttle QPS and throttle burst must be positive")
	case b.MaxBatchSize > 1 && b.MaxBatchWait <= 0:
		return nil, errors.New("batches of several events need a positive maximum wait")
	default:
		destination = buffered.NewBackend(destination, b)
	}
	if !d.Truncate {
		return destination, nil
	}
	if d.Sizes.MaxEventSize <= 0 || d.Sizes.MaxBatchSize < d.Sizes.MaxEventSize {
		return nil, errors.New("to truncate, the maximum event size must be positive and no larger than the maximum batch size")
	}
	return truncate.NewBackend(destination, d.Sizes, auditv1.SchemeGroupVersion), nil
}

// forgiving lets a request go on although its event was lost, which the destination has logged.
type forgiving struct{ audit.Backend }

func (f forgiving) ProcessEvents(events ...*auditinternal.Event) bool {
	f.Backend.ProcessEvents(events...)
	return true
}

// Close sends what is still buffered.
func (l *Log) Close() {
	close(l.stop)
	if l.Sink == nil {
		return
	}
	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		l.Sink.Shutdown()
	}()
	select {
	case <-flushed:
	case <-time.After(flushTimeout):
	}
	if l.file != nil {
		_ = l.file.Close() // Its writes aren't buffered.
	}
}
