package housekeeping

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// gathering is the pause between two readings of the changes, so that a busy server wakes us once for many writes.
	gathering    = 5 * time.Millisecond
	observeRetry = time.Second
)

// An inventory knows the lifecycle of every served object, and tells the controllers what changes.
type inventory struct {
	api         kind.API
	aggregated  kind.Delegates
	controllers []controller
	// watcher, if set, is the controller for which aggregated servers are watched.
	watcher  *house
	watching sync.WaitGroup
	// retries are called when webhooks or policies change, which may have been refusing the controllers' writes, or aggregated servers do.
	retries []func()

	// unread is all that observers touch. It stays short: a change is read in a small part of the time that its write took.
	unreadMu sync.Mutex
	unread   []sighting
	// relisted are remote resources whose watch had a gap, in which an owner may have come and gone unseen.
	relisted []*resource
	wake     wake.Signal

	mu        sync.Mutex
	catalog   *kind.Catalog // The one that is followed in full.
	resources map[schema.GroupResource]*resource
	remotes   map[schema.GroupResource]*resource
	// delegations are those of the catalog that was last seen.
	delegations []kind.Delegation
	stopped     bool
	kinds       map[kindName]*resource
	families    families
	// unreadable holds the objects of which only the address is known.
	unreadable map[address]*object
}

// A kindName is a served kind, as an owner reference spells it.
type kindName struct{ apiVersion, kind string }

// A sighting is one change to an object, as the inventory is told of it.
type sighting struct {
	address
	// read is nil if the object was deleted.
	read func() (kind.Lifecycle, error)
}

func newInventory(api kind.API, aggregated kind.Delegates) *inventory {
	return &inventory{
		api: api, aggregated: aggregated, wake: wake.New(),
		resources: map[schema.GroupResource]*resource{}, families: families{}, unreadable: map[address]*object{},
	}
}

