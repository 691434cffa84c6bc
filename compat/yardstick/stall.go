//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	syncDelay    = 300 * time.Millisecond
	stallWriters = 8
)

// slowDisk is a command wrapper that delays every fsync and fdatasync.
var slowDisk = []string{
	"strace", "-f", "--seccomp-bpf", "-qq", "-o", os.DevNull, "-e", "trace=fsync,fdatasync", "-e", "signal=none",
	"-e", fmt.Sprintf("inject=fsync,fdatasync:delay_enter=%dms", syncDelay.Milliseconds()),
}

// measureStall runs closed-loop writers and, beside them, reads on a fixed
// schedule, so that a blocked read doesn't hide the ones behind it. A request
// that fails, fails the run.
func (r *run) measureStall(write, read func(*call) error) error {
	const span, gap = 7 * time.Second, 10 * time.Millisecond
	var wg sync.WaitGroup
	var writes []time.Duration
	var writeErr error
	wg.Go(func() {
		writes, writeErr = load{clients: stallWriters, duration: span + syncDelay}.drive(func(c *call) error {
			if c.seq < stallWriters { // don't start in step
				r.sleep(time.Duration(c.client) * syncDelay / stallWriters)
				c.began = time.Now()
			}
			return write(c)
		})
	})
	reads, readErrs := make([]time.Duration, span/gap), make([]error, span/gap)
	start := time.Now().Add(syncDelay)
	for seq := range reads {
		r.sleep(time.Until(start.Add(time.Duration(seq) * gap)))
		wg.Go(func() {
			c := call{client: seq, seq: seq, began: time.Now()}
			readErrs[seq] = read(&c)
			c.answered()
			reads[seq] = c.took
		})
	}
	wg.Wait()
	if writeErr != nil {
		return fmt.Errorf("write: %w", writeErr)
	}
	for _, err := range readErrs {
		if err != nil {
			return fmt.Errorf("read: %w", err)
		}
	}
	r.addLatency("read", reads)
	r.addLatency("write", writes)
	r.addMillis("write.min_ms", quantile(writes, 0))
	r.addCount("write.acked", len(writes))
	if quantile(writes, 0) < syncDelay {
		return errors.New("a write was acknowledged sooner than one fsync: either it wasn't durable, " +
			"or the subject syncs in a way this scenario doesn't delay (O_DSYNC, msync, io_uring)")
	}
	return nil
}
