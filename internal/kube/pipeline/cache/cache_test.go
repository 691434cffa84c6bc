package cache

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
)

// A rig is one collection over a store of its own.
type rig struct {
	*Collection
	t       *testing.T
	backend storage.Backend
}

func open(t *testing.T, resource *kind.Resource) rig {
	quiet := slog.New(slog.DiscardHandler)
	member := must.Get(store.Start(store.Config{Dir: "store", FS: vfs.NewMem(), Logger: quiet}))
	t.Cleanup(func() { must.Do(member.Close()) })
	must.Do(member.WaitReady(t.Context()))
	backend := storage.NewLocal(member)
	keys := storage.New(backend, "/registry")
	c := must.Get(Start(t.Context(), keys, quiet))
	t.Cleanup(c.Close)
	return rig{must.Get(c.Open(t.Context(), keys.Folder(resource, nil))), t, backend}
}

func configMaps() *kind.Resource {
	return kind.Single(kind.Spec[*corev1.ConfigMap]{GroupVersion: corev1.SchemeGroupVersion, Names: kind.Names{Plural: "configmaps", Namespaced: true}})
}

func configMap(text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, Data: map[string]string{"text": text}}
}

// put writes an object as the registry does.
func (r rig) put(key string, obj kind.Object) *Entry {
	ctx, value := r.t.Context(), must.Get(r.folder.Value(r.t.Context(), key, obj))
	defer r.Draft(key, obj, value)()
	var replaces int64
	if current := must.Get(r.Get(key)); current != nil {
		replaces = current.Revision
	}
	before := r.cache.Position()
	outcome := must.Get(r.folder.Put(ctx, storage.Put{Key: key, Value: value, Revision: replaces}))
	must.Do(r.cache.Await(ctx, before, outcome))
	return r.Written(ctx, key, outcome.Revision, value)
}

func TestAWriteIsNotDecodedUnlessItsDraftCannotBeTrusted(t *testing.T) {
	resource, normalized := configMaps(), 0
	resource.ReadsBackAlike, resource.AfterRead = true, func(kind.Object) { normalized++ }
	r := open(t, resource)
	for text, want := range map[string]int{"plain": 1, "~": 2} { // Once for the draft, and once more if the value is decoded.
		normalized = 0
		entry := r.put("ns/a", configMap(text))
		if normalized != want {
			t.Errorf("%q was normalized %d times, want %d", text, normalized, want)
		}
		if got := must.Get(entry.Decode(t.Context())).(*corev1.ConfigMap); got.Data["text"] != text || got.ResourceVersion != fmt.Sprint(entry.Revision) {
			t.Errorf("%q at %d is read as %v", text, entry.Revision, got)
		}
	}
}

func TestAChangeWakesOnlyTheWatchersOfItsObject(t *testing.T) {
	r := open(t, configMaps())
	watchers := map[string]*Watcher{}
	for _, key := range []string{"a/root-ca", "b/root-ca"} {
		watchers[key] = must.Get(r.Watch(Topic{Facet{Sort: Identity}, key}, r.cache.Revision()))
	}
	r.put("a/root-ca", configMap(""))
	for key, want := range map[string]int{"a/root-ca": 1, "b/root-ca": 0} {
		if events, _, err := watchers[key].Take(); len(events) != want || err != nil {
			t.Errorf("the watcher of %s got %d events and %v", key, len(events), err)
		}
	}
}

func TestOnlyThisErasUncompactedChangesAreReplayed(t *testing.T) {
	r := open(t, configMaps())
	first := r.put("quiet/a", configMap("")).Revision
	var last int64
	for i := range maxHistoryBytes>>20 + 3 {
		last = r.put("busy/a", configMap(fmt.Sprint(i, strings.Repeat("x", 1<<20)))).Revision
	}
	wantExpired := func(when string, err error) {
		if _, expired := errors.AsType[*ExpiredError](err); !expired {
			t.Errorf("%s: got %v", when, err)
		}
	}
	if _, err := r.Watch(Topic{}, first); !errors.Is(err, ErrNotKept) {
		t.Fatalf("a watch from before the history in memory gave %v", err)
	}
	_, err := r.Watch(Topic{}, r.loadedAt-1)
	wantExpired("from before the load", err)

	none := func(events []*Event) error {
		if len(events) > 0 {
			return errors.New("another namespace's changes were read")
		}
		return nil
	}
	must.Get(r.Watch(Topic{}, must.Get(r.Replay(t.Context(), "quiet/", first, none))))
	must.Get(r.backend.Compact(t.Context(), &pb.CompactionRequest{Revision: last}))
	_, err = r.Replay(t.Context(), "quiet/", first, none)
	wantExpired("after a compaction", err)
}

