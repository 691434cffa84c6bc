package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// A scratch takes pieces of at least scratchPiece from the pool, until it has maxScratch.
const (
	scratchPiece = 60 << 10
	maxScratch   = 4 << 20
)

// scratch is borrowed memory for the values of one answer. They would otherwise be most of the garbage that reads make.
type scratch struct {
	pieces []*[]byte
	size   int
	free   []byte
}

// take returns bytes with any content, which are valid until release.
func (s *scratch) take(size int) (room []byte) {
	if size > len(s.free) {
		if s.size+size > maxScratch {
			return make([]byte, size)
		}
		piece := buffers.Get(max(size, scratchPiece))
		s.pieces, s.size, s.free = append(s.pieces, piece), s.size+cap(*piece), (*piece)[:cap(*piece)]
	}
	room, s.free = s.free[:size:size], s.free[size:]
	return room
}

func (s *scratch) release() {
	for _, piece := range s.pieces {
		buffers.Put(piece)
	}
}

// encodeRanges is interceptUnary, but gives gRPC the answer to a Range already encoded. So its values needn't outlast this call.
func (s *Server) encodeRanges(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	r, isRange := req.(*pb.RangeRequest)
	if !isRange {
		return s.interceptUnary(ctx, req, info, handle)
	}
	var values scratch
	defer values.release()
	resp, err := s.interceptUnary(ctx, req, info, func(ctx context.Context, _ any) (any, error) { return s.rangeInto(ctx, r, values.take) })
	if err != nil {
		return nil, err
	}
	return marshal(resp.(*pb.RangeResponse))
}
