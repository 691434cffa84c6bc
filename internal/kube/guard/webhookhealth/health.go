// Package webhookhealth knows which webhooks are failing, and keeps their failures from flooding the log.
//   - A webhook's first failure is logged. After that, its failures are counted.
//   - The record is one for the whole process, because the libraries tell of a call that fails open only through their one logger.
package webhookhealth

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/health"
)

// summaryEvery is the least time between two lines about one failing webhook.
const summaryEvery = 30 * time.Second

// An Outcome is what a failed call means for its request.
type Outcome string

// A request goes on if its guard fails open, and is refused if it fails closed.
const (
	Open   Outcome = "open"
	Closed Outcome = "closed"
)

var process = record{logger: slog.Default, recent: map[string]*failure{}}

// Note counts a failed call. It ignores a nil cause, and a call that its own client gave up.
func Note(name string, fails Outcome, cause error) {
	if cause != nil && !errors.Is(cause, context.Canceled) {
		process.note(name, fails, cause.Error())
	}
}

// Failing returns the webhooks whose calls have failed within the last minute or so.
func Failing() (failing []health.FailingWebhook) {
	process.mu.Lock()
	defer process.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(process.recent)) {
		failing = append(failing, health.FailingWebhook{Name: name, Error: process.recent[name].cause})
	}
	return failing
}

type record struct {
	logger func() *slog.Logger
	mu     sync.Mutex
	recent map[string]*failure // By webhook, while its last line is younger than summaryEvery.
}

type failure struct {
	unlogged int
	fails    Outcome
	cause    string
}

func (r *record) note(name string, fails Outcome, cause string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.recent[name]; known != nil {
		*known = failure{known.unlogged + 1, fails, cause}
		return
	}
	r.recent[name] = &failure{fails: fails, cause: cause}
	r.logger().Warn("a webhook is failing", "webhook", name, "fails", fails, "error", cause)
	time.AfterFunc(summaryEvery, func() { r.summarize(name) })
}

func (r *record) summarize(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.recent[name]
	if known.unlogged == 0 {
		delete(r.recent, name)
		return
	}
	r.logger().Warn("a webhook has failed again", "webhook", name, "count", known.unlogged, "fails", known.fails, "error", known.cause)
	known.unlogged = 0
	time.AfterFunc(summaryEvery, func() { r.summarize(name) })
}