// run follows the changes until ctx ends. A change of the catalog wakes it too, through its CRD or the aggregator.
func (inv *inventory) run(ctx context.Context) {
	if inv.aggregated != nil {
		inv.aggregated.OnChange(inv.wake.Raise)
		defer inv.stopWatching()
	}
	for {
		var retry <-chan time.Time
		if err := inv.look(func() {}); err != nil {
			retry = time.After(observeRetry)
		}
		time.Sleep(gathering)
		select {
		case <-inv.wake:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// view calls read on an inventory that has every write acknowledged so far. Only read, and what the inventory calls, may look inside it.
func (inv *inventory) view(ctx context.Context, read func()) error {
	if err := inv.api.Sync(ctx); err != nil {
		return err
	}
	return inv.look(read)
}

func (inv *inventory) look(read func()) error {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	changes, served, err := inv.followCatalog()
	inv.unreadMu.Lock()
	served, inv.relisted = append(served, inv.relisted...), nil
	inv.unreadMu.Unlock()
	// Controllers are told only now, or at a start they would see dependents before their owners.
	changes = inv.readSightings(changes, nil)
	inv.tell(changes)
	for _, c := range inv.controllers {
		for _, r := range served {
			if c.served != nil {
				c.served(r)
			}
		}
	}
	if err == nil {
		read()
	}
	return err
}

func (inv *inventory) tell(changes []change) {
	for _, change := range changes {
		for _, c := range inv.controllers {
			c.changed(change)
		}
	}
	if slices.ContainsFunc(changes, func(c change) bool { return c.resource.name.Group == admissionv1.GroupName }) {
		inv.retryAll()
	}
}

func (inv *inventory) retryAll() {
	for _, retry := range inv.retries {
		retry()
	}
}

// followCatalog observes what is newly served, and forgets what no longer is.
func (inv *inventory) followCatalog() (changes []change, served []*resource, err error) {
	catalog := inv.api.Catalog()
	if inv.aggregated != nil {
		catalog = inv.aggregated.Catalog()
	}
	if catalog == inv.catalog {
		return nil, nil, nil
	}
	withdrawn := maps.Clone(inv.resources)
	inv.kinds = map[kindName]*resource{}
	for _, source := range catalog.Resources {
		if !source.Stored().Serves("watch") {
			continue
		}
		r := inv.resourceFor(catalog, source)
		delete(withdrawn, r.name)
		if r.source != source {
			var failure error
			changes, failure = inv.observe(changes, r, source)
			served, err = append(served, r), errors.Join(err, failure)
		}
	}
	for _, r := range withdrawn {
		changes = inv.withdraw(changes, r)
		delete(inv.resources, r.name)
	}
	changes, served = inv.followDelegations(changes, served, catalog.Delegations)
	if inv.catalog = catalog; err != nil {
		inv.catalog = nil
	}
	return changes, served, err
}

func (inv *inventory) resourceFor(catalog *kind.Catalog, source *kind.Resource) *resource {
	name := source.Stored().GroupResource()
	r := inv.resources[name]
	if r == nil {
		r = &resource{name: name, stop: func() {}, objects: map[string]map[string]*object{}}
		inv.resources[name] = r
	}
	// The stored version needs no conversion, but webhooks are registered for served ones.
	r.version.Store(source.Versions[max(0, slices.IndexFunc(source.Versions, func(k *kind.Kind) bool { return !k.Unserved }))])
	var own, delegated bool
	for _, k := range source.Versions {
		switch {
		case k.Unserved:
		case catalog.Delegates(k.GroupVersion):
			delegated = true
		default:
			own = true
			inv.name(r, k.APIVersion(), k.Kind)
		}
	}
	r.hidden = delegated && !own
	return r
}

// name lets owner references find a resource.
func (inv *inventory) name(r *resource, apiVersion, kind string) {
	inv.kinds[kindName{apiVersion, kind}], inv.kinds[kindName{apiVersion, strings.ToLower(kind)}] = r, r
}

// withdraw forgets a resource's objects. They aren't gone: they may be served again.
func (inv *inventory) withdraw(changes []change, r *resource) []change {
	r.stop()
	changes, r.withdrawn = inv.readSightings(changes, nil), true
	for o := range r.all {
		changes = inv.put(changes, o.address, nil)
	}
	return changes
}

// observe lists a resource afresh. What the list lacks was deleted while no one was observing.
func (inv *inventory) observe(changes []change, r *resource, source *kind.Resource) ([]change, error) {
	r.stop()
	r.source, r.stop = nil, func() {}
	changes = inv.readSightings(changes, nil)
	unlisted := map[address]bool{}
	for o := range r.all {
		unlisted[o.address] = true
	}
	stop, err := inv.api.Observe(source.Stored().GVR(), func(c kind.Change) { inv.sight(r, c) })
	if err != nil {
		return changes, err
	}
	r.source, r.stop = source, stop
	changes = inv.readSightings(changes, unlisted)
	for at := range unlisted {
		changes = inv.record(changes, sighting{address: at})
	}
	return changes, nil
}

// sight runs before the write returns.
func (inv *inventory) sight(r *resource, c kind.Change) {
	s := sighting{address: address{r, c.Namespace, c.Name}}
	if !c.Deleted {
		s.read = c.Lifecycle
	}
	inv.enqueue(s)
}

func (inv *inventory) enqueue(s sighting) {
	inv.unreadMu.Lock()
	inv.unread = append(inv.unread, s)
	inv.unreadMu.Unlock()
	inv.wake.Raise()
}

// readSightings records what observers have queued, and strikes it off unlisted.
func (inv *inventory) readSightings(changes []change, unlisted map[address]bool) []change {
	inv.unreadMu.Lock()
	sightings := inv.unread
	inv.unread = nil
	inv.unreadMu.Unlock()
	changes = slices.Grow(changes, len(sightings))
	for _, s := range sightings {
		if !s.resource.withdrawn {
			changes = inv.record(changes, s)
		}
		delete(unlisted, s.address)
	}
	return changes
}

func (inv *inventory) record(changes []change, s sighting) []change {
	before := s.object()
	if s.read == nil {
		if before != nil {
			inv.families.bury(before.uid)
		}
		return inv.put(changes, s.address, nil)
	}
	after, _ := readObject(s.address, s.read) // Whoever needs an unreadable object reports it.
	if before != nil && before.sameLifecycle(after) {
		return append(changes, change{s.address, before, before})
	}
	return inv.put(changes, s.address, after)
}

func (inv *inventory) put(changes []change, at address, after *object) []change {
	before, objects := at.object(), at.resource.objects
	switch {
	case after != nil:
		if objects[at.namespace] == nil {
			objects[at.namespace] = map[string]*object{}
		}
		objects[at.namespace][at.name] = after
	case before == nil:
		return changes
	default:
		if delete(objects[at.namespace], at.name); len(objects[at.namespace]) == 0 {
			delete(objects, at.namespace)
		}
	}
	if delete(inv.unreadable, at); after != nil && after.reread != nil {
		inv.unreadable[at] = after
	}
	inv.families.replace(before, after)
	return append(changes, change{at, before, after})
}

// rereadAll tries again to read the objects of a namespace, or with "" of all, that couldn't be. It fails if one still can't.
func (inv *inventory) rereadAll(namespace string) error {
	for at, o := range inv.unreadable {
		if namespace != "" && at.namespace != namespace {
			continue
		}
		after, err := readObject(at, o.reread)
		if err != nil {
			return fmt.Errorf("read %s: %w", at, err)
		}
		inv.tell(inv.put(nil, at, after))
	}
	return nil
}

// in returns the objects of a built-in resource in one namespace, or the cluster's own for "", by name.
func (inv *inventory) in(gvr schema.GroupVersionResource, namespace string) map[string]*object {
	if r := inv.resources[gvr.GroupResource()]; r != nil {
		return r.objects[namespace]
	}
	return nil
}

// object returns what is at an address now, or nil.
func (a address) object() *object { return a.resource.objects[a.namespace][a.name] }

func (r *resource) all(yield func(*object) bool) {
	for _, names := range r.objects {
		for _, o := range names {
			if !yield(o) {
				return
			}
		}
	}
}
