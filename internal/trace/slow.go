package trace

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// DefaultThreshold is the duration from which a request is slow.
	DefaultThreshold = 500 * time.Millisecond
	// Within one window only so many slow requests get a line each. The rest get one line together.
	stormWindow    = 30 * time.Second
	linesPerWindow = 10
	// The slowest requests are remembered for `keelson status`.
	keptRequests = 10
	keptFor      = 15 * time.Minute
	maxText      = 256
)

// A Request is what is said of a slow request.
type Request struct {
	Began  time.Time     `json:"began"`
	Took   time.Duration `json:"nanoseconds"`
	User   string        `json:"user,omitempty"`
	Client string        `json:"client"`
	Verb   string        `json:"verb"`
	Object string        `json:"object"`
	Result string        `json:"result"`
	// Cause is the longest step.
	Cause string `json:"cause"`
	Steps []Step `json:"steps"`
}

// A SlowLog logs slow requests, and remembers the slowest.
type SlowLog struct {
	logger    *slog.Logger
	threshold time.Duration

	mu      sync.Mutex
	slowest []Request
	window  *time.Timer
	logged  int            // in this window
	held    map[string]int // requests of this window that got no line, by cause
	worst   time.Duration  // among those
}

// NewSlowLog logs the requests that take at least threshold. Zero means the default.
func NewSlowLog(logger *slog.Logger, threshold time.Duration) *SlowLog {
	return &SlowLog{logger: logger, threshold: cmp.Or(threshold, DefaultThreshold), held: map[string]int{}}
}

// End ends a trace. Only if it was slow does it call describe, for the client, verb, object and result.
func (l *SlowLog) End(t *Trace, describe func() Request) {
	if time.Since(t.began) < l.threshold {
		return
	}
	EndStep(t, Other)
	r := describe()
	t.mu.Lock()
	r.Began, r.Took, r.User, r.Steps = t.began, t.counted, t.user, slices.Clone(t.steps)
	if t.name != "" && r.Verb == "create" {
		r.Object += "/" + t.name
	}
	t.mu.Unlock()
	r.User, r.Client, r.Object = clip(r.User), clip(r.Client), clip(r.Object)
	r.Cause = slices.MaxFunc(r.Steps, func(a, b Step) int { return cmp.Compare(a.Took, b.Took) }).Name
	if !l.remember(r) {
		return
	}
	var steps []slog.Attr
	for _, step := range r.Steps {
		if step.Took >= time.Millisecond {
			steps = append(steps, slog.Int64(strings.ReplaceAll(step.Name, " ", "_"), step.Took.Milliseconds()))
		}
	}
	l.logger.Warn("slow request", "took", r.Took.Round(time.Millisecond).String(), "cause", r.Cause,
		"verb", r.Verb, "object", r.Object, "result", r.Result, "user", r.User, "client", r.Client, slog.GroupAttrs("ms", steps...))
}

func clip(text string) string { return strings.Clone(text[:min(len(text), maxText)]) }

// remember reports whether the request gets a line of its own.
func (l *SlowLog) remember(r Request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slowest = append(l.recent(), r)
	slices.SortFunc(l.slowest, func(a, b Request) int { return cmp.Compare(b.Took, a.Took) })
	l.slowest = l.slowest[:min(len(l.slowest), keptRequests)]
	if l.logged == 0 {
		l.window = time.AfterFunc(stormWindow, l.endWindow)
	}
	if l.logged < linesPerWindow {
		l.logged++
		return true
	}
	l.held[r.Cause]++
	l.worst = max(l.worst, r.Took)
	return false
}

// Close logs the summary that is owed, so that no line comes after the server has stopped.
func (l *SlowLog) Close() { l.endWindow() }

func (l *SlowLog) endWindow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.window != nil {
		l.window.Stop()
	}
	held, worst := l.held, l.worst
	l.logged, l.held, l.worst = 0, map[string]int{}, 0
	count, cause := 0, ""
	for _, name := range slices.Sorted(maps.Keys(held)) {
		if count += held[name]; held[name] > held[cause] {
			cause = name
		}
	}
	if count > 0 {
		l.logger.Warn("more slow requests", "count", count, "within", stormWindow.String(), "slowest", worst.Round(time.Millisecond).String(), "cause", cause)
	}
}

// Slowest returns the slowest recent requests, the slowest first.
func (l *SlowLog) Slowest() []Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.recent()
}

func (l *SlowLog) recent() []Request {
	return slices.DeleteFunc(slices.Clone(l.slowest), func(r Request) bool { return time.Since(r.Began) > keptFor })
}
