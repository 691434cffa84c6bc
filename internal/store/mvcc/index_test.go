package mvcc

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/must"
)

// trimPlainly is a compaction of versions that are in order of key and revision.
func trimPlainly(all []stored, rev Revision) (kept []stored) {
	for i, e := range all {
		replaced := i+1 < len(all) && all[i+1].key == e.key && all[i+1].revision <= rev
		if e.revision >= rev || !e.deleted() && !replaced {
			kept = append(kept, e)
		}
	}
	return kept
}

// The index gets keys of all sizes and fields of all widths, between the slices of compactions and beside readers.
func TestIndexIsAPlainListOfVersions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	wide := func() int64 { return int64(random.Uint64()) >> random.IntN(64) }
	x, rev := newIndex(), Revision(1<<56-20000)
	var want []stored
	add := func(count, deletedPercent int) {
		for range count {
			n := random.IntN(15000)
			key := fmt.Sprintf("%05d", n)
			if n%500 == 0 {
				key += strings.Repeat("x", 3*n)
			}
			rev++
			v := version{revision: rev, step: uint32(wide())}
			if random.IntN(100) >= deletedPercent {
				v.created, v.number, v.lease, v.size = Revision(wide()), wide()&math.MaxInt64|1, wide(), uint32(wide())
			}
			x.add([]byte(key), v)
			want = append(want, stored{key, v})
		}
	}
	var since Revision
	var sliced int
	for round, deletedPercent := range []int{0, 10, 50, 100, 100, 100, 0, 90} {
		add(20000, deletedPercent)
		frozen := x.freeze()
		saw := entries(t, frozen)
		if round%2 == 0 {
			x.thaw()
		}
		var dropped int
		work := &trimming{since: since, rev: rev - Revision(random.IntN(3)*random.IntN(500)), drop: func([]byte, version) { dropped++ }}
		for ; x.trim(work); sliced++ {
			add(50, deletedPercent)
		}
		if since = work.rev; round%2 == 1 {
			if !slices.Equal(entries(t, frozen), saw) {
				t.Fatalf("round %d: a reader's index has changed", round)
			}
			x.thaw()
		}
		slices.SortStableFunc(want, func(a, b stored) int { return cmp.Compare(a.key, b.key) })
		before := len(want)
		if want = trimPlainly(want, work.rev); !slices.Equal(entries(t, x.root), want) || dropped != before-len(want) {
			t.Fatalf("round %d: the index differs from the list, or %d versions were dropped and not %d", round, dropped, before-len(want))
		}
	}
	if sliced < 8 {
		t.Errorf("compactions were interrupted only %d times", sliced)
	}
}

func TestUnfinishedCompactionsChangeNoAnswer(t *testing.T) {
	c, prompt := newChurn(t, 6, 20000), newChurn(t, 6, 20000)
	for round := range 6 {
		for _, c := range []churn{c, prompt} {
			w := c.store.Write()
			for range 20000 {
				if w.Put([]byte(c.key()), []byte{byte(round)}, 0); c.IntN(3000) == 0 {
					w.EndRevision()
				}
			}
			commit(t, w)
			c.store.mu.Lock()
			more := c.store.compact(c.store.Revision() - 1) // Unlike Reveal, this leaves the rest to nobody.
			if c.store.mu.Unlock(); !more {
				t.Fatalf("round %d: one slice was enough", round)
			}
		}
		prompt.store.FinishCompaction()
		oldest := c.store.Compacted()
		got, _, err := c.store.Changes(Span{From: "17"}, oldest, 1<<30)
		must.Pass(t, err)
		want, _, err := prompt.store.Changes(Span{From: "17"}, oldest, 1<<30)
		if must.Pass(t, err); len(want) == 0 || !sameKeyValues(got, want) {
			t.Fatalf("round %d: the changes differ", round)
		}
		if must.Get(c.store.Hash(0)) != must.Get(prompt.store.Hash(0)) || must.Get(c.store.HashLive(oldest)) != must.Get(prompt.store.HashLive(oldest)) {
			t.Fatalf("round %d: the hashes differ", round)
		}
	}
	if c.store.FinishCompaction(); c.store.Size() != prompt.store.Size() || !slices.Equal(entries(t, c.store.index.root), entries(t, prompt.store.index.root)) {
		t.Error("compactions that overtook each other have left another index")
	}
}
