package memory

import (
	"log/slog"
	"math"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/wake"
)

// Pressure is how near the process is to its limit.
type Pressure int

// The levels of pressure.
const (
	Ample    Pressure = iota
	Short             // Nothing new should be taken in. What exists may change.
	Critical          // Only what reads or makes room should go on.
)

// State is the process's memory as of the last collection. The zero value has no limit.
type State struct {
	Pressure Pressure
	Limit    int64 // The process is killed past it. 0 means none.
	Needed   int64 // What no collection would free.
}

var state atomic.Pointer[State]

// Now returns the state.
func Now() State {
	if s := state.Load(); s != nil {
		return *s
	}
	return State{}
}

// Fits reports whether there is room for so many more bytes.
func (s State) Fits(bytes int64) bool { return s.Limit == 0 || s.Needed+bytes <= target(s.Limit) }

// Warn logs that requests are being refused, and what else would help.
func (s State) Warn(logger *slog.Logger, remedy string) {
	logger.Warn("requests are refused for want of memory: "+remedy+", or raise the limit", "neededMiB", s.Needed>>20, "limitMiB", s.Limit>>20)
}

// target is what the runtime is told to stay under. The rest is for what it doesn't
// count, such as the program's code and the sockets' buffers, and for what is allocated while it collects.
func target(limit int64) int64 { return max(limit-limit/10-16<<20, limit/2) }

// The percentages of the target at which each level begins. It ends a little lower, so that it doesn't flicker.
const (
	shortAt    = 80
	criticalAt = 90
	easesBy    = 3
)

// next returns the state that follows s.
func (s State) next(limit, needed int64) State {
	next := State{Limit: limit, Needed: needed}
	for level, percent := range [...]int64{Short: shortAt, Critical: criticalAt} {
		if s.Pressure >= Pressure(level) {
			percent -= easesBy
		}
		if limit > 0 && needed >= target(limit)/100*percent {
			next.Pressure = Pressure(level)
		}
	}
	return next
}

// limitLifetime is how long a limit that was read is believed. A Pod can be resized while it runs.
const limitLifetime = 10 * time.Second

// guard keeps the state and the runtime's limit up to date.
type guard struct {
	usersTarget int64 // GOMEMLIMIT, or the largest number.
	limit       int64
	read        time.Time
}

func newGuard() *guard { return &guard{usersTarget: debug.SetMemoryLimit(-1)} }

func (g *guard) run(collected wake.Signal) {
	var overdue <-chan time.Time
	for {
		select {
		case <-collected:
		case <-overdue: // A process that refuses its work allocates too little to collect, and would never see that there is room again.
			runtime.GC()
		}
		g.readLimit()
		s := Now().next(g.limit, needed())
		if state.Store(&s); s.Pressure == Ample {
			overdue = nil
		} else {
			overdue = time.After(time.Duration(1+s.Needed>>27) * time.Second) // A larger heap takes longer to collect.
		}
	}
}

func (g *guard) readLimit() {
	if !g.read.IsZero() && time.Since(g.read) < limitLifetime {
		return
	}
	g.limit, g.read = systemLimit(), time.Now()
	ours := int64(math.MaxInt64)
	if g.limit > 0 {
		ours = target(g.limit)
	}
	debug.SetMemoryLimit(min(ours, g.usersTarget))
}

// needed returns the live heap and all that the runtime holds beside the heap, such as stacks.
func needed() int64 {
	m := measureEach(liveHeap, allMapped, heapObjects, heapUnused, heapFree, heapReleased)
	return m[0] + m[1] - m[2] - m[3] - m[4] - m[5]
}
