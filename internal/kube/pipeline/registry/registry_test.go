package registry_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/sim"
)

var configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")

// A plane is a registry that serves only a bare ConfigMap.
type plane struct {
	*registry.Registry
	t *testing.T
}

func start(t *testing.T, config registry.Config, ttl time.Duration) plane {
	resource := kind.Single(kind.Spec[*corev1.ConfigMap]{GroupVersion: corev1.SchemeGroupVersion, Names: kind.Names{Plural: "configmaps", Namespaced: true}})
	resource.TTL, config.Resources = ttl, []*kind.Resource{resource}
	if config.Backend == nil {
		config.Backend = registrytest.NewBackend(t)
	}
	return plane{registrytest.StartWith(t, config), t}
}

func ref(name string) kind.Ref { return kind.Ref{Resource: configMaps, Namespace: "ns", Name: name} }

func (p plane) create(name string) string {
	p.t.Helper()
	obj, err := p.Create(p.t.Context(), ref(""), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"n": "0"}})
	if err != nil {
		p.t.Fatal(err)
	}
	return obj.GetResourceVersion()
}

func (p plane) edit(name string, change func(data map[string]string)) string {
	obj, err := kind.Update(p.t.Context(), p, ref(name), func(c *corev1.ConfigMap) error {
		change(c.Data)
		return nil
	})
	if err != nil {
		p.t.Error(err)
		return ""
	}
	return obj.ResourceVersion
}

func increment(data map[string]string) {
	n, _ := strconv.Atoi(data["n"])
	data["n"] = strconv.Itoa(n + 1)
}

func (p plane) call() (*registry.Endpoint, *registry.Call) {
	e, _ := p.Endpoint(configMaps, "")
	return e, &registry.Call{Request: kind.Request{Context: p.t.Context(), Ref: ref("")}}
}

// recorder is a client that takes events only as fast as the test reads them.
type recorder chan string

func (recorder) Open() error  { return nil }
func (recorder) Flush() error { return nil }

func (r recorder) Send(what watch.EventType, get func() (codec.Item, error), _ *cache.Event) error {
	item, err := get()
	if err != nil {
		return err
	}
	obj, err := item.Decode()
	if err == nil {
		r <- fmt.Sprint(what, " ", obj.(*corev1.ConfigMap).Name, " ", obj.(*corev1.ConfigMap).Data["n"])
	}
	return err
}

// watch returns the events after a resourceVersion, then the error that ended them, if any.
func (p plane) watch(after string, bookmarks bool) recorder {
	events := make(recorder)
	e, c := p.call()
	go func() {
		defer close(events)
		if err := e.Watch(c, registry.WatchQuery{Query: registry.Query{ResourceVersion: after}, Bookmarks: bookmarks}, events); err != nil {
			events <- string(apierrors.ReasonForError(err))
		}
	}()
	return events
}

func (r recorder) want(t *testing.T, events ...string) {
	t.Helper()
	for _, want := range events {
		if got := <-r; got != want {
			t.Fatalf("got event %q, want %q", got, want)
		}
	}
}

func TestServersOnOneStoreLoseNoUpdate(t *testing.T) {
	backend := registrytest.NewBackend(t)
	servers := []plane{start(t, registry.Config{Backend: backend}, 0), start(t, registry.Config{Backend: backend}, 0)}
	events := servers[1].watch(servers[0].create("counter"), false)
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			for range 25 {
				servers[i%2].edit("counter", increment)
			}
		})
	}
	writers.Wait()
	for n := 1; n <= 200; n++ {
		events.want(t, fmt.Sprint("MODIFIED counter ", n))
	}
}

func TestObserversHaveSeenAWriteWhenItReturns(t *testing.T) {
	p := start(t, registry.Config{}, 0)
	p.create("before")
	var seen []string
	stop, err := p.Observe(configMaps, func(c kind.Change) { seen = append(seen, fmt.Sprint(c.Name, " ", c.Deleted)) })
	if err != nil {
		t.Fatal(err)
	}
	p.create("after")
	if err := p.Delete(t.Context(), ref("before"), nil); err != nil {
		t.Fatal(err)
	}
	if want := []string{"before false", "after false", "before true"}; !slices.Equal(seen, want) {
		t.Errorf("saw %v, want %v", seen, want)
	}
	stop()
	if p.create("unseen"); len(seen) != 3 {
		t.Errorf("saw %v after stopping", seen)
	}
}

func TestCompactionEndsOldRevisions(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		p := start(t, registry.Config{}, 0)
		synctest.Wait() // The first round notes the empty store.
		old := p.create("a")
		p.create("b")
		e, c := p.call()
		page, err := e.List(c, registry.Query{Limit: 1})
		if err != nil {
			t.Fatal(err)
		}
		latest := p.edit("b", increment)
		time.Sleep(9 * time.Minute)
		p.watch(old, false).want(t, "ADDED b 0", "MODIFIED b 1")

		time.Sleep(2 * time.Minute)
		p.watch(old, false).want(t, "Expired")
		_, err = e.List(c, registry.Query{Continue: page.Continue})
		gone, _ := errors.AsType[*apierrors.StatusError](err)
		if !apierrors.IsResourceExpired(err) {
			t.Fatalf("continuing a compacted list gave %v", err)
		}
		if page, err = e.List(c, registry.Query{Continue: gone.ErrStatus.Continue}); err != nil || len(page.Items) != 1 {
			t.Fatalf("going on regardless gave %+v, %v", page, err)
		}
		p.watch(latest, true).want(t, "BOOKMARK  ")
	})
}

