package mvcc

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/must"
)

func options(t testing.TB) Options {
	return Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler), Damaged: func(err error) { t.Error(err) }}
}

func commit(t testing.TB, w *Writer) {
	_, err := w.Commit()
	must.Pass(t, err)
	w.Reveal()
}

// TestAgainstModel grows and shrinks a tree of three levels, and compares it with a copy of each revision.
func TestAgainstModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	key := func() string { return fmt.Sprintf("%05d", random.IntN(20000)) }
	s, err := Open("state", options(t))
	must.Pass(t, err)
	live := map[string]string{}
	states := map[Revision]map[string]string{}
	for round := range 20 {
		w := s.Write()
		for range 1000 {
			k := key()
			w.Put([]byte(k), fmt.Append(nil, round), 0)
			live[k] = fmt.Sprint(round)
		}
		if round%9 == 8 {
			for _, k := range slices.Sorted(maps.Keys(live))[100 : len(live)-100] {
				w.Delete([]byte(k))
				delete(live, k)
			}
		}
		w.EndRevision()
		states[w.Revision()] = maps.Clone(live)
		if round%3 == 2 {
			must.Pass(t, w.Compact(w.Revision()-Revision(random.IntN(3))))
		}
		commit(t, w)
		if round%7 == 6 {
			s = copied(t, s)
		} else if round%2 == 0 {
			must.Pass(t, s.Sweep(t.Context(), true))
		}
		for rev := max(s.Compacted(), 2); rev <= s.Revision(); rev++ {
			wantState(t, s, Query{Span: All, Revision: rev, Limit: 5}, states[rev])
			wantState(t, s, Query{Span: Span{key(), key()}, Revision: rev, Limit: int64(random.IntN(2) * 50)}, states[rev])
		}
	}
	must.Pass(t, s.Close())
}

func wantState(t *testing.T, s *Store, q Query, state map[string]string) {
	t.Helper()
	var keys []string
	for k := range state {
		if q.Span.Contains(k) {
			keys = append(keys, k)
		}
	}
	slices.Sort(keys)
	kvs, total, err := s.Range(q)
	must.Pass(t, err)
	q.CountOnly = true
	_, counted, err := s.Range(q)
	must.Pass(t, err)
	if total != int64(len(keys)) || counted != total {
		t.Fatalf("%+v: totals %d and %d, want %d", q, total, counted, len(keys))
	}
	if q.Limit > 0 {
		keys = keys[:min(len(keys), int(q.Limit))]
	}
	for i, k := range keys {
		if len(kvs) != len(keys) || string(kvs[i].Key) != k || string(kvs[i].Value) != state[k] {
			t.Fatalf("%+v: %d keys, want %d with %s=%s at %d", q, len(kvs), len(keys), k, state[k], i)
		}
	}
}

// copied replaces s with a copy, which must have the same size and hash although s was not swept.
func copied(t *testing.T, s *Store) *Store {
	view, err := s.View()
	must.Pass(t, err)
	var stream bytes.Buffer
	must.Pass(t, view.CopyTo(&stream))
	view.Close()
	damaged := bytes.Clone(stream.Bytes())
	damaged[len(damaged)/2]++
	for _, bad := range [][]byte{damaged, stream.Bytes()[:stream.Len()-1]} {
		if _, err := Receive("state", options(t), bytes.NewReader(bad)); err == nil {
			t.Fatal("a damaged copy was accepted")
		}
	}
	next, err := Receive("state", options(t), &stream)
	must.Pass(t, err)
	must.Pass(t, next.Sweep(t.Context(), false))
	before, err := s.Hash(0)
	must.Pass(t, err)
	after, err := next.Hash(0)
	must.Pass(t, err)
	if s.FinishCompaction(); before != after || s.Size() != next.Size() {
		t.Fatalf("the copy has hash %v and size %d, want %v and %d", after, next.Size(), before, s.Size())
	}
	must.Pass(t, s.Close())
	return next
}
