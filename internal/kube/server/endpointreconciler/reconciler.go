// Package endpointreconciler keeps the addresses of a cluster's API servers behind the kubernetes Service.
//   - Its records are those of kube-apiserver's lease reconciler, so the two can serve one cluster side by side.
package endpointreconciler

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/server/periodic"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// renewEvery is how often a server among others shows that it is alive.
	renewEvery = 10 * time.Second
	// checkAloneEvery is how often a lone server looks for changes that it wasn't told of.
	checkAloneEvery = time.Hour
	// withdrawTimeout keeps a store that is down from holding up a shutdown. The address expires anyway.
	withdrawTimeout = 2 * time.Second
)

// Config says what to publish. The zero value publishes nothing.
type Config struct {
	Address netip.Addr
	Port    int
	// Alone says that no other server uses the store, so none needs to be told that this one is still alive.
	Alone bool
}

// Start returns once it has tried to publish the address. stop withdraws the address, and may be called again.
func Start(ctx context.Context, api kind.API, cfg Config, logger *slog.Logger) (stop func()) {
	if !cfg.Address.IsValid() {
		return func() {}
	}
	e := &endpoints{api: api, Config: cfg}
	deleted, stopObserving := deletions(api, logger)
	job := periodic.Job{What: "publish the server's address", Do: e.keep, Every: renewEvery, Sooner: deleted}
	if cfg.Alone {
		job.Every = checkAloneEvery
	}
	stopJob := periodic.Start(ctx, logger, job)
	return sync.OnceFunc(func() {
		stopJob()
		stopObserving()
		if cfg.Alone { // Clients would have no other server to turn to.
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), withdrawTimeout)
		defer cancel()
		if err := e.withdraw(ctx); err != nil {
			logger.Warn("could not withdraw the server's address", "error", err)
		}
	})
}

// deletions signals when a server's lease, the Endpoints or the EndpointSlice is deleted.
func deletions(api kind.API, logger *slog.Logger) (deleted wake.Signal, stop func()) {
	deleted = wake.New()
	var stops []func()
	for _, ref := range []kind.Ref{addressLeaseRef(""), endpointsRef(), sliceRef()} {
		stop, err := api.Observe(ref.Resource, func(c kind.Change) {
			if c.Deleted && c.Namespace == ref.Namespace && (ref.Name == "" || c.Name == ref.Name) {
				deleted.Raise()
			}
		})
		if err != nil {
			logger.Warn("the kubernetes Service's endpoints are repaired only at intervals", "error", err)
			continue
		}
		stops = append(stops, stop)
	}
	return deleted, func() {
		for _, stop := range stops {
			stop()
		}
	}
}
