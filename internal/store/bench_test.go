package store_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
)

func BenchmarkFirstStart(b *testing.B) {
	for b.Loop() {
		must.Pass(b, start(b, store.Config{Dir: b.TempDir()}).Close())
	}
}

// BenchmarkLoneMember works on 50,000 keys of 2 KiB.
func BenchmarkLoneMember(b *testing.B) {
	const keys, clients = 50_000, 64
	cfg := store.Config{Dir: b.TempDir(), QuotaBytes: -1}
	m, value := start(b, cfg), []byte(strings.Repeat("value...", 256))
	key := func(i int) []byte { return fmt.Appendf(nil, "/pods/%06d", i%keys) }
	concurrently := func(b *testing.B, count int, do func(i int) error) {
		var next atomic.Int64
		var all sync.WaitGroup
		for range clients {
			all.Go(func() {
				for i := int(next.Add(1)); i <= count; i = int(next.Add(1)) {
					if err := do(i); err != nil {
						b.Error(err)
					}
				}
			})
		}
		all.Wait()
	}
	set := func(i int) error { return failure(m.Put(ctx, &pb.PutRequest{Key: key(i), Value: value})) }
	concurrently(b, keys, set)
	reading := func(limit int64, end string, countOnly bool) func(*testing.B) {
		return func(b *testing.B) {
			concurrently(b, b.N, func(i int) error {
				return failure(m.Range(ctx, &pb.RangeRequest{Key: key(i * 7919), RangeEnd: []byte(end), Limit: limit, CountOnly: countOnly}))
			})
		}
	}
	b.Run("get", reading(0, "", false))
	b.Run("page of 500", reading(500, "/pods0", false))
	b.Run("count", reading(0, "/pods0", true))
	b.Run("restart", func(b *testing.B) {
		for b.Loop() {
			must.Pass(b, m.Close())
			var err error
			m, err = store.Start(cfg)
			must.Pass(b, err)
			must.Pass(b, m.WaitReady(ctx))
		}
	})
	b.Run("put", func(b *testing.B) { concurrently(b, b.N, func(i int) error { return set(i * 7919) }) })
	must.Pass(b, m.Close())
}
