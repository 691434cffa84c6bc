package admission

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/health"
)

// summaryEvery is the least time between two lines about one failing webhook.
const summaryEvery = 30 * time.Second

// SummarizeWebhooks returns the logger to give to klog. The libraries log every failed call to a webhook,
// some twice, and have no other way to tell of one that fails open. This logs the first, and then counts.
func SummarizeWebhooks(logger *slog.Logger) *slog.Logger {
	f := &failures{logger: logger, recent: map[string]*failure{}}
	processFailures.Store(f)
	return slog.New(webhookLog{logger.Handler(), f})
}

// processFailures is one for the whole process, as klog's logger is.
var processFailures atomic.Pointer[failures]

// FailingWebhooks returns the webhooks whose calls have failed within the last minute or so.
func FailingWebhooks() (failing []health.FailingWebhook) {
	f := processFailures.Load()
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(f.recent)) {
		failing = append(failing, health.FailingWebhook{Name: name, Error: f.recent[name].cause})
	}
	return failing
}

// NoteWebhookFailure counts a failed call that the libraries don't log.
func NoteWebhookFailure(name string, cause error) {
	if f := processFailures.Load(); f != nil {
		f.note(name, "closed", cause.Error())
	}
}

// reviewers name the webhooks for tokens and for authorization, by the starts of the libraries' lines.
var reviewers = map[string]string{
	"Failed to make webhook authenticator request: ": "authentication",
	"Failed to make webhook authorizer request: ":    "authorization",
}

type webhookLog struct {
	slog.Handler
	failures *failures
}

func (l webhookLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return webhookLog{l.Handler.WithAttrs(attrs), l.failures}
}

func (l webhookLog) WithGroup(name string) slog.Handler {
	return webhookLog{l.Handler.WithGroup(name), l.failures}
}

func (l webhookLog) Handle(ctx context.Context, record slog.Record) error {
	if rest, ok := strings.CutPrefix(record.Message, "Failed calling webhook, failing "); ok {
		fails, rest, _ := strings.Cut(rest, " ")
		name, cause, _ := strings.Cut(rest, ": ")
		l.failures.note(name, fails, cause)
		return nil
	}
	for prefix, name := range reviewers {
		if cause, ok := strings.CutPrefix(record.Message, prefix); ok {
			if !strings.HasSuffix(cause, context.Canceled.Error()) {
				l.failures.note(name, "closed", cause)
			}
			return nil
		}
	}
	// A refusal is the client's news, and so is its own hanging up.
	drop := strings.HasPrefix(record.Message, "rejected by webhook ") || strings.HasPrefix(record.Message, "Context canceled when calling webhook ")
	// An answer that breaks off is logged again as a failed call.
	drop = drop || record.Message == "Unexpected error when reading response body"
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok {
			_, failed := err.(*webhook.ErrCallingWebhook)
			drop = drop || failed || strings.HasPrefix(err.Error(), failedCall)
		}
	}
	if drop {
		return nil
	}
	return l.Handler.Handle(ctx, record)
}

type failures struct {
	logger *slog.Logger
	mu     sync.Mutex
	recent map[string]*failure // By webhook, while its last line is younger than summaryEvery.
}

type failure struct {
	unlogged     int
	fails, cause string
}

func (f *failures) note(name, fails, cause string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.recent[name]; known != nil {
		*known = failure{known.unlogged + 1, fails, cause}
		return
	}
	f.recent[name] = &failure{fails: fails, cause: cause}
	f.logger.Warn("a webhook is failing", "webhook", name, "fails", fails, "error", cause)
	time.AfterFunc(summaryEvery, func() { f.summarize(name) })
}

func (f *failures) summarize(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.recent[name]
	if known.unlogged == 0 {
		delete(f.recent, name)
		return
	}
	f.logger.Warn("a webhook has failed again", "webhook", name, "count", known.unlogged, "fails", known.fails, "error", known.cause)
	known.unlogged = 0
	time.AfterFunc(summaryEvery, func() { f.summarize(name) })
}
