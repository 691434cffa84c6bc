package archive

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/keelson/keelson/internal/wake"
)

const (
	// DefaultKeep covers a weekend.
	DefaultKeep = 72 * time.Hour
	// defaultTick is how often changes are written. It leaves over a second for the storage, of the two that are promised.
	defaultTick = 500 * time.Millisecond
	// heartbeatTicks is how often a quiet store's archive is told that nothing has changed.
	heartbeatTicks = 4
	// requestTimeout bounds each request but a snapshot's, so that a silent store or storage is noticed.
	requestTimeout = 30 * time.Second
	// farewellTimeout bounds the last write at a stop.
	farewellTimeout = 3 * time.Second
)

// A Follower keeps an archive up to date with a store. It only reads from the store, so it never holds a write up.
type Follower struct {
	Archive *Archive
	// Connect gives a source that lasts until its context ends.
	Connect func(context.Context) (Source, error)
	// Keep is how far back moments stay restorable. 0 keeps all.
	Keep time.Duration
	// Adopt takes a store that has nothing in common with the archive for a new timeline.
	Adopt  bool
	Logger *slog.Logger

	tick, heartbeat time.Duration

	mu sync.Mutex
	// complete is the time up to which this follower has made the archive whole, and started is when it began.
	complete stamp
	started  time.Time
	failure  error
}

// Run follows until ctx ends, through any failure but ErrStranger.
func (f *Follower) Run(ctx context.Context) error {
	f.tick = cmp.Or(f.tick, defaultTick)
	f.heartbeat = heartbeatTicks * f.tick
	f.mu.Lock()
	f.started = time.Now()
	f.mu.Unlock()
	for {
		err := f.follow(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if f.fail(err); errors.Is(err, ErrStranger) {
			return err
		}
		if !wake.Sleep(ctx, f.tick/2+rand.N(f.tick)) {
			return nil
		}
	}
}

// fail logs only the first of a row of failures.
func (f *Follower) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure == nil || errors.Is(err, ErrStranger) {
		f.Logger.Warn("the archive is falling behind", "archive", f.Archive.Name, "error", err)
	}
	f.failure = err
}

func (f *Follower) succeed(upTo point) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure != nil || f.complete == 0 {
		f.Logger.Info("the archive is being written", "archive", f.Archive.Name, "revision", upTo.revision)
	}
	f.complete, f.failure = upTo.time, nil
}

func (f *Follower) written() stamp {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.complete
}

// Lag is how long ago the archive was last known to hold every write, and why it doesn't now, if that is known.
func (f *Follower) Lag() (time.Duration, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.complete != 0:
		return max(0, time.Since(f.complete.time())), f.failure
	case f.started.IsZero():
		return 0, nil
	}
	return time.Since(f.started), f.failure
}

// Metrics has the lag.
func (f *Follower) Metrics() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "keelson_archive_lag_seconds", Help: "Time since the archive was last known to hold every write.",
	}, func() float64 {
		lag, _ := f.Lag()
		return lag.Seconds()
	}))
	return registry
}
