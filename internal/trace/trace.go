// Package trace says where the time of a request went, and logs the requests that were slow.
//   - A request's steps follow one another, so they add up to its duration.
//   - Every function takes a context that has no trace, and then does nothing.
package trace

import (
	"context"
	"sync"
	"time"
)

// The steps of a request. A webhook's step is Webhook and its name.
const (
	Authentication = "authentication"
	Queueing       = "queueing"
	Authorization  = "authorization"
	Reading        = "reading the body"
	Decoding       = "decoding"
	Tracking       = "tracking fields"
	Admission      = "admission"
	Webhook        = "webhook "
	Validation     = "validation"
	Store          = "reaching the store"
	Raft           = "waiting for Raft"
	Sync           = "disk sync"
	Apply          = "apply"
	Cache          = "waiting for the cache"
	Selecting      = "selecting objects"
	Encoding       = "encoding"
	Writing        = "writing the answer"
	Other          = "other"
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

	mu     sync.Mutex
	user   string
	marked time.Duration // how much of the time since began is in steps
	steps  []Step
	room   [14]Step // enough for a write, so that steps needs no allocation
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

// Mark puts the time since the last mark down to a step. Parts are shares of that time that were
// measured elsewhere, such as a disk sync; the step gets what is left.
func Mark(ctx context.Context, name string, parts ...Step) {
	t := From(ctx)
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Since(t.began)
	left := now - t.marked
	for _, part := range parts {
		took := max(0, min(part.Took, left))
		t.add(part.Name, took)
		left -= took
	}
	t.add(name, left)
	t.marked = now
}

func (t *Trace) add(name string, took time.Duration) {
	if len(t.steps) >= maxSteps {
		name = Other
	}
	for i := range t.steps {
		if t.steps[i].Name == name {
			t.steps[i].Took += took
			return
		}
	}
	t.steps = append(t.steps, Step{name, took})
}

// SetUser records who is asking.
func SetUser(ctx context.Context, name string) {
	if t := From(ctx); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.user = name
	}
}

// Began returns when the request arrived.
func (t *Trace) Began() time.Time { return t.began }

// Steps returns the steps in the order in which they first came.
func (t *Trace) Steps() []Step {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append([]Step(nil), t.steps...)
}

// Sum returns the time in the steps that pick selects.
func (t *Trace) Sum(pick func(name string) bool) (sum time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, step := range t.steps {
		if pick(step.Name) {
			sum += step.Took
		}
	}
	return sum
}
