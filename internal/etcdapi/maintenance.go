package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/store"
)

// Version is the release of etcd whose API is served. Clients choose their features by it.
const (
	Version        = "3.7.4"
	clusterVersion = "3.7.0"
)

// minReportedSize stands for an empty store, because etcdctl divides by the size.
const minReportedSize = 4096

type clusterService struct {
	pb.UnsafeClusterServer
	*store.Member
}

type maintenanceService struct {
	pb.UnimplementedMaintenanceServer
	*Server
}

// Status reports the logical size, which is what the quota counts. All of it is
// in use, so that tools which look for space to win by defragmenting find none.
func (s maintenanceService) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	own := s.member.Status()
	size := max(own.Size, minReportedSize)
	resp := &pb.StatusResponse{
		Header: s.member.Header(), Version: Version, StorageVersion: clusterVersion, DowngradeInfo: &pb.DowngradeInfo{},
		Leader: own.Leader, RaftTerm: own.Term, RaftIndex: own.CommitIndex, RaftAppliedIndex: own.AppliedIndex, IsLearner: own.Learner,
		DbSize: size, DbSizeInUse: size, DbSizeQuota: own.Quota,
	}
	if own.Leader == 0 {
		resp.Errors = append(resp.Errors, rpctypes.ErrNoLeader.Error())
	}
	for _, alarm := range own.Alarms {
		resp.Errors = append(resp.Errors, alarm.String())
	}
	return resp, nil
}

func (s maintenanceService) Alarm(ctx context.Context, r *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	return s.member.Alarm(ctx, r)
}

func (s maintenanceService) Defragment(ctx context.Context, r *pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	_, err := s.member.Defragment(ctx, r)
	return &pb.DefragmentResponse{}, err // etcd's has no header.
}

func (s maintenanceService) Hash(ctx context.Context, r *pb.HashRequest) (*pb.HashResponse, error) {
	return s.member.Hash(ctx, r)
}

func (s maintenanceService) HashKV(ctx context.Context, r *pb.HashKVRequest) (*pb.HashKVResponse, error) {
	return s.member.HashKV(ctx, r)
}

func (s maintenanceService) MoveLeader(ctx context.Context, r *pb.MoveLeaderRequest) (*pb.MoveLeaderResponse, error) {
	return s.member.MoveLeader(ctx, r)
}

func (maintenanceService) Downgrade(context.Context, *pb.DowngradeRequest) (*pb.DowngradeResponse, error) {
	return nil, status.Error(codes.Unimplemented, "Keelson has no downgrade to an earlier etcd: save a snapshot and restore it there")
}
