package registry_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
)

// A laggingBackend holds changes back from a server's cache until the server next asks the store something.
type laggingBackend struct {
	storage.Backend
	gate    sync.RWMutex
	lagging atomic.Bool
}

func (b *laggingBackend) lag() {
	b.gate.Lock()
	b.lagging.Store(true)
}

func (b *laggingBackend) resume() {
	if b.lagging.Swap(false) {
		b.gate.Unlock()
	}
}

func (b *laggingBackend) Revision(ctx context.Context) (int64, error) {
	defer b.resume()
	return b.Backend.Revision(ctx)
}

func (b *laggingBackend) Txn(ctx context.Context, r *pb.TxnRequest) (*pb.TxnResponse, error) {
	defer b.resume()
	return b.Backend.Txn(ctx, r)
}

func (b *laggingBackend) Follow(changes storage.Changes) storage.Feed {
	return laggingFeed{b.Backend.Follow(changes), b}
}

type laggingFeed struct {
	storage.Feed
	backend *laggingBackend
}

func (f laggingFeed) Next(ctx context.Context) (storage.Batch, error) {
	batch, err := f.Feed.Next(ctx)
	f.backend.gate.RLock()
	defer f.backend.gate.RUnlock()
	return batch, err
}

// startGraceful serves ConfigMaps that go as Pods do, and that the key "held" keeps as a Namespace's contents would.
func startGraceful(t *testing.T, config registry.Config) plane {
	config.Resources = []*kind.Resource{kind.Single(kind.Spec[*corev1.ConfigMap]{
		GroupVersion: corev1.SchemeGroupVersion, Names: kind.Names{Plural: "configmaps", Namespaced: true},
		Deletion: kind.Deletion[*corev1.ConfigMap]{
			GracePeriod: func(_ *corev1.ConfigMap, options *metav1.DeleteOptions) bool {
				kind.Fill(&options.GracePeriodSeconds, 30)
				return true
			},
			Held: func(c *corev1.ConfigMap) bool { return c.Data["held"] != "" },
		},
	})}
	config.CompactEvery = registry.Never
	return plane{registrytest.StartWith(t, config), t}
}

func TestNoWriteSucceedsOnTheWordOfAStaleCache(t *testing.T) {
	dry := func(r kind.Ref) kind.Ref { r.DryRun = true; return r }
	unchanged := func(kind.Object) error { return nil }
	remove := func(p plane) error { return p.Delete(p.t.Context(), ref("a"), nil) }
	for name, c := range map[string]struct {
		before func(plane)
		write  func(plane) error
	}{
		"a delete within the grace period": {func(p plane) { must.Do(remove(p)) }, remove},
		"a delete of what is held":         {func(p plane) { p.edit("a", func(data map[string]string) { data["held"] = "yes" }) }, remove},
		"a dry run of a delete":            {write: func(p plane) error { return p.Delete(p.t.Context(), dry(ref("a")), nil) }},
		"an update that changes nothing":   {write: func(p plane) error { _, err := p.Update(p.t.Context(), ref("a"), unchanged); return err }},
		"a dry run of an update":           {write: func(p plane) error { _, err := p.Update(p.t.Context(), dry(ref("a")), unchanged); return err }},
	} {
		t.Run(name, func(t *testing.T) {
			backend := registrytest.NewBackend(t)
			slow := &laggingBackend{Backend: backend}
			stale := startGraceful(t, registry.Config{Backend: slow})
			stale.create("a")
			if c.before != nil {
				c.before(stale)
			}
			slow.lag()
			defer slow.resume()
			must.Get(backend.Txn(t.Context(), &pb.TxnRequest{Success: []*pb.RequestOp{{
				Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte("/registry/configmaps/ns/a")}},
			}}}))
			if err := c.write(stale); !apierrors.IsNotFound(err) {
				t.Errorf("got %v for an object that is gone", err)
			}
		})
	}
}

func TestADeleteOfACollectionSeesEveryAcknowledgedObject(t *testing.T) {
	backend := registrytest.NewBackend(t)
	slow := &laggingBackend{Backend: backend}
	stale, other := start(t, registry.Config{Backend: slow, CompactEvery: registry.Never}, 0), start(t, registry.Config{Backend: backend}, 0)
	slow.lag()
	defer slow.resume()
	other.create("a")
	e, c := stale.call()
	if page := must.Get(e.DeleteCollection(c, registry.Query{ResourceVersion: "0"}, &metav1.DeleteOptions{})); len(page.Items) != 1 {
		t.Errorf("deleted %d objects", len(page.Items))
	}
}

func TestWritersOfOneObjectDoTheirWorkOnce(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		p := start(t, registry.Config{}, 0)
		p.create("a")
		var attempts atomic.Int64
		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() {
				p.edit("a", func(data map[string]string) {
					attempts.Add(1)
					time.Sleep(time.Millisecond)
					increment(data)
				})
			})
		}
		writers.Wait()
		if got := must.Get(kind.Get[*corev1.ConfigMap](t.Context(), p, ref("a"))).Data["n"]; got != "20" || attempts.Load() != 20 {
			t.Errorf("counted to %s in %d attempts", got, attempts.Load())
		}
	})
}

// So does a webhook that updates the object that it is asked about.
func TestAWriteMayWaitForAnotherOfTheSameObject(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		p := start(t, registry.Config{}, 0)
		p.create("a")
		inner := sync.OnceFunc(func() { p.edit("a", increment) })
		p.edit("a", func(data map[string]string) { inner(); increment(data) })
		if n, _ := strconv.Atoi(must.Get(kind.Get[*corev1.ConfigMap](t.Context(), p, ref("a"))).Data["n"]); n != 2 {
			t.Errorf("counted to %d", n)
		}
	})
}
