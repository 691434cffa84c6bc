// Package trace says where the time of a request went, and logs the requests that were slow.
//   - A request's steps follow one another, so they add up to its duration. Only calls to webhooks may overlap.
//   - A request that has a span gets one below it for each step.
//   - Every function takes a context that has no trace, and then does nothing.
package trace

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	oteltrace "go.opentelemetry.io/otel/trace"
)

// The steps of a request.
const (
	Authentication = "authentication"
	Password       = "hashing a password"
	Queueing       = "queueing"
	Authorization  = "authorization"
	Reading        = "reading the body"
	Decoding       = "decoding"
	Tracking       = "tracking fields"
	Admission      = "admission"
	Validation     = "validation"
	Store          = "reaching the store"
	Raft           = "waiting for Raft"
	Sync           = "disk sync"
	Apply          = "apply"
	Keys           = "reading keys"
	Cache          = "waiting for the cache"
	Selecting      = "selecting objects"
	Encoding       = "encoding"
	Writing        = "writing the answer"
	Aggregated     = "aggregated server"
	Other          = "other"

	webhookPrefix = "webhook "
)

// maxSteps bounds a trace. Further steps count as Other.
const maxSteps = 64

// A Step is all the time that a request spent on one thing.
type Step struct {
	Name string        `json:"name"`
	Took time.Duration `json:"nanoseconds"`
}

// A Trace is a context that gathers steps.
type Trace struct {
	context.Context
	began time.Time

	mu      sync.Mutex
	user    string
	name    string
	span    oteltrace.Span // nil unless the request is exported
	spans   int
	counted time.Duration // how much of the time since began is accounted for
	overlap time.Duration // how much is in more than one webhook's step
	steps   []Step
	room    [14]Step // enough for a write, so that steps needs no allocation
}

type key struct{}

// Begin starts a trace.
func Begin(ctx context.Context) *Trace {
	t := &Trace{Context: ctx, began: time.Now()}
	t.steps = t.room[:0]
	return t
}

// Value implements context.Context.
func (t *Trace) Value(k any) any {
	if k == (key{}) {
		return t
	}
	return t.Context.Value(k)
}

// From returns the context's trace, or nil.
func From(ctx context.Context) *Trace {
	t, _ := ctx.Value(key{}).(*Trace)
	return t
}

// EndStep puts the time since the last step ended down to the named one. Parts are shares of that time that were
// measured elsewhere, such as a disk sync, the latest first. The step gets what is left before them.
func EndStep(ctx context.Context, name string, parts ...Step) {
	t := From(ctx)
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Since(t.began)
	until := now
	for _, part := range parts {
		from := min(until, max(t.counted, until-part.Took))
		t.add(part.Name, from, until)
		until = from
	}
	t.add(name, t.counted, until)
	t.counted = now
}

// Call begins a call to a webhook in the middle of a step. Several may run side by side, and each gets its whole time.
func Call(ctx context.Context, step, webhook string) (end func()) {
	t := From(ctx)
	if t == nil {
		return func() {}
	}
	EndStep(t, step)
	from := time.Since(t.began)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		now := time.Since(t.began)
		t.add(webhookPrefix+webhook, from, now)
		t.overlap += max(0, t.counted-from)
		t.counted = now
	}
}

func (t *Trace) add(name string, from, until time.Duration) {
	if t.span != nil {
		t.export(name, from, until)
	}
	i := t.find(name)
	if i < 0 && len(t.steps) >= maxSteps {
		name, i = Other, t.find(Other)
	}
	if i < 0 {
		t.steps = append(t.steps, Step{name, until - from})
	} else {
		t.steps[i].Took += until - from
	}
}

func (t *Trace) find(name string) int {
	return slices.IndexFunc(t.steps, func(step Step) bool { return step.Name == name })
}

// SetUser records who is asking.
func SetUser(ctx context.Context, name string) {
	if t := From(ctx); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.user = name
	}
}

// SetName records the name of an object that the request's path doesn't give. The first one counts.
func SetName(ctx context.Context, name string) {
	if t := From(ctx); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.name = cmp.Or(t.name, name)
	}
}

// Began returns when the request arrived.
func (t *Trace) Began() time.Time { return t.began }

// Steps returns the steps in the order in which they first ended.
func (t *Trace) Steps() []Step {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.steps)
}

// Waited returns the time in queues and webhooks, which Kubernetes' latency objectives leave out.
func (t *Trace) Waited() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := -t.overlap
	for _, step := range t.steps {
		if step.Name == Queueing || strings.HasPrefix(step.Name, webhookPrefix) {
			sum += step.Took
		}
	}
	return max(0, sum)
}
