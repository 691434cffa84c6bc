//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// runLimit bounds one side of a scenario, however slow or stuck the subject.
const runLimit = 5 * time.Minute

// A subject is the program under test, given as command prefixes.
type subject struct {
	store, apiserver, up string
	reference            bool
}

type options struct {
	members    int
	profileDir string
}

// A run is one scenario against one subject. It owns the temporary directory
// and every process started.
type run struct {
	subject
	options
	report
	ctx   context.Context
	abort context.CancelCauseFunc
	dir   string
	procs []*proc
}

func execute(ctx context.Context, scenario func(*run) error, sub subject, opt options) (report, error) {
	dir, err := os.MkdirTemp("", "yardstick-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	r := &run{subject: sub, options: opt, dir: dir}
	r.ctx, r.abort = context.WithCancelCause(ctx)

	began, before := time.Now(), sampleMachine()
	err = scenario(r)
	if cause := context.Cause(r.ctx); cause != nil {
		err = errors.Join(err, cause)
	}
	r.abort(nil)
	r.killAll()
	r.add("run.seconds", time.Since(began).Seconds(), "s")
	r.add("run.others_cpu_pct", sampleMachine().othersSince(before), "%")
	r.addBool("ok", err == nil)
	return r.report, err
}

// sleep pauses for d, or until the run ends.
func (r *run) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

// await calls try every 2 ms until it succeeds, for at most a minute.
func (r *run) await(what string, try func() error) error {
	for deadline := time.Now().Add(time.Minute); ; r.sleep(2 * time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if r.ctx.Err() != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waiting for %s: %w; of the last process started, %s", what, err, r.procs[len(r.procs)-1].logTail())
		}
	}
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
