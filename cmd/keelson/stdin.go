package main

import (
	"context"
	"io"
)

// untilClosed returns a context that also ends with input. A parent that holds the other end
// of a pipe thus takes its child along however it dies, on every system.
func untilClosed(ctx context.Context, input io.Reader) context.Context {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, input) // A failure ends the input too.
		stop()
	}()
	return ctx
}
