//go:build linux

package main

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// connections is how many connections the clients of a load share.
	connections = 8
	// settle lets work a server put off be charged to the phase that caused it.
	settle = 120 * time.Millisecond
	// maxOps bounds a load that is otherwise limited by time.
	maxOps = 1_000_000
)

// A load is a closed loop of clients that ends once it has both done its ops and
// lasted its duration. Writes give only ops, so every subject ends with the same data.
type load struct {
	clients  int
	ops      int
	duration time.Duration
}

// A call is one operation: number seq of the load, issued by client.
type call struct {
	client, seq int
	began       time.Time
	took        time.Duration
}

// answered stops the clock, so that checking the answer isn't timed.
func (c *call) answered() {
	if c.took == 0 {
		c.took = time.Since(c.began)
	}
}

// drive runs op under the load until the first error. Client c gets the
// sequence numbers c, c+clients, ...
func (l load) drive(op func(*call) error) ([]time.Duration, error) {
	var wg sync.WaitGroup
	var failure atomic.Pointer[error]
	latencies := make([][]time.Duration, l.clients)
	began := time.Now()
	for client := range l.clients {
		wg.Go(func() {
			for seq := client; seq < maxOps && failure.Load() == nil; seq += l.clients {
				c := call{client: client, seq: seq, began: time.Now()}
				if seq >= l.ops && c.began.Sub(began) >= l.duration {
					return
				}
				if err := op(&c); err != nil {
					failure.CompareAndSwap(nil, &err)
				}
				c.answered()
				latencies[client] = append(latencies[client], c.took)
			}
		})
	}
	wg.Wait()
	if err := failure.Load(); err != nil {
		return nil, *err
	}
	return slices.Concat(latencies...), nil
}

// measure reports the cost of op under a load.
func (r *run) measure(name string, l load, op func(*call) error) error {
	return r.phase(name, func() ([]time.Duration, error) { return l.drive(op) })
}

// phase reports the cost of work, which returns one latency per operation.
func (r *run) phase(name string, work func() ([]time.Duration, error)) error {
	cpu, began := r.serverCPU(), time.Now()
	latencies, err := work()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	wall, ops := time.Since(began), float64(len(latencies))
	r.sleep(settle)
	r.add(name+".cpu_us", (r.serverCPU()-cpu).Seconds()*1e6/ops, "us/op")
	r.add(name+".rate", ops/wall.Seconds(), "op/s")
	r.addLatency(name, latencies)
	return nil
}

// A watcher returns the number of the next write it sees, having checked the event.
type watcher func() (seq int, err error)

// fanOut reports the cost of delivering every write to every watcher, exactly
// once. An operation is one delivery, timed from when its write was sent; the
// CPU includes the writes.
func (r *run) fanOut(name string, watchers []watcher, writes load, write func(*call) error) error {
	return r.phase(name, func() ([]time.Duration, error) {
		sent := make([]atomic.Pointer[time.Time], writes.ops)
		latencies := make([][]time.Duration, len(watchers))
		results := make(chan error, len(watchers)+1)
		for w, next := range watchers {
			go func() {
				seen := make([]bool, writes.ops)
				for range writes.ops {
					seq, err := next()
					if err == nil && (seq < 0 || seq >= writes.ops || seen[seq] || sent[seq].Load() == nil) {
						err = fmt.Errorf("duplicate or unexpected event for write %d", seq)
					}
					if err != nil {
						results <- fmt.Errorf("watcher %d after %d events: %w", w, len(latencies[w]), err)
						return
					}
					seen[seq] = true
					latencies[w] = append(latencies[w], time.Since(*sent[seq].Load()))
				}
				results <- nil
			}()
		}
		go func() {
			_, err := writes.drive(func(c *call) error {
				sent[c.seq].Store(&c.began)
				return write(c)
			})
			results <- err
		}()
		for range cap(results) {
			if err := <-results; err != nil {
				return nil, err
			}
		}
		return slices.Concat(latencies...), nil
	})
}
