// Package duties keeps the records by which a cluster knows its API servers: their addresses behind the
// kubernetes Service, and their identity Leases.
//   - The records are those of kube-apiserver, so the two can serve one cluster side by side.
//   - A duty that fails is logged and tried again. It never stops the server.
package duties

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/kube/kind"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// period is how often a server among others shows that it is alive, and how soon a failed duty is tried again.
	period = 10 * time.Second
	// withdrawTimeout keeps a store that is down from holding up a shutdown. The address expires anyway.
	withdrawTimeout = 2 * time.Second
)

// Config chooses the duties. The zero value has none.
type Config struct {
	// Address, if it is valid, is published behind the kubernetes Service, with Port.
	Address netip.Addr
	Port    int
	// Hostname, if it is set, names the server's identity Lease.
	Hostname string
	// Alone says that no other server uses the store, so none needs to be told that this one is still alive.
	Alone bool
}

// Duties are the running duties of one server.
type Duties struct {
	api       kind.API
	logger    *slog.Logger
	endpoints *endpoints
	stop      context.CancelFunc
	stopped   sync.WaitGroup
	closing   sync.Once
}

// Start returns once each duty has been tried.
func Start(ctx context.Context, api kind.API, cfg Config, logger *slog.Logger) *Duties {
	d := &Duties{api: api, logger: logger}
	ctx, d.stop = context.WithCancel(ctx)
	var tried sync.WaitGroup
	if cfg.Hostname != "" {
		d.repeat(ctx, &tried, duty{"renew the identity Lease", newIdentity(api, cfg.Hostname).renew, period, nil})
		d.repeat(ctx, &tried, duty{"collect stale identity Leases", d.collectIdentities, identityLifetime, nil})
	}
	if cfg.Address.IsValid() {
		d.endpoints = &endpoints{api: api, Config: cfg}
		every := period
		if cfg.Alone {
			every = identityLifetime
		}
		d.repeat(ctx, &tried, duty{"publish the server's address", d.endpoints.keep, every, d.losses(ctx)})
	}
	tried.Wait()
	return d
}

// Close ends the duties and withdraws the server's address. It may be called again.
func (d *Duties) Close() {
	d.closing.Do(func() {
		d.stop()
		d.stopped.Wait()
		if d.endpoints == nil || d.endpoints.Alone { // Clients would have no other server to turn to.
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), withdrawTimeout)
		defer cancel()
		if err := d.endpoints.withdraw(ctx); err != nil {
			d.logger.Warn("could not withdraw the server's address", "error", err)
		}
	})
}

type duty struct {
	what  string
	do    func(context.Context) error
	every time.Duration
	// sooner asks for a round before its time.
	sooner <-chan struct{}
}

func (d *Duties) repeat(ctx context.Context, tried *sync.WaitGroup, job duty) {
	tried.Add(1)
	firstDone := sync.OnceFunc(tried.Done)
	d.stopped.Go(func() {
		for failing := false; ; {
			round, cancel := context.WithTimeout(ctx, period)
			began, err := time.Now(), job.do(round)
			cancel()
			firstDone()
			wait := job.every
			if err != nil {
				wait = period / 4
				if !failing && ctx.Err() == nil {
					d.logger.Warn("could not "+job.what+"; trying until it works", "error", err)
				}
			}
			failing = err != nil
			select {
			case <-ctx.Done():
				return
			case <-job.sooner:
			case <-time.After(wait - time.Since(began)):
			}
		}
	})
}

// losses signals when a server's lease, the Endpoints or the EndpointSlice is deleted.
func (d *Duties) losses(ctx context.Context) <-chan struct{} {
	lost := wake.New()
	for _, ref := range []kind.Ref{addressLeaseRef(""), endpointsRef(), sliceRef()} {
		stop, err := d.api.Observe(ref.Resource, func(c kind.Change) {
			if c.Deleted && c.Namespace == ref.Namespace && (ref.Name == "" || c.Name == ref.Name) {
				lost.Raise()
			}
		})
		if err != nil {
			d.logger.Warn("the kubernetes Service's endpoints are repaired only at intervals", "error", err)
			continue
		}
		d.stopped.Go(func() {
			<-ctx.Done()
			stop()
		})
	}
	return lost
}
