package watch

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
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
			if _, got, err := s.Poll(); err != nil || got != s.group.span.Contains(string(k)) {
				t.Fatalf("%q for %q: got %v, %v", k, s.group.span, got, err)
			}
		}
	}
}

func TestLargeRevisionIsShared(t *testing.T) {
	h := newHub(t)
	subs := []*Subscription{h.Subscribe(Options{Key: []byte("k"), End: []byte("l")}), h.Subscribe(Options{Key: []byte("a"), End: []byte{0}})}
	small := func(w *mvcc.Writer) { w.Put([]byte("k"), nil, 0) }
	write(t, h, small)
	write(t, h, func(w *mvcc.Writer) {
		for i := range 3 {
			w.Put(fmt.Append(nil, "k", i), make([]byte, maxBuffered), 0)
		}
	})
	write(t, h, small)
	first, second := must.Get(subs[0].Next(t.Context())), must.Get(subs[1].Next(t.Context()))
	if len(first.Events) != 5 || !slices.Equal(first.Events, second.Events) {
		t.Errorf("the subscribers have %d and %d events of their own", len(first.Events), len(second.Events))
	}
}

// Subscribers share buffers and pages, but differ in where they start, what they filter and when they poll.
func TestEachSubscriberGetsItsPartOfHistory(t *testing.T) {
	h, random, large := newHub(t), rand.New(rand.NewPCG(2, 2)), make([]byte, maxBuffered/8)
	type subscriber struct {
		*Subscription
		options Options
		got     []string
	}
	describe := func(kv *mvccpb.KeyValue) string { return fmt.Sprintf("%q %d %d", kv.Key, kv.ModRevision, kv.Version) }
	poll := func(s *subscriber) {
		b, _, err := s.Poll()
		must.Pass(t, err)
		for _, e := range b.Events {
			s.got = append(s.got, describe(e.Kv))
		}
	}
	var subs []*subscriber
	live := map[byte]bool{}
	for range 150 {
		o := Options{Key: []byte{'a' + byte(random.IntN(2))}, End: [][]byte{nil, {'d'}}[random.IntN(2)], NoPut: random.IntN(5) == 0, NoDelete: random.IntN(5) == 0}
		o.Start = max(1, int64(h.store.Revision())+random.Int64N(12)-6)
		subs = append(subs, &subscriber{Subscription: h.Subscribe(o), options: o})
		write(t, h, func(w *mvcc.Writer) {
			for range 1 + random.IntN(5) {
				key := 'a' + byte(random.IntN(5))
				if live[key] = !live[key] || random.IntN(2) == 0; live[key] {
					w.Put([]byte{key}, large[:len(large)*(random.IntN(8)/7)], 0)
				} else {
					w.Delete([]byte{key})
				}
				w.EndRevision()
			}
		})
		for i, s := range subs {
			if random.IntN(1+i%3*i) == 0 {
				poll(s)
			}
		}
	}
	for _, behind := h.Count(); behind > 0; _, behind = h.Count() {
		for _, s := range subs {
			poll(s)
		}
	}
	all, _, err := h.store.Changes(mvcc.All, 1, 1<<40)
	must.Pass(t, err)
	for _, s := range subs {
		var want []string
		for _, kv := range all {
			unwanted := s.options.NoPut && kv.Version > 0 || s.options.NoDelete && kv.Version == 0
			if kv.ModRevision >= s.options.Start && s.group.span.Contains(string(kv.Key)) && !unwanted {
				want = append(want, describe(kv))
			}
		}
		if poll(s); !slices.Equal(s.got, want) {
			t.Fatalf("%+v: got %v, want %v", s.options, s.got, want)
		}
		s.Close()
	}
	if all, behind := h.Count(); all != 0 || behind != 0 || h.spans.ranges != nil || len(h.spans.singles) > 0 {
		t.Errorf("%d subscriptions are left, %d of them behind", all, behind)
	}
}
