package backup

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/keelson/keelson/internal/must"
)

var (
	liveMiB    = flag.Int("live-mib", 2048, "how much live data BenchmarkLargeStore loads")
	valueBytes = flag.Int("value-bytes", 4096, "the size of its values")
)

// BenchmarkLargeStore reports the time from a start after SIGKILL to the first read, the memory then, and the
// time from a new member's start until it holds everything. The data is in the page cache. Run it with -benchtime 1x.
func BenchmarkLargeStore(b *testing.B) {
	flags := []string{"--quota-backend-bytes=8589934592", "--heartbeat-interval=100", "--election-timeout=1000"}
	for _, p := range []product{etcd(b), keelson(b)} {
		b.Run(p.name, func(b *testing.B) {
			first := newMember(b, "a").start(p, flags...)
			keys := load(first.client("", ""))
			first.Kill()

			began := time.Now()
			first.start(p, flags...).awaitKeys(keys)
			b.ReportMetric(time.Since(began).Seconds(), "restart-s")
			b.ReportMetric(first.memory("VmRSS"), "resident-MiB")
			b.ReportMetric(first.memory("RssAnon"), "anonymous-MiB")

			second, c := newMember(b, "b"), first.client("", "")
			must.Get(c.MemberAddAsLearner(ctx, []string{second.peer}))
			began = time.Now()
			second.start(p, append(flags, "--initial-cluster-state=existing", "--initial-cluster=a="+first.peer+",b="+second.peer)...).awaitKeys(keys)
			b.ReportMetric(time.Since(began).Seconds(), "catch-up-s")
			b.ReportMetric(second.memory("VmHWM"), "joiner-peak-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkDefragment reports the longest that a put or a get takes while nearly half of the data is given back.
func BenchmarkDefragment(b *testing.B) {
	for _, p := range []product{etcd(b), keelson(b)} {
		b.Run(p.name, func(b *testing.B) {
			m := newMember(b, "a").start(p, "--quota-backend-bytes=8589934592")
			c := m.client("", "")
			load(c)
			deleted := must.Get(c.Delete(ctx, "/registry/pods/namespace-1", clientv3.WithPrefix()))
			must.Get(c.Compact(ctx, deleted.Header.Revision))
			defragmented := make(chan error, 1)
			go func() {
				_, err := c.Defragment(ctx, m.url)
				defragmented <- err
			}()
			var longest time.Duration
			for i := 0; i == 0 || len(defragmented) == 0; i++ {
				began := time.Now()
				must.Get(c.Do(ctx, []clientv3.Op{clientv3.OpPut("k", "v"), clientv3.OpGet("k")}[i%2]))
				longest = max(longest, time.Since(began))
			}
			must.Do(<-defragmented)
			b.ReportMetric(longest.Seconds()*1000, "longest-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// load writes values that don't compress.
func load(c *clientv3.Client) (keys int64) {
	const writers, perRequest = 16, 8
	requests := *liveMiB << 20 / *valueBytes / perRequest / writers
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			value := make([]byte, *valueBytes)
			for request := range requests {
				var puts []clientv3.Op
				for i := range perRequest {
					must.Get(rand.Read(value))
					puts = append(puts, clientv3.OpPut(fmt.Sprintf("/registry/pods/namespace-%d/pod-%d-%d", writer, request, i), string(value)))
				}
				must.Get(c.Txn(ctx).Then(puts...).Commit())
			}
		})
	}
	all.Wait()
	return int64(writers * requests * perRequest)
}

func (m *member) awaitKeys(want int64) {
	c := m.client("", "")
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for must.Get(c.Get(ctx, "/", clientv3.WithPrefix(), clientv3.WithCountOnly(), clientv3.WithSerializable())).Count < want {
		time.Sleep(20 * time.Millisecond)
	}
}

// memory returns a field of the process's status, in MiB.
func (m *member) memory(field string) float64 {
	status := must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", m.PID())))
	return must.Get(strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}
