package lease_test

import (
	"context"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

var ctx = context.Background()

// inCluster runs a test on virtual time, once all members are ready.
func inCluster(t *testing.T, size int, cfg store.Config, test func(*testing.T, *sim.Cluster)) {
	sim.Run(t, func(t *testing.T) {
		c := sim.NewCluster(t, 1, size, cfg)
		for _, n := range c.Nodes {
			must.Pass(t, n.Member().WaitReady(ctx))
		}
		test(t, c)
	})
}

// get returns "" for a key that is absent.
func get(m *store.Member, key string) (value string) {
	for _, kv := range must.Get(m.Range(ctx, &pb.RangeRequest{Key: []byte(key)})).Kvs {
		value = string(kv.Value)
	}
	return value
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func failure[T any](_ T, err error) error { return err }
