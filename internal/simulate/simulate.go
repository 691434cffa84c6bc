// Package simulate makes workloads behave as in a cluster, for tests, without running a container.
// It stands in for the kubelets, the scheduler, the workload controllers, a provisioner and a load balancer.
//   - The server doesn't know this package, and a plane without a simulation pays nothing for it.
//   - Controllers wake on changes, and on the timers that objects ask for. Nothing polls.
//   - All that is left to do shows in the objects, so a start takes up whatever a stop left.
//   - A Node that the simulation didn't make is left alone, and so are its Pods.
package simulate

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/simulate/cluster"
	"github.com/keelson/keelson/internal/simulate/network"
	"github.com/keelson/keelson/internal/simulate/nodes"
	"github.com/keelson/keelson/internal/simulate/scheduler"
	"github.com/keelson/keelson/internal/simulate/volumes"
	"github.com/keelson/keelson/internal/simulate/workloads"
)

// Attach has a server run the simulation, if one is asked for.
func (cfg Config) Attach(to *server.Config) {
	if cfg.Scope == Off {
		return
	}
	var running atomic.Pointer[cluster.Cluster]
	to.WrapDial = func(dial utilnet.DialFunc) utilnet.DialFunc {
		return func(ctx context.Context, protocol, address string) (net.Conn, error) {
			if c := running.Load(); c != nil {
				if conn, found := nodes.DialKubelet(c, address); found {
					return conn, nil
				}
				if what := network.SimulatedAt(c, address); what != "" {
					return nil, fmt.Errorf("nothing answers at %s: the Pods of this plane are simulated, and that is %s", address, what)
				}
			}
			return dial(ctx, protocol, address)
		}
	}
	to.Companion = func(ctx context.Context, api kind.API) (wait func(), err error) {
		c := cluster.New(api, to.Logger)
		nodes.Add(c)
		if cfg.Scope == Everything {
			scheduler.Add(c)
			workloads.Add(c)
			network.Add(c)
			volumes.Add(c)
		}
		if wait, err = c.Run(ctx, func() error { return cfg.furnish(ctx, c) }); err != nil {
			return nil, fmt.Errorf("start the simulation: %w", err)
		}
		running.Store(c)
		return wait, nil
	}
}

// furnish creates what the first client expects to find.
func (cfg Config) furnish(ctx context.Context, c *cluster.Cluster) error {
	var writes errgroup.Group
	writes.Go(func() error { return nodes.Register(ctx, c, cfg.Nodes.count()) })
	if cfg.Scope == Everything {
		writes.Go(func() error { return volumes.ProvideDefaultClass(ctx, c) })
	}
	return writes.Wait()
}
