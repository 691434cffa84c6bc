package etcdapi

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/memory"
)

// shed refuses a request for which there is no memory. etcd's error doesn't name that cause, so the log does.
func (s *Server) shed(ctx context.Context, request proto.Message) error {
	mem := memory.Now()
	err := s.member.Shed(ctx, request, mem)
	if status.Code(err) == codes.ResourceExhausted {
		s.shedLog.Do(func() { mem.Warn(s.opts.Logger, "delete keys and compact") })
	}
	return err
}
