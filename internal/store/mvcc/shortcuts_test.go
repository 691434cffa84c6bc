package mvcc

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
)

// churn writes random revisions, small and large, with now and then a compaction.
type churn struct {
	*rand.Rand
	*testing.T
	store *Store
	keys  int
}

func newChurn(t *testing.T, seed uint64, keys int) churn {
	s := must.Get(Open("state", options(t)))
	t.Cleanup(func() { must.Pass(t, s.Close()) })
	return churn{rand.New(rand.NewPCG(seed, seed)), t, s, keys}
}

func (c churn) key() string { return fmt.Sprintf("%05d", c.IntN(c.keys)) }

func (c churn) span() Span {
	key := c.key()
	return []Span{All, {From: key}, {key, c.key()}, {key[:3], key[:3] + "~"}, SpanOf([]byte(key), nil)}[c.IntN(5)]
}

func (c churn) round(changes int) {
	w, perRevision := c.store.Write(), 1+c.IntN(1+c.IntN(changes))
	for range changes {
		w.Put([]byte(c.key()), bytes.Repeat([]byte{byte(c.Uint32())}, c.IntN(30)), c.Int64N(3))
		if c.IntN(perRevision) == 0 {
			w.EndRevision()
		}
	}
	w.EndRevision()
	if c.IntN(2) == 0 {
		kvs, _, err := w.Range(Query{Span: c.span(), Revision: w.Revision(), KeysOnly: true})
		must.Pass(c, err)
		for _, kv := range kvs {
			w.Delete(kv.Key)
		}
		w.EndRevision()
	}
	if c.IntN(3) == 0 {
		must.Pass(c, w.Compact(w.Compacted()+1+Revision(c.Int64N(int64(w.Revision()-w.Compacted())))))
	}
	commit(c, w)
	if c.IntN(3) == 0 {
		<-must.Get(c.store.Flush())
	}
}

func (c churn) revision() Revision {
	oldest := max(c.store.Compacted(), 1)
	return oldest + Revision(c.Int64N(int64(c.store.Revision()-oldest+1)))
}

func sameKeyValues(a, b []*mvccpb.KeyValue) bool {
	return slices.EqualFunc(a, b, func(a, b *mvccpb.KeyValue) bool {
		return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) &&
			a.CreateRevision == b.CreateRevision && a.ModRevision == b.ModRevision && a.Version == b.Version && a.Lease == b.Lease
	})
}

func TestChangesFromTheIndexAreThoseOfPebble(t *testing.T) {
	for seed, keys := range []int{5, 700, 4 * maxSearchedKeys} {
		c := newChurn(t, uint64(seed), keys)
		for range 4 {
			c.round(2 * maxSorted)
			for range 5 {
				span, from, budget := c.span(), c.revision(), 1<<(14+c.IntN(12))
				want, newest, err := c.store.scanChanges(span, from, 1<<40)
				must.Pass(t, err)
				var got []*mvccpb.KeyValue
				for next := from; next <= newest; {
					kvs, through, err := c.store.Changes(span, next, budget)
					if must.Pass(t, err); through < next || len(kvs) > 0 && Revision(kvs[len(kvs)-1].ModRevision) > through {
						t.Fatalf("%q from %d: it claims to reach %d", span, next, through)
					}
					got, next = append(got, kvs...), through+1
				}
				if !sameKeyValues(got, want) {
					t.Fatalf("%q from %d: %d changes differ from Pebble's %d", span, from, len(got), len(want))
				}
			}
		}
	}
}

func TestOrderedRangesAreSortedWholeRanges(t *testing.T) {
	c := newChurn(t, 1, 6000)
	byVersion := func(a, b Meta) int { return cmp.Compare(b.Version, a.Version) }
	for range 10 {
		c.round(3000)
		for range 20 {
			q := Query{Span: c.span(), Revision: c.revision()}
			if c.IntN(2) == 0 {
				q.Match = func(m Meta) bool { return m.Lease != 1 }
			}
			want, wantTotal, err := c.store.Range(q)
			must.Pass(t, err)
			if q.Descending = c.IntN(2) == 0; q.Descending {
				slices.Reverse(want)
			}
			if c.IntN(2) == 0 {
				q.Order = byVersion
				slices.SortStableFunc(want, func(a, b *mvccpb.KeyValue) int { return cmp.Compare(b.Version, a.Version) })
			}
			if q.Limit = []int64{0, 1, 2, 70, 1 << 62}[c.IntN(5)]; q.Limit > 0 {
				want = want[:min(int64(len(want)), q.Limit)]
			}
			got, total, err := c.store.Range(q)
			if must.Pass(t, err); total != wantTotal || !sameKeyValues(got, want) {
				t.Fatalf("%+v: %d of %d keys differ from the %d of %d that were sorted", q, len(got), total, len(want), wantTotal)
			}
		}
	}
}

// stored is an entry that outlasts changes of the index.
type stored struct {
	key string
	version
}

