package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/must"
)

func entry(index, term uint64) *raftpb.Entry {
	return &raftpb.Entry{Index: &index, Term: &term, Data: fmt.Appendf(nil, "%d in %d", index, term)}
}

func TestOverwritesCutsAndCrashes(t *testing.T) {
	t.Run("unpadded", func(t *testing.T) { overwriteCutAndCrash(t, 0) })
	t.Run("padded", func(t *testing.T) { overwriteCutAndCrash(t, 1500) })
}

func overwriteCutAndCrash(t *testing.T, segmentSize int64) {
	random, fs := rand.New(rand.NewPCG(1, 1)), vfs.NewCrashableMem()
	l, err := Create(Options{FS: fs, Dir: "/", SegmentSize: segmentSize}, nil, Base{})
	must.Pass(t, err)
	terms := []uint64{0}
	var committed uint64
	for term := uint64(1); term < 2000; term++ {
		last := uint64(len(terms) - 1)
		switch random.IntN(6) {
		case 0:
			must.Pass(t, l.Rotate())
		case 1:
			committed += random.Uint64N(last - committed + 1)
			must.Pass(t, l.Cut(committed))
		case 2:
			must.Pass(t, l.Seal(committed))
			fs = fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random})
			l, err = Open(Options{FS: fs, Dir: "/", SegmentSize: segmentSize})
			must.Pass(t, err)
			must.Pass(t, l.DropLeftovers())
		default:
			terms = terms[:max(committed, last-min(last, random.Uint64N(4)))+1]
			var entries []*raftpb.Entry
			for range 1 + random.IntN(4) {
				entries, terms = append(entries, entry(uint64(len(terms)), term)), append(terms, term)
			}
			must.Pass(t, l.Append(HardState{Term: term}, entries))
		}
		base := l.Base()
		entries, err := l.Entries(base.Index+1, uint64(len(terms)), math.MaxUint64)
		must.Pass(t, err)
		if last, _ := l.Last(); base.Index > committed || base.Term != terms[base.Index] || last != uint64(len(terms)-1) {
			t.Fatalf("the log runs from %+v to %d, want from %d or before to %d", base, last, committed, len(terms)-1)
		}
		for _, e := range entries {
			if want := entry(e.GetIndex(), terms[e.GetIndex()]); !bytes.Equal(e.Data, want.Data) {
				t.Fatalf("got %s, want %s", e.Data, want.Data)
			}
		}
	}
}

const firstSegment = "/raft-0000000000000001.log"

// sample returns a segment with two synced entries and a seal, then zeros, and where each entry's frame ends.
func sample(t testing.TB) (content []byte, ends [2]int) {
	fs := vfs.NewMem()
	l, err := Create(Options{FS: fs, Dir: "/", SegmentSize: 1000}, nil, Base{})
	must.Pass(t, err)
	for i := range ends {
		must.Pass(t, l.Append(HardState{Term: 1}, []*raftpb.Entry{entry(uint64(i+1), 1)}))
		ends[i] = int(l.active.size)
	}
	must.Pass(t, l.Seal(2))
	f, err := fs.Open(firstSegment)
	must.Pass(t, err)
	content, err = io.ReadAll(f)
	must.Pass(t, err)
	return content, ends
}

func openContent(t testing.TB, content []byte) (*Log, error) {
	fs := vfs.NewMem()
	f, err := fs.Create(firstSegment, vfs.WriteCategoryUnspecified)
	must.Pass(t, err)
	_, err = f.Write(bytes.Clone(content))
	must.Pass(t, err)
	return Open(Options{FS: fs, Dir: "/"})
}

func TestTornTailIsTrimmed(t *testing.T) {
	content, ends := sample(t)
	for size := ends[0]; size < len(content); size++ {
		for _, zeros := range []int{0, len(content) - size} {
			torn := append(content[:size:size], make([]byte, zeros)...)
			l, err := openContent(t, torn)
			must.Pass(t, err)
			if last, _ := l.Last(); (last == 2) != bytes.HasPrefix(torn, content[:ends[1]]) || last == 0 {
				t.Fatalf("with %d bytes and %d zeros the log ends at %d", size, zeros, last)
			}
		}
	}
}

func TestSmallWritesSeldomLengthenTheFile(t *testing.T) {
	fs, lengths := vfs.NewMem(), map[int64]bool{}
	l := must.Get(Create(Options{FS: fs, Dir: "/", SegmentSize: 1 << 20}, nil, Base{}))
	for index := range uint64(1000) {
		must.Pass(t, l.Append(HardState{Term: 1}, []*raftpb.Entry{entry(index+1, 1)}))
		must.Pass(t, l.Seal(index+1))
		lengths[must.Get(fs.Stat(firstSegment)).Size()] = true
	}
	if len(lengths) > 5 {
		t.Errorf("the file has had %d lengths", len(lengths))
	}
	l = must.Get(Open(Options{FS: fs, Dir: "/"}))
	last, _ := l.Last()
	if _, trimmed := l.Trimmed(); last != 1000 || trimmed > 0 {
		t.Errorf("the log ends at %d, and %d bytes were taken for a torn tail", last, trimmed)
	}
}

func TestZerosAreNoFrameWhateverTheSalt(t *testing.T) {
	const salt = 0x8e9fffed
	zeros := make([]byte, 100)
	if headerChecksum(zeros, salt, 0) != 0 {
		t.Fatal("zeros don't pass their checksum with this salt")
	}
	if _, ok := readFrame(zeros, salt, 0); ok {
		t.Error("padding was taken for a frame")
	}
}

func TestSmallFramesDoNotKeepTheRoomOfALargeOne(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // A pool has a part for each processor.
	const large = 16 << 20
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	l := must.Get(Create(Options{FS: vfs.Default, Dir: t.TempDir(), SegmentSize: 1 << 20}, nil, Base{}))
	defer func() { must.Pass(t, l.Close()) }()
	before, kept := heap(), int64(0)
	for i, size := range []int{large, 1, 1, 1} {
		e := entry(uint64(i+1), 1)
		e.Data = make([]byte, size)
		must.Pass(t, l.Append(HardState{Term: 1}, []*raftpb.Entry{e}))
		kept = heap() - before
	}
	if kept > large/2 {
		t.Errorf("%d bytes are still in use", kept)
	}
}

func TestAnyDamageToSyncedDataIsRefused(t *testing.T) {
	content, ends := sample(t)
	for at := preambleLen; at < ends[1]; at++ {
		content[at]++
		_, err := openContent(t, content)
		if damage, ok := errors.AsType[*DamageError](err); !ok || damage.Path != firstSegment {
			t.Fatalf("damage at byte %d: got %v", at, err)
		}
		content[at]--
	}
}

func FuzzOpen(f *testing.F) {
	content, _ := sample(f)
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		if l, err := openContent(t, content); err == nil {
			last, _ := l.Last()
			_, err := l.Entries(l.Base().Index+1, last+1, math.MaxUint64)
			must.Pass(t, err)
		}
	})
}
