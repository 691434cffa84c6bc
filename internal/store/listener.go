package store

import (
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/machine"
)

// listener keeps what a member has only in memory in step with the state: deadlines of leases, and sessions.
type listener struct{ m *Member }

func (l listener) Applied(request proto.Message) {
	switch m := l.m; r := request.(type) {
	case *pb.LeaseGrantRequest:
		m.lessor.Granted(machine.LeaseID(r.ID), time.Duration(r.TTL)*time.Second)
	case *pb.LeaseRevokeRequest:
		m.lessor.Revoked(machine.LeaseID(r.ID))
	case *pb.CompactionRequest:
		m.upkeep.compacted.Raise()
	case *pb.InternalAuthenticateRequest:
		m.sessions.Begin(r.SimpleToken, r.Name)
	case *pb.AuthUserChangePasswordRequest:
		m.sessions.End(r.Name)
	case *pb.AuthUserDeleteRequest:
		m.sessions.End(r.Name)
	case *pb.AuthDisableRequest:
		m.sessions.EndAll()
	}
}

func (l listener) Replaced() {
	l.m.sessions.EndAll() // The snapshot may hide a change of password.
	l.m.lessor.Reload()
	l.m.upkeep.compacted.Raise()
}
