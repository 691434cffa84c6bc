package up

import (
	"context"
	"net"

	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/kube/server/faults"
	"github.com/keelson/keelson/internal/wake"
)

// serveWithFaults is server.Run for a test plane, whose clients may ask for faults and for a new server on the same store.
func (e *endpoint) serveWithFaults(ctx context.Context, cfg server.Config, ready func()) error {
	// A server closes its listener. This second descriptor keeps the port, so that no other test takes it in between.
	socket, err := e.socket.File()
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	asked := wake.New()
	cfg.Explain, cfg.Intercept = true, faults.New(asked.Raise).Wrap
	for {
		serving, stop := context.WithCancel(ctx)
		go func() {
			select {
			case <-asked:
				stop()
			case <-serving.Done():
			}
		}()
		err := server.Run(serving, cfg, ready)
		if stop(); err != nil || ctx.Err() != nil {
			return err
		}
		again, err := net.FileListener(socket)
		if err != nil {
			return err
		}
		cfg.Listener, ready = e.limited(again), func() {}
	}
}
