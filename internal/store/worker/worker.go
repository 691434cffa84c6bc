// Package worker ties a member's goroutines to its life.
//
//   - The first worker to fail stops the member, and its error is the reason.
//   - Once the member has stopped, every wait here ends with ErrGRPCStopped.
package worker

import (
	"context"
	"sync"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/wake"
)

// Group is the goroutines of one member.
type Group struct {
	// Life ends when the member stops, with the reason as its cause.
	Life context.Context
	// Stop ends Life.
	Stop context.CancelCauseFunc

	report  func(error) error
	running sync.WaitGroup
}

// NewGroup returns a group that passes a failure through report, and stops with the result.
func NewGroup(report func(error) error) *Group {
	g := &Group{report: report}
	g.Life, g.Stop = context.WithCancelCause(context.Background())
	return g
}

// Go runs work, which must return once Life has ended.
func (g *Group) Go(work func() error) {
	g.running.Go(func() {
		if err := work(); err != nil {
			g.Fail(err)
		}
	})
}

// Fail stops the member, unless it has stopped already.
func (g *Group) Fail(err error) {
	if g.Life.Err() == nil {
		g.Stop(g.report(err))
	}
}

// Wait returns when all work has.
func (g *Group) Wait() { g.running.Wait() }

// Running returns ErrGRPCStopped if the member has stopped.
func (g *Group) Running() error {
	if g.Life.Err() != nil {
		return rpctypes.ErrGRPCStopped
	}
	return nil
}

// Await waits for event, and fails if ctx ends or the member stops first.
func (g *Group) Await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-g.Life.Done():
		return rpctypes.ErrGRPCStopped
	}
}

// Woken waits for a signal, and reports whether it came before the member stopped.
func (g *Group) Woken(signal wake.Signal) bool { return g.Await(g.Life, signal) == nil }

// AwaitProgress is Await for p to reach n.
func AwaitProgress[T ~uint64](ctx context.Context, g *Group, p *wake.Progress[T], n T) error {
	for risen := p.Below(n); risen != nil; risen = p.Below(n) {
		if err := g.Await(ctx, risen); err != nil {
			return err
		}
	}
	return nil
}
