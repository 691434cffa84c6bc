package etcdapi

import (
	"context"
	"errors"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/wake"
)

// A slowReader takes a while over each part of a snapshot.
type slowReader struct {
	pb.Maintenance_SnapshotServer
	ctx   context.Context
	pause time.Duration
}

func (r slowReader) Context() context.Context { return r.ctx }

func (r slowReader) Send(*pb.SnapshotResponse) error {
	wake.Sleep(r.ctx, r.pause)
	return r.ctx.Err()
}

func TestOnlyAClientThatStopsReadingASnapshotIsCutOff(t *testing.T) {
	for pause, want := range map[time.Duration]error{snapshotStall - time.Second: nil, time.Hour: errSnapshotStalled} {
		sim.Run(t, func(t *testing.T) {
			s := must.Get(New(sim.NewCluster(t, 1, 1, store.Config{}).Leader().Member(), Options{}))
			defer s.Shutdown(context.Background())
			ctx, endStream := context.WithCancel(t.Context()) // As gRPC does when the handler returns.
			defer endStream()
			if err := (maintenanceService{Server: s}).Snapshot(nil, slowReader{ctx: ctx, pause: pause}); !errors.Is(err, want) {
				t.Errorf("with pauses of %v, got %v", pause, err)
			}
		})
	}
}
