package etcdapi

import (
	"context"
	"io"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

// renewalStream asks for the leases from 1 up to count, as fast as it is read, and keeps the answers.
type renewalStream struct {
	pb.Lease_LeaseKeepAliveServer
	ctx          context.Context
	asked, count int64
	answers      []*pb.LeaseKeepAliveResponse
}

func (s *renewalStream) Context() context.Context { return s.ctx }

func (s *renewalStream) Recv() (*pb.LeaseKeepAliveRequest, error) {
	if s.asked++; s.asked > s.count {
		return nil, io.EOF
	}
	return &pb.LeaseKeepAliveRequest{ID: s.asked}, nil
}

func (s *renewalStream) Send(r *pb.LeaseKeepAliveResponse) error {
	s.answers = append(s.answers, r)
	return nil
}

func TestOneStreamRenewsManyLeasesInAFewRoundTrips(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		const granted, gone, ttl = 10_000, 1000, 10
		c := sim.NewCluster(t, 1, 3, store.Config{})
		leader, follower := c.Leader().Member(), c.Follower().Member()
		var all sync.WaitGroup
		for id := range int64(granted) {
			all.Go(func() { must.Get(leader.LeaseGrant(t.Context(), &pb.LeaseGrantRequest{ID: id + 1, TTL: ttl})) })
		}
		all.Wait()
		c.Network.SetLatency(25 * time.Millisecond)
		for _, m := range []*store.Member{leader, follower, follower} {
			time.Sleep(ttl * time.Second * 2 / 3)
			began, stream := time.Now(), &renewalStream{ctx: t.Context(), count: granted + gone}
			must.Pass(t, leaseService{Server: &Server{member: m}}.LeaseKeepAlive(stream))
			if took := time.Since(began); took > time.Second || len(stream.answers) != granted+gone {
				t.Fatalf("%d answers took %v", len(stream.answers), took)
			}
			for i, answer := range stream.answers {
				if answer.ID != int64(i+1) || (answer.TTL == ttl) != (i < granted) {
					t.Fatalf("answer %d is %v", i, answer)
				}
			}
		}
	})
}