// entries returns all that a tree holds, and checks that each key can be found and counted.
func entries(t *testing.T, root *node) (all []stored) {
	var live int64
	root.walk(All, route{}, func(h history) bool {
		for i := range len(h.earlier()) + 1 {
			all = append(all, stored{string(h.key), h.version(i)})
		}
		if found, _ := find(root, h.key); found.latest != h.latest {
			t.Errorf("%s can't be found", h.key)
		}
		if !h.latest.deleted() {
			live++
		}
		return true
	})
	if live != root.live {
		t.Errorf("%d keys are counted as %d", live, root.live)
	}
	return all
}

func TestFrozenIndexOutlastsWritesAndCompactions(t *testing.T) {
	c, undisturbed := newChurn(t, 2, 20000), newChurn(t, 2, 20000)
	type reader struct {
		frozen
		saw []stored
	}
	var readers []reader
	for round := range 16 {
		c.round(5000)
		undisturbed.round(5000)
		c.store.FinishCompaction()
		undisturbed.store.FinishCompaction()
		f := must.Get(c.store.freeze())
		readers = append(readers, reader{f, entries(t, f.root)})
		if !slices.Equal(readers[len(readers)-1].saw, entries(t, undisturbed.store.index.root)) {
			t.Fatalf("round %d: readers have changed what the index holds", round)
		}
		for ; len(readers) > (15-round)%4; readers = readers[1:] {
			if !slices.Equal(entries(t, readers[0].root), readers[0].saw) {
				t.Fatalf("round %d: the index of revision %d has changed", round, readers[0].revision)
			}
			readers[0].release()
		}
	}
}

func TestWritesGoOnDuringAScan(t *testing.T) {
	c := newChurn(t, 3, 5000)
	for c.store.Keys() < 1000 {
		c.round(3000)
	}
	q := Query{Span: All, Revision: c.store.Revision()}
	want, _, err := c.store.Range(q)
	must.Pass(t, err)
	var once sync.Once
	q.Match = func(Meta) bool {
		once.Do(func() {
			for c.store.Compacted() <= q.Revision {
				c.round(1000)
			}
			must.Pass(t, c.store.Sweep(t.Context(), true))
		})
		return true
	}
	got, _, err := c.store.Range(q)
	if must.Pass(t, err); !sameKeyValues(got, want) {
		t.Error("the scan saw later writes")
	}
}

// plainHash reads each version that the index holds by itself.
func plainHash(t *testing.T, s *Store, rev Revision, withHistory bool) uint32 {
	s.FinishCompaction()
	f := must.Get(s.freeze())
	defer f.release()
	all := slices.DeleteFunc(entries(t, f.root), func(e stored) bool {
		h, _ := find(f.root, e.key)
		v, live := h.at(rev)
		return e.revision > rev || !withHistory && (!live || v != e.version)
	})
	slices.SortFunc(all, func(a, b stored) int { return a.at().compare(b.at()) })
	sum := newChecksum()
	sum.Write(position{revision: rev}.appendKey(nil, spaceChanges))
	for _, e := range all {
		var one selection
		one.add([]byte(e.key), e.version, true)
		must.Pass(t, f.values.fill(one.wants, nil))
		sum.Write(appendChange(e.at().appendKey(nil, spaceChanges), []byte(e.key), e.version))
		sum.Write(one.kvs[0].Value)
	}
	return sum.Sum32()
}

func TestHashIsThatOfEachVersionInTheIndex(t *testing.T) {
	c := newChurn(t, 4, 300)
	for round := range 40 {
		if c.round(300); round%5 == 0 {
			must.Pass(t, c.store.Sweep(t.Context(), true))
		}
		for _, rev := range []Revision{c.revision(), max(c.store.Compacted(), 1), c.store.Revision()} {
			for _, withHistory := range []bool{false, true} {
				if got := must.Get(c.store.hash(rev, withHistory)); got.Hash != plainHash(t, c.store, rev, withHistory) {
					t.Fatalf("round %d: the hash at %d is wrong, with history: %v", round, rev, withHistory)
				}
			}
		}
	}
}

func TestOutlineIsVersionsWithoutValues(t *testing.T) {
	c := newChurn(t, 5, 300)
	for range 6 {
		c.round(300)
	}
	view := must.Get(c.store.View())
	defer view.Close()
	var whole, outline []*mvccpb.KeyValue
	must.Pass(t, view.Versions(func(kv *mvccpb.KeyValue, _ int64) error {
		kv = proto.CloneOf(kv)
		clear(kv.Value)
		whole = append(whole, kv)
		return nil
	}))
	must.Pass(t, view.Outline(func(kv *mvccpb.KeyValue, _ int64) error {
		outline = append(outline, proto.CloneOf(kv))
		return nil
	}))
	if len(whole) == 0 || !sameKeyValues(whole, outline) {
		t.Errorf("%d versions differ from the outline's %d", len(whole), len(outline))
	}
}
