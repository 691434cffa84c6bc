package watch

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store/mvcc"
)

func newHub(t *testing.T) *Hub {
	s, err := mvcc.Open("state", mvcc.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
	must.Pass(t, err)
	t.Cleanup(func() { must.Pass(t, s.Close()) })
	return NewHub(s)
}

func write(t *testing.T, h *Hub, change func(*mvcc.Writer)) {
	w := h.store.Write()
	change(w)
	changes, err := w.Commit()
	must.Pass(t, err)
	h.Publish(changes, w.Reveal)
}

func TestSlowSubscriberSeesWholeRevisionsInOrder(t *testing.T) {
	h, value := newHub(t), make([]byte, 300<<10)
	sub := h.Subscribe(Options{Key: []byte("a"), End: []byte("c"), PrevKV: true})
	for range 20 {
		write(t, h, func(w *mvcc.Writer) { w.Put([]byte("a"), value, 0); w.Put([]byte("b"), value, 0) })
	}
	if _, behind := h.Count(); behind != 1 {
		t.Fatal("the subscriber's buffer is not bounded")
	}
	sub.RequestProgress()
	next := int64(2)
	for done := false; !done; {
		b, err := sub.Next(t.Context())
		must.Pass(t, err)
		for i, e := range b.Events {
			if e.Kv.ModRevision != next || e.Kv.Key[0] != "ab"[i%2] || len(e.Kv.Value) != len(value) || e.PrevKv.GetVersion() != next-2 {
				t.Fatalf("event %d is %s at %d, want revision %d", i, e.Kv.Key, e.Kv.ModRevision, next)
			}
			next += int64(i % 2)
		}
		if done = b.Progress; b.Revision != next-1 || done && next != 22 {
			t.Fatalf("a batch claims revision %d, progress %v, before revision %d", b.Revision, done, next)
		}
	}
}

func TestCompaction(t *testing.T) {
	h, key := newHub(t), []byte("k")
	write(t, h, func(w *mvcc.Writer) { w.Put(key, key, 0) })
	write(t, h, func(w *mvcc.Writer) { w.Delete(key) })
	write(t, h, func(w *mvcc.Writer) { must.Pass(t, w.Compact(3)) })
	must.Pass(t, h.store.Sweep(t.Context(), true))
	_, err := h.Subscribe(Options{Key: key, Start: 2}).Next(t.Context())
	if compacted, ok := errors.AsType[*CompactedError](err); !ok || compacted.Revision != 3 {
		t.Fatalf("got %v, want a compaction at 3", err)
	}
	b, err := h.Subscribe(Options{Key: key, Start: 3, PrevKV: true}).Next(t.Context())
	if must.Pass(t, err); b.Events[0].Type != mvccpb.DELETE || b.Events[0].PrevKv != nil {
		t.Fatalf("got %v, want the deletion at the compacted revision", b.Events[0].Proto())
	}
}

func TestOnlyConcernedSubscribersGetAnEvent(t *testing.T) {
	h, random := newHub(t), rand.New(rand.NewPCG(1, 1))
	key := func() []byte { return fmt.Appendf(nil, "%02d", random.IntN(100)) }
	var subs []*Subscription
	for range 300 {
		subs = append(subs, h.Subscribe(Options{Key: key(), End: [][]byte{nil, {0}, key(), key()}[random.IntN(4)]}))
		if random.IntN(3) == 0 {
			subs[0].Close()
			subs = subs[1:]
		}
		k := key()
		write(t, h, func(w *mvcc.Writer) { w.Put(k, nil, 0) })
		for _, s := range subs {
			if _, got, err := s.Poll(); err != nil || got != s.span.Contains(string(k)) {
				t.Fatalf("%q for %q: got %v, %v", k, s.span, got, err)
			}
		}
	}
}
