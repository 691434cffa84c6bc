package mvcc

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/must"
)

// script holds the keys of each revision. Revisions 0 and 1 are empty, and each later one changes one key.
type script []map[string]string

func newScript(random *rand.Rand, revisions int) script {
	states := script{{}, {}}
	for rev := 2; rev <= revisions; rev++ {
		// Low keys change often, so that files die at different rates.
		state, key := maps.Clone(states[rev-1]), fmt.Sprint(random.IntN(1+random.IntN(40)))
		if _, live := state[key]; live && random.IntN(4) == 0 {
			delete(state, key)
		} else {
			state[key] = strings.Repeat(fmt.Sprint(rev, " "), 1+random.IntN(5000))
		}
		states = append(states, state)
	}
	return states
}

// play does what the log would: it applies the revisions that s lacks, up to last.
func (states script) play(t *testing.T, s *Store, last Revision) {
	for rev := s.Revision() + 1; rev <= last; rev++ {
		w := s.Write()
		for key := range states[rev-1] {
			if _, live := states[rev][key]; !live {
				w.Delete([]byte(key))
			}
		}
		for key, value := range states[rev] {
			if states[rev-1][key] != value {
				w.Put([]byte(key), []byte(value), 0)
			}
		}
		w.EndRevision()
		if rev%30 == 0 {
			must.Pass(t, w.Compact(rev-4))
		}
		if commit(t, w); rev%30 == 0 {
			if err := s.Sweep(t.Context(), true); !errors.Is(err, errorfs.ErrInjected) {
				must.Pass(t, err)
			}
		}
	}
}

// check reads all history, and every stored version, since a backup does.
func (states script) check(t *testing.T, s *Store) {
	for rev := max(s.Compacted(), 1); rev <= s.Revision(); rev += 1 + (s.Revision()-rev)/2 {
		wantState(t, s, Query{Span: All, Revision: rev}, states[rev])
	}
	view := must.Get(s.View())
	defer view.Close()
	states.checkView(t, view)

	var last position
	for _, f := range view.values.files {
		if first := f.slots[0].at(); first.compare(last) <= 0 {
			t.Fatalf("%s starts at %v, and the one before ends at %v", f.path, first, last)
		}
		if last = f.slots[len(f.slots)-1].at(); last.revision > s.Revision() {
			t.Fatalf("%s reaches %v, past revision %d", f.path, last, s.Revision())
		}
	}
}

func (states script) checkView(t *testing.T, view *View) {
	must.Pass(t, view.Versions(func(kv *mvccpb.KeyValue, _ int64) error {
		if string(kv.Value) != states[kv.ModRevision][string(kv.Key)] {
			return fmt.Errorf("%s is wrong at revision %d", kv.Key, kv.ModRevision)
		}
		return nil
	}))
}

func openSmall(t *testing.T, fs vfs.FS) *Store {
	o := options(t)
	o.FS, o.FlushSize = fs, minFlushSize
	s, err := Open("/", o)
	must.Pass(t, err)
	return s
}

func TestPowerCutsAmongFlushesAndRewrites(t *testing.T) {
	const revisions = 130
	random := rand.New(rand.NewPCG(2, 2))
	states, memory := newScript(random, revisions), vfs.NewCrashableMem()
	var mu sync.Mutex
	var cuts []vfs.FS
	s := openSmall(t, errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpRemove {
			mu.Lock()
			defer mu.Unlock()
			cuts = append(cuts, memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}))
		}
		return nil
	})))
	states.play(t, s, revisions)
	must.Pass(t, s.Close())

	for _, fs := range cuts {
		for range 2 { // The second start finds what the first made of the leftovers.
			s := openSmall(t, fs)
			states.check(t, s)
			states.play(t, s, min(s.Revision()+30, revisions))
			states.check(t, s)
			must.Pass(t, s.Close())
		}
	}
}

func TestFailedRemovalsHideNoValue(t *testing.T) {
	const revisions = 400
	states := newScript(rand.New(rand.NewPCG(4, 4)), revisions)
	for failing := range int64(25) {
		memory := vfs.NewMem()
		var removals atomic.Int64
		s := openSmall(t, errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpRemove && strings.HasSuffix(op.Path, ".dat") && removals.Add(1) == failing+1 {
				return errorfs.ErrInjected
			}
			return nil
		})))
		states.play(t, s, revisions)
		must.Pass(t, s.Close())
		s = openSmall(t, memory)
		states.check(t, s)
		must.Pass(t, s.Close())
	}
}

func TestWriterWaitsForAHungFlushAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healed := make(chan struct{})
		s := openSmall(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, valuesPrefix) {
				<-healed
			}
			return nil
		})))
		s.engine.flushSize = 16 * maxFlushSize // So that Pebble's own count of memtables isn't what stalls.
		value := make([]byte, 8*maxFlushSize)
		var writing sync.WaitGroup
		writing.Go(func() {
			for range 5 {
				w := s.Write()
				w.Put([]byte("k"), value, 0)
				commit(t, w)
			}
		})
		if synctest.Wait(); s.engine.values.waiting.Load() != 4*int64(len(value)) {
			t.Errorf("%d bytes wait", s.engine.values.waiting.Load())
		}
		close(healed)
		writing.Wait()
		must.Pass(t, s.Close())
	})
}

func TestViewOutlastsRewrites(t *testing.T) {
	states, s := newScript(rand.New(rand.NewPCG(3, 3)), 300), openSmall(t, vfs.NewMem())
	states.play(t, s, 55)
	view := must.Get(s.View())
	states.play(t, s, 300)
	states.checkView(t, view)
	view.Close()

	files := slices.DeleteFunc(must.Get(s.opts.FS.List("/")), func(name string) bool { return !strings.HasPrefix(name, valuesPrefix) })
	if size := s.Size(); s.DiskSize() > size+size/4 || int64(len(files)) > 2*size/minFlushSize+2 {
		t.Errorf("%d bytes take %d on disk, in %d files", size, s.DiskSize(), len(files))
	}
	must.Pass(t, s.Close())
}

func TestMissingValueFileIsDamage(t *testing.T) {
	o := options(t)
	s := must.Get(Open("/", o))
	w := s.Write()
	w.Put([]byte("k"), bytes.Repeat([]byte("v"), 100), 0)
	commit(t, w)
	<-must.Get(s.Flush())
	must.Pass(t, s.Close())
	must.Pass(t, o.FS.Remove("/"+fmt.Sprintf(valuesPattern, 0)))
	if _, err := Open("/", o); !IsDamage(err) {
		t.Errorf("got %v", err)
	}
}

func TestMisnamedValueFilesAreDamageAndAreKept(t *testing.T) {
	states, fs := newScript(rand.New(rand.NewPCG(5, 5)), 29), vfs.NewMem()
	s := openSmall(t, fs)
	states.play(t, s, 29)
	<-must.Get(s.Flush())
	must.Pass(t, s.Close())
	swap := func() {
		first, second := "/"+fmt.Sprintf(valuesPattern, 0), "/"+fmt.Sprintf(valuesPattern, 1)
		must.Pass(t, errors.Join(fs.Rename(first, "/aside"), fs.Rename(second, first), fs.Rename("/aside", second)))
	}
	swap()
	if _, err := Open("/", s.opts); !IsDamage(err) {
		t.Fatalf("got %v", err)
	}
	swap()
	s = openSmall(t, fs)
	states.check(t, s)
	must.Pass(t, s.Close())
}

func TestFilesOfTinyValuesStaySmall(t *testing.T) {
	const keys = 30000
	s := must.Get(Open("/", options(t)))
	for _, every := range []int{1, 4} {
		w := s.Write()
		for i := 0; i < keys; i += every {
			w.Put(fmt.Append(nil, i), []byte{byte(i)}, 0)
		}
		w.EndRevision()
		must.Pass(t, w.Compact(w.Revision()))
		commit(t, w)
		<-must.Get(s.Flush())
	}
	s.engine.values.fileSize = keys * slotLen / 2
	must.Pass(t, s.Sweep(t.Context(), true))
	if files := s.engine.values.shelf.files; len(files) != 2 || len(files[0].slots) != keys*3/4 {
		t.Errorf("%d files are left, the first with %d values", len(files), len(files[0].slots))
	}
	must.Pass(t, s.Close())
}