func TestAListFromBeforeTheHistoryDecodesOnlyWhatHasChanged(t *testing.T) {
	r := open(t, configMaps())
	kept := r.put("ns/a", configMap("kept"))
	then := r.put("ns/b", configMap("then")).Revision
	r.put("ns/c", configMap("later"))
	for i := range maxHistoryBytes>>20 + 3 {
		r.put("ns/b", configMap(fmt.Sprint(i, strings.Repeat("x", 1<<20))))
	}
	snapshot := must.Get(r.Snapshot(then, Topic{}))
	var got []*Entry
	must.Do(snapshot.Scan(t.Context(), "ns/", "", func(entry *Entry) bool {
		got = append(got, entry)
		return true
	}))
	if snapshot.entries != nil || len(got) != 2 || got[0] != kept {
		t.Fatalf("the store's scan gave %v, want the cache's %p and one more", got, kept)
	}
	if old := must.Get(got[1].Decode(t.Context())).(*corev1.ConfigMap); old.Data["text"] != "then" || old.ResourceVersion != fmt.Sprint(then) {
		t.Errorf("the changed object is read at %s as %.20q", old.ResourceVersion, old.Data["text"])
	}
	if count := must.Get(snapshot.Count(t.Context(), "ns/", "ns/b")); count != 1 {
		t.Errorf("counted %d from the second of two", count)
	}
}

// things has three versions. Its conversion counts its calls, and pads each object.
func things(calls *int, padding int) *kind.Resource {
	resource := &kind.Resource{Prefix: "things", JSON: true}
	for _, version := range []string{"v1", "v2", "v3"} {
		resource.Versions = append(resource.Versions, kind.Define(kind.Spec[*unstructured.Unstructured]{
			GroupVersion: schema.GroupVersion{Group: "example.com", Version: version}, Names: kind.Names{Plural: "things", Kind: "Thing"},
		}))
	}
	resource.ConvertAll = func(_ context.Context, objects []kind.Object, to *kind.Kind) ([]kind.Object, error) {
		*calls++
		for _, obj := range objects {
			obj.GetObjectKind().SetGroupVersionKind(to.GVK())
			obj.SetAnnotations(map[string]string{"padding": strings.Repeat("x", padding)})
		}
		return objects, nil
	}
	return resource
}

func (r rig) putThings(count, size int) (entries []*Entry) {
	for i := range count {
		obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Thing", "spec": strings.Repeat("x", size)}}
		entries = append(entries, r.put(fmt.Sprint(i), obj))
	}
	return entries
}

func TestConversionsGoInBatchesAndLastAsLongAsTheirObjects(t *testing.T) {
	calls := 0
	r := open(t, things(&calls, 0))
	v2, entries := r.resource.Versions[1], r.putThings(8, maxBatchBytes/4)
	for range 2 {
		for i, ready := range must.Get(AppendIn(t.Context(), nil, entries, v2)) {
			if obj := must.Get(ready.Decode()).(kind.Object); ready.Kind != v2 || obj.GetResourceVersion() != fmt.Sprint(entries[i].Revision) {
				t.Errorf("entry %d came back as %s at %s", i, ready.Kind.Version, obj.GetResourceVersion())
			}
		}
	}
	if calls != 2 {
		t.Errorf("two reads of two batches made %d calls", calls)
	}
	r.putThings(8, 1)
	must.Get(entries[0].In(t.Context(), v2))
	if r.conversions.bytes != 0 {
		t.Errorf("%d bytes are kept of replaced objects", r.conversions.bytes)
	}
}

func TestKeptConversionsAreBounded(t *testing.T) {
	calls := 0
	r := open(t, things(&calls, keptBeyond/8))
	entries := r.putThings(10, 1)
	for _, k := range r.resource.Versions[1:] {
		must.Get(AppendIn(t.Context(), nil, entries, k))
		calls = 0
		if must.Get(entries[0].In(t.Context(), k)); calls > 0 {
			t.Errorf("the version that was just read, %s, isn't kept", k.Version)
		}
		if limit := keptPerStored*r.Bytes() + keptBeyond; r.conversions.bytes > limit {
			t.Errorf("%d bytes are kept, past %d", r.conversions.bytes, limit)
		}
	}
}