func TestAListGoesOnAfterARestart(t *testing.T) {
	backend := registrytest.NewBackend(t)
	before := start(t, registry.Config{Backend: backend}, 0)
	for _, name := range []string{"a", "b", "c"} {
		before.create(name)
	}
	e, c := before.call()
	first, err := e.List(c, registry.Query{Limit: 1})
	if err != nil {
		t.Fatal(err)
	}
	before.create("d")
	e, c = start(t, registry.Config{Backend: backend}, 0).call()
	second, err := e.List(c, registry.Query{Limit: 1, Continue: first.Continue})
	if err != nil || second.ResourceVersion != first.ResourceVersion || len(second.Items) != 1 || *second.RemainingItemCount != 1 {
		t.Fatalf("got %+v, %v after %+v", second, err, first)
	}
}

func TestObjectsWithATTLExpire(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		p := start(t, registry.Config{}, time.Hour)
		began := time.Now()
		p.watch(p.create("event"), false).want(t, "DELETED event 0")
		if lived := time.Since(began); lived < time.Hour || lived > time.Hour+2*time.Minute {
			t.Errorf("the object lived for %v", lived)
		}
	})
}

func TestASlowWatcherIsEndedWithNoGap(t *testing.T) {
	p := start(t, registry.Config{}, 0)
	events := p.watch(p.create("big"), false)
	p.edit("big", func(data map[string]string) { data["n"], data["filler"] = "1", strings.Repeat("x", 1<<20) })
	events.want(t, "MODIFIED big 1")
	const writes = 150
	for range writes {
		p.edit("big", increment)
	}
	n := 1
	for event := range events {
		if n++; event != fmt.Sprint("MODIFIED big ", n) {
			t.Fatalf("event %d is %q", n, event)
		}
	}
	if n > writes {
		t.Error("the watcher's backlog had no bound")
	}
}

// rotatingKey marks what it writes with its generation, and calls other marks stale.
type rotatingKey struct{ generation atomic.Int32 }

func (k *rotatingKey) prefix() []byte { return []byte{byte(k.generation.Load())} }

func (k *rotatingKey) TransformToStorage(_ context.Context, data []byte, _ value.Context) ([]byte, error) {
	return append(k.prefix(), data...), nil
}

func (k *rotatingKey) TransformFromStorage(_ context.Context, data []byte, _ value.Context) ([]byte, bool, error) {
	return data[1:], !bytes.HasPrefix(data, k.prefix()), nil
}

func TestAnUnchangedObjectIsStoredOnlyIfItsKeyIsStale(t *testing.T) {
	key, nothing := &rotatingKey{}, func(map[string]string) {}
	p := start(t, registry.Config{Transformer: func(schema.GroupResource) value.Transformer { return key }}, 0)
	created := p.create("a")
	if got := p.edit("a", nothing); got != created {
		t.Fatalf("an empty update moved %s to %s", created, got)
	}
	key.generation.Add(1)
	rewritten := p.edit("a", nothing)
	if again := p.edit("a", nothing); rewritten == created || again != rewritten {
		t.Fatalf("versions %s, %s, %s: want exactly one rewrite", created, rewritten, again)
	}
}

// lossyBackend drops the next batch of changes, and breaks the feed instead.
type lossyBackend struct {
	storage.Backend
	lose *atomic.Bool
}

type lossyFeed struct {
	storage.Feed
	lose *atomic.Bool
}

func (b lossyBackend) Follow(changes storage.Changes) storage.Feed {
	return lossyFeed{b.Backend.Follow(changes), b.lose}
}

func (f lossyFeed) Next(ctx context.Context) (storage.Batch, error) {
	batch, err := f.Feed.Next(ctx)
	if len(batch.Events) > 0 && f.lose.Swap(false) {
		return storage.Batch{}, errors.New("compacted")
	}
	return batch, err
}

func TestTheCacheRecoversFromABrokenFeed(t *testing.T) {
	backend := lossyBackend{registrytest.NewBackend(t), &atomic.Bool{}}
	p := start(t, registry.Config{Backend: backend}, 0)
	events := p.watch(p.create("a"), false)
	p.create("b")
	events.want(t, "ADDED b 0")
	present := map[string]bool{}
	if _, err := p.Observe(configMaps, func(c kind.Change) { present[c.Name] = !c.Deleted }); err != nil {
		t.Fatal(err)
	}
	backend.lose.Store(true)
	if err := p.Delete(t.Context(), ref("a"), nil); err != nil {
		t.Fatal(err)
	}
	events.want(t, "Expired")
	if _, err := p.Get(t.Context(), ref("a")); !apierrors.IsNotFound(err) || present["a"] || !present["b"] {
		t.Errorf("after the lost delete: get gives %v, the observer has %v", err, present)
	}
}
