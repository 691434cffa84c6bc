package archive

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
)

const (
	benchObjects = 150_000
	benchChanges = 1_000_000
)

func podKey(i int) []byte { return fmt.Appendf(nil, "/registry/pods/team-%d/app-%d", i/3000, i) }

// writeLargeArchive makes values of 2 KiB, a fifth of each random, in segments as a follower leaves them after merging.
func writeLargeArchive(b *testing.B) (dir string) {
	dir = b.TempDir()
	f := follow(b, dir, startMember(b, inMemory()), nil, 0)
	f.catchUp(b)
	f.stop()
	tail, _ := must.Get(open(dir).List(ctx)).tail()
	c := &connection{Follower: f.Follower, timeline: tail.timeline, stored: tail.to, received: tail.to, due: make(chan struct{}, 1)}
	c.Archive, c.upkeep = open(dir), newUpkeep(c)
	random, common := rand.New(rand.NewPCG(1, 1)), bytes.Repeat([]byte("the same in every Pod "), 75)
	created, versions := make([]int64, benchObjects), make([]int64, benchObjects)
	for n := range benchChanges {
		i, revision, value := n, int64(n+2), bytes.Clone(common)
		if n >= benchObjects {
			i = random.IntN(benchObjects)
		} else {
			created[i] = revision
		}
		for range 25 {
			value = fmt.Appendf(value, "%016x", random.Uint64())
		}
		versions[i]++
		c.inStep = stampOf(time.Now())
		must.Do(c.add([]*mvccpb.KeyValue{{Key: podKey(i), Value: value, CreateRevision: created[i], ModRevision: revision, Version: versions[i]}}))
		if n%4000 == 3999 {
			must.Do(c.flush(ctx))
		}
	}
	return dir
}

// BenchmarkMillionChanges reports the time for one key's history and for a restore, and the archive's size.
func BenchmarkMillionChanges(b *testing.B) {
	dir := writeLargeArchive(b)
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // On Linux, it resets the peak of memory.
	for b.Loop() {
		began := time.Now()
		must.Do(open(dir).Read(ctx, func(c *Catalog) error {
			if versions := must.Get(c.Versions(ctx, string(podKey(77_777)))); len(versions) == 0 {
				b.Error("the key has no history")
			}
			return nil
		}))
		b.ReportMetric(time.Since(began).Seconds(), "history-s")

		began = time.Now()
		file, _, err := open(dir).Snapshot(ctx, When{})
		must.Do(err)
		must.Get(file.Restore(ctx, store.Config{Dir: filepath.Join(b.TempDir(), "data")}, 0))
		must.Do(file.Close())
		b.ReportMetric(time.Since(began).Seconds(), "restore-s")
	}
	status, _ := os.ReadFile("/proc/self/status")
	if _, after, found := bytes.Cut(status, []byte("VmHWM:")); found {
		var peak float64
		must.Get(fmt.Sscan(string(after), &peak))
		b.ReportMetric(peak/1024, "peak-MiB")
	}
	b.ReportMetric(float64(statusOf(dir).Bytes)/(1<<20), "archive-MiB")
}
