// Package housekeeping does those jobs of kube-controller-manager without which an API server alone misleads:
// it collects garbage, empties namespaces, and keeps up the objects and finalizers that every cluster has.
//   - Controllers wake on changes. Only what an aggregated server holds is ever polled, and a writer waits only for its change to be queued.
//   - All that is left to do shows in the objects, so a start takes up whatever a crash left.
//   - An object is deleted only on a view that has every acknowledged write, and only if it is still the one that was judged.
//   - What an aggregated server holds is judged only by that server's word, and not being able to ask is no evidence.
//   - Writes pass admission, are audited and have the real controllers' outcomes, so both may run at once.
package housekeeping

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson/internal/kube/guard/auditlog"
	"github.com/keelson/keelson/internal/kube/guard/quota"
	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// concurrentWrites lets one controller's writes share the store's syncs.
	concurrentWrites = 16
	// firstChoresTimeout is the longest that a webhook which hangs can hold up a start.
	firstChoresTimeout = 5 * time.Second
)

// Config says which controllers run. The zero value runs none.
type Config struct {
	Controllers Selection
	// RootCA is the PEM bundle by which Pods verify the API server. Without one, none is published.
	RootCA *wake.Changing[[]byte]
}

// Parts are the other parts of the server that the controllers use.
type Parts struct {
	API kind.API
	// Aggregated is nil for a server that delegates nothing.
	Aggregated kind.Delegates
	// Quotas is the keeper that admission charges.
	Quotas *quota.Keeper
	// SignToken makes the token of a service-account-token Secret. Without it, none is filled in.
	SignToken func(*corev1.ServiceAccount, *corev1.Secret) (string, error)
	Audit     auditlog.Trail
	Logger    *slog.Logger
}

// A house is what one controller works with.
type house struct {
	name string
	api  kind.API
	// remote calls aggregated servers in the actor's name.
	remote    func() dynamic.Interface
	trail     auditlog.Trail
	inventory *inventory
	quotas    *quota.Keeper
	rootCA    *wake.Changing[[]byte]
	signToken func(*corev1.ServiceAccount, *corev1.Secret) (string, error)
	actor     *kind.Actor
	log       *slog.Logger
}

// A controller turns changes into work. The inventory calls changed and served under its lock, so they only queue.
type controller struct {
	changed func(change)
	// served, if set, learns of a resource that is new, has new versions or has been listed again.
	served func(*resource)
	// first, if set, does what a new plane's first client expects to find done. It can't use the inventory yet.
	first func(context.Context) error
	work  func(context.Context)
}

// Start does the chosen controllers' first chores, and leaves them running until ctx ends. Wait returns when they have stopped.
func Start(ctx context.Context, cfg Config, parts Parts) (wait func()) {
	inventory := newInventory(parts.API, parts.Aggregated)
	for _, c := range catalog() {
		if cfg.Controllers.names.Has(c.name) {
			actor := work.ActorOf(c.account)
			inventory.controllers = append(inventory.controllers, c.build(&house{
				api: parts.Audit.API(parts.API), trail: parts.Audit, inventory: inventory, quotas: parts.Quotas, rootCA: cfg.RootCA, signToken: parts.SignToken,
				remote: sync.OnceValue(func() dynamic.Interface { return parts.Aggregated.Client(actor.User) }),
				name:   c.name, actor: actor, log: parts.Logger.With("controller", c.name),
			}))
		}
	}
	if len(inventory.controllers) == 0 {
		return func() {}
	}
	doFirstChores(ctx, inventory.controllers)
	var running sync.WaitGroup
	for _, c := range inventory.controllers {
		running.Go(func() { c.work(ctx) })
	}
	running.Go(func() { inventory.run(ctx) })
	return running.Wait
}

func doFirstChores(ctx context.Context, controllers []controller) {
	ctx, cancel := context.WithTimeout(ctx, firstChoresTimeout)
	defer cancel()
	var doing sync.WaitGroup
	defer doing.Wait()
	for _, c := range controllers {
		if c.first != nil {
			doing.Go(func() { _ = work.Contain(func() error { return c.first(ctx) }) }) // Its work tries again, and reports.
		}
	}
}

// newQueue returns a queue whose tasks are tried again at once when webhooks or policies change.
func newQueue[T comparable](h *house) work.Queue[T] {
	q := work.NewQueue[T](h.name, h.log)
	h.inventory.retries = append(h.inventory.retries, q.Retry)
	return q
}

// writing makes ref one for this controller's writes.
func (h *house) writing(ref kind.Ref) kind.Ref {
	ref.Admit, ref.As = true, h.actor
	return ref
}
