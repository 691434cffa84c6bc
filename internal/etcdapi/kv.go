package etcdapi

import (
	"context"
	"math"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
)

// A RangeStream starts with few keys, since each may be large, and then aims at chunkBytes.
const (
	firstChunkKeys = 10
	chunkBytes     = 1 << 20
)

type kvService struct {
	pb.UnsafeKVServer
	*Server
}

func (s kvService) Range(ctx context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	return s.rangeInto(ctx, r, nil)
}

func (s *Server) rangeInto(ctx context.Context, r *pb.RangeRequest, room mvcc.Room) (*pb.RangeResponse, error) {
	s.opts.Metrics.ranges.Inc()
	return s.member.RangeInto(ctx, r, room)
}

func (s kvService) Put(ctx context.Context, r *pb.PutRequest) (*pb.PutResponse, error) {
	resp, err := s.member.Put(ctx, r)
	if err == nil {
		s.opts.Metrics.puts.Inc()
	}
	return resp, err
}

func (s kvService) DeleteRange(ctx context.Context, r *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	resp, err := s.member.DeleteRange(ctx, r)
	s.opts.Metrics.deletes.Add(float64(resp.GetDeleted()))
	return resp, err
}

func (s kvService) Txn(ctx context.Context, r *pb.TxnRequest) (*pb.TxnResponse, error) {
	resp, err := s.member.Txn(ctx, r)
	s.opts.Metrics.countTxn(resp)
	return resp, err
}

func (s kvService) Compact(ctx context.Context, r *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	return s.member.Compact(ctx, r)
}

// RangeStream sends pages of one revision. Only the last has the header, the count and More.
func (s kvService) RangeStream(r *pb.RangeRequest, stream pb.KV_RangeStreamServer) error {
	if err := validateRangeStream(r); err != nil {
		return err
	}
	left := r.Limit
	if left <= 0 {
		left = math.MaxInt64
	}
	page := proto.CloneOf(r)
	if page.Limit = left; r.SortTarget == pb.RangeRequest_KEY { // No other order can be taken up after a key.
		page.Limit = min(left, firstChunkKeys)
	}
	resp, err := s.Range(stream.Context(), page)
	if err != nil {
		return err
	}
	last := &pb.RangeResponse{Header: resp.Header, Count: resp.Count}
	if page.Serializable = true; page.Revision <= 0 {
		page.Revision = resp.Header.Revision
	}
	for left -= int64(len(resp.Kvs)); resp.More && left > 0; left -= int64(len(resp.Kvs)) {
		page.Key = slices.Concat(resp.Kvs[len(resp.Kvs)-1].Key, []byte{0})
		page.Limit = min(left, 2*page.Limit, max(1, page.Limit*chunkBytes/int64(proto.Size(resp))))
		if err := stream.Send(&pb.RangeStreamResponse{RangeResponse: &pb.RangeResponse{Kvs: resp.Kvs}}); err != nil {
			return err
		}
		if resp, err = s.member.Range(stream.Context(), page); err != nil {
			return err
		}
	}
	last.Kvs, last.More = resp.Kvs, resp.More
	return stream.Send(&pb.RangeStreamResponse{RangeResponse: last})
}

func validateRangeStream(r *pb.RangeRequest) error {
	if err := machine.ValidateRange(r); err != nil {
		return err
	}
	if r.SortOrder != pb.RangeRequest_NONE && (r.SortTarget != pb.RangeRequest_KEY || r.SortOrder != pb.RangeRequest_ASCEND) {
		return status.Error(codes.Unimplemented, "RangeStream does not support custom sort orders")
	}
	if r.MinModRevision|r.MaxModRevision|r.MinCreateRevision|r.MaxCreateRevision != 0 {
		return status.Error(codes.Unimplemented, "RangeStream does not support revision filters")
	}
	return nil
}
