package housekeeping

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	// remoteWatchTime is when a watch is renewed, in case its connection has died unnoticed.
	remoteWatchTime = 10 * time.Minute
	// firstRemotePause is the least time between two lists or watches of one resource.
	firstRemotePause = 200 * time.Millisecond
)

// followDelegations keeps a remote resource for each that an aggregated server has, in the version that the server prefers.
func (inv *inventory) followDelegations(changes []change, served []*resource, delegations []kind.Delegation) ([]change, []*resource) {
	if len(delegations)+len(inv.delegations) == 0 {
		return changes, served
	}
	before := inv.remotes
	inv.delegations, inv.remotes = delegations, map[schema.GroupResource]*resource{}
	for _, d := range slices.SortedStableFunc(slices.Values(delegations), func(a, b kind.Delegation) int { return cmp.Compare(b.VersionPriority, a.VersionPriority) }) {
		for _, found := range d.Resources {
			if found.ResponseKind == nil || found.ResponseKind.Kind == "" { // It has only subresources.
				continue
			}
			k := &kind.Kind{GroupVersion: d.GroupVersion}
			k.Plural, k.Kind, k.Namespaced, k.Verbs = found.Resource, found.ResponseKind.Kind, found.Scope == apidiscoveryv2.ScopeNamespace, found.Verbs
			name := k.GroupResource()
			switch known := before[name]; {
			case inv.remotes[name] != nil:
			case known != nil && sameRoute(known.version.Load(), k):
				inv.remotes[name] = known
			default:
				inv.remotes[name] = inv.newRemote(k)
			}
			inv.name(inv.remotes[name], k.APIVersion(), k.Kind)
		}
	}
	for name, r := range before {
		if inv.remotes[name] != r {
			changes = inv.withdraw(changes, r)
		}
	}
	for name, r := range inv.remotes {
		if before[name] != r {
			served = append(served, r)
		}
	}
	inv.retryAll()
	return changes, served
}

func sameRoute(a, b *kind.Kind) bool {
	return a.GVK() == b.GVK() && a.Namespaced == b.Namespaced && slices.Equal(a.Verbs, b.Verbs)
}

// watchable is the real collector's rule for which resources it follows.
func watchable(k *kind.Kind) bool { return k.Serves("list") && k.Serves("watch") && k.Serves("delete") }

func (inv *inventory) newRemote(k *kind.Kind) *resource {
	r := &resource{name: k.GroupResource(), remote: true, stop: func() {}, objects: map[string]map[string]*object{}}
	r.version.Store(k)
	if inv.watcher != nil && !inv.stopped && watchable(k) {
		var ctx context.Context
		ctx, r.stop = context.WithCancel(context.Background())
		w := &remoteWatch{inv, r, sets.New[address]()}
		inv.watching.Go(func() { w.run(ctx) })
	}
	return r
}

func (inv *inventory) stopWatching() {
	inv.mu.Lock()
	inv.stopped = true
	for _, r := range inv.remotes {
		r.stop()
	}
	inv.mu.Unlock()
	inv.watching.Wait()
}

// delegates reports whether an aggregated server has a version.
func (inv *inventory) delegates(apiVersion string) bool {
	return slices.ContainsFunc(inv.delegations, func(d kind.Delegation) bool { return d.String() == apiVersion })
}

// A remoteWatch tells the inventory of one remote resource's objects, as an observer does of local ones.
type remoteWatch struct {
	inventory *inventory
	resource  *resource
	known     sets.Set[address]
}

func (w *remoteWatch) run(ctx context.Context) {
	var version string // Empty while a list is due.
	for pause := firstRemotePause; ; {
		err := work.Contain(func() (err error) {
			if version == "" {
				version, err = w.list(ctx)
			}
			if err == nil {
				version, err = w.watch(ctx, version)
			}
			return err
		})
		if err == nil {
			pause = firstRemotePause
		} else if version = ""; pause < work.SlowestRetry {
			if pause = min(2*pause, work.SlowestRetry); pause == work.SlowestRetry {
				w.inventory.watcher.log.Warn("an aggregated server's objects can't be watched, so they aren't collected", "resource", w.resource.name.String(), "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (w *remoteWatch) list(ctx context.Context) (version string, err error) {
	unlisted := w.known.Clone()
	version, err = w.inventory.watcher.listRemote(ctx, w.resource, "", func(obj metav1.Object) { unlisted.Delete(w.see(obj, false)) })
	if err != nil {
		return "", err
	}
	for at := range unlisted {
		w.known.Delete(at)
		w.inventory.enqueue(sighting{address: at})
	}
	w.inventory.unreadMu.Lock()
	defer w.inventory.unreadMu.Unlock()
	w.inventory.relisted = append(w.inventory.relisted, w.resource)
	w.inventory.wake.Raise()
	return version, nil
}

// watch returns the version from which to go on.
func (w *remoteWatch) watch(ctx context.Context, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, remoteWatchTime)
	defer cancel()
	stream, err := w.inventory.watcher.collection(w.resource, "").Watch(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
	if err != nil {
		return "", err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		obj, isObject := event.Object.(metav1.Object)
		switch {
		case ctx.Err() != nil:
			return version, nil
		case event.Type == watch.Error || !isObject:
			return "", fmt.Errorf("watch: %w", apierrors.FromObject(event.Object))
		case event.Type != watch.Bookmark:
			w.see(obj, event.Type == watch.Deleted)
		}
		version = obj.GetResourceVersion()
	}
	return version, nil
}

func (w *remoteWatch) see(obj metav1.Object, deleted bool) address {
	s := sighting{address: address{w.resource, obj.GetNamespace(), obj.GetName()}}
	if deleted {
		w.known.Delete(s.address)
	} else {
		w.known.Insert(s.address)
		s.read = readerOf(obj)
	}
	w.inventory.enqueue(s)
	return s.address
}

// remotesWith returns the remote resources of a sort, and the versions whose servers may have others, since they aren't answering.
func (inv *inventory) remotesWith(wanted func(*kind.Kind) bool) (remotes []*resource, undiscovered []kind.Delegation) {
	for _, r := range inv.remotes {
		if wanted(r.version.Load()) {
			remotes = append(remotes, r)
		}
	}
	for _, d := range inv.delegations {
		if d.Stale {
			undiscovered = append(undiscovered, d)
		}
	}
	return remotes, undiscovered
}
