package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/etcdapi/lockpb"
)

type lockService struct {
	lockpb.UnsafeLockServer
	*Server
}

func (s lockService) Lock(ctx context.Context, r *lockpb.LockRequest) (*lockpb.LockResponse, error) {
	place, header, err := s.queue(r.Name).reachHead(ctx, r.Lease, nil)
	if err != nil {
		return nil, err
	}
	return &lockpb.LockResponse{Header: header, Key: place.Key}, nil
}

func (s lockService) Unlock(ctx context.Context, r *lockpb.UnlockRequest) (*lockpb.UnlockResponse, error) {
	resp, err := s.member.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: r.Key})
	if err != nil {
		return nil, err
	}
	return &lockpb.UnlockResponse{Header: resp.Header}, nil
}
