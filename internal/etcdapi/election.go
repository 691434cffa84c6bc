package etcdapi

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/etcdapi/electionpb"
	"github.com/keelson/keelson/internal/store/watch"
)

// The texts are etcd's.
var (
	errNoLeaderKey = errors.New(`"leader" field must be provided`)
	errNotElected  = errors.New("election: not leader")
	errNoneElected = errors.New("election: no leader")
)

type electionService struct {
	electionpb.UnsafeElectionServer
	*Server
}

func (s electionService) Campaign(ctx context.Context, r *electionpb.CampaignRequest) (*electionpb.CampaignResponse, error) {
	place, header, err := s.queue(r.Name).reachHead(ctx, r.Lease, r.Value)
	if err != nil {
		return nil, err
	}
	leader := &electionpb.LeaderKey{Name: r.Name, Key: place.Key, Rev: place.CreateRevision, Lease: place.Lease}
	return &electionpb.CampaignResponse{Header: header, Leader: leader}, nil
}

func (s electionService) Proclaim(ctx context.Context, r *electionpb.ProclaimRequest) (*electionpb.ProclaimResponse, error) {
	if r.Leader == nil {
		return nil, errNoLeaderKey
	}
	resp, err := s.ifStillHeld(ctx, r.Leader.Key, r.Leader.Rev, putOp(&pb.PutRequest{Key: r.Leader.Key, Value: r.Value, Lease: r.Leader.Lease}))
	if err != nil {
		return nil, err
	}
	if !resp.Succeeded {
		return nil, errNotElected
	}
	return &electionpb.ProclaimResponse{Header: resp.Header}, nil
}

func (s electionService) Resign(ctx context.Context, r *electionpb.ResignRequest) (*electionpb.ResignResponse, error) {
	if r.Leader == nil {
		return nil, errNoLeaderKey
	}
	resp, err := s.ifStillHeld(ctx, r.Leader.Key, r.Leader.Rev, deleteOp(r.Leader.Key))
	if err != nil {
		return nil, err
	}
	return &electionpb.ResignResponse{Header: resp.Header}, nil
}

func (s electionService) Leader(ctx context.Context, r *electionpb.LeaderRequest) (*electionpb.LeaderResponse, error) {
	resp, err := s.queue(r.Name).head(ctx, 0)
	if err != nil {
		return nil, err
	}
	if len(resp.Kvs) == 0 {
		return nil, errNoneElected
	}
	return &electionpb.LeaderResponse{Header: resp.Header, Kv: resp.Kvs[0]}, nil
}

// Observe reports each leader and each of its proclamations. It looks at the head of the queue at every revision that changed the queue.
func (s electionService) Observe(r *electionpb.LeaderRequest, stream electionpb.Election_ObserveServer) error {
	ctx, q := stream.Context(), s.queue(r.Name)
	var reported *mvccpb.KeyValue
	for revision := int64(0); ; {
		resp, err := q.head(ctx, revision)
		if err != nil {
			return err
		}
		if revision != 0 {
			resp.Header.Revision = revision
		}
		if len(resp.Kvs) > 0 && resp.Kvs[0].ModRevision != reported.GetModRevision() {
			reported = resp.Kvs[0]
			if err := stream.Send(&electionpb.LeaderResponse{Header: resp.Header, Kv: reported}); err != nil {
				return err
			}
		}
		events, err := s.awaitEvents(ctx, watch.Options{Key: q.prefix, End: q.end, Start: resp.Header.Revision + 1})
		if err != nil {
			return err
		}
		if revision = 0; len(events) > 0 {
			revision = events[0].Kv.ModRevision
		}
	}
}
