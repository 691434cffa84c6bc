package store_test

import (
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/watch"
)

func TestLoneMemberOnDisk(t *testing.T) {
	dir := t.TempDir() + "/a/b"
	for round := range int64(3) {
		m, err := store.Start(store.Config{Dir: dir})
		must.Pass(t, err)
		must.Pass(t, m.WaitReady(ctx))
		sub := m.Watch(watch.Options{Key: []byte("k"), Start: 2, PrevKV: true})
		put, err := m.Put(ctx, &pb.PutRequest{Key: []byte("k"), Value: []byte("v")})
		must.Pass(t, err)
		got, err := m.Range(ctx, &pb.RangeRequest{Key: []byte("k")})
		must.Pass(t, err)
		if put.Header.Revision != round+2 || got.Kvs[0].Version != round+1 || string(got.Kvs[0].Value) != "v" {
			t.Fatalf("round %d: put %v, got %v", round, put, got)
		}
		batch, err := sub.Next(ctx)
		must.Pass(t, err)
		if int64(len(batch.Events)) != round+1 || batch.Revision != round+2 {
			t.Fatalf("round %d: batch %v", round, batch)
		}
		must.Pass(t, m.Close())
	}
}
