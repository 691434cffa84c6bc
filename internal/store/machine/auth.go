package machine

import (
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/auth"
)

// Auth returns the users and roles.
func (m *Machine) Auth() *auth.State { return m.auth.Load() }

// authOp is a change of users or roles. Its response is a header.
func authOp[R any, P interface {
	*R
	proto.Message
}](change func(*auth.Edit, P) error) operation {
	return op(func(b *Batch, r P) (*pb.ResponseHeader, error) {
		edit := b.Auth().Edit(b.w)
		if err := change(edit, r); err != nil {
			return nil, err
		}
		next, err := edit.Finish()
		b.auth.Store(next)
		return b.header(), err
	})
}

// logIn changes nothing here. It lets every member note the token, unless the password may have changed since it was checked.
func (b *Batch) logIn(*pb.InternalAuthenticateRequest) (*pb.ResponseHeader, error) {
	if b.command.Caller.Revision != b.Auth().Revision {
		return nil, rpctypes.ErrGRPCAuthOldRevision
	}
	return b.header(), nil
}

// Permit decides whether a caller may make a request. One that is not named here takes the root role.
func (m *Machine) Permit(c auth.Caller, request proto.Message) error {
	s := m.Auth()
	if s.Exempt(c) {
		return nil
	}
	g := guard{m, s, c}
	switch r := request.(type) {
	case *pb.RangeRequest:
		return g.read(r.Key, r.RangeEnd)
	case *pb.WatchCreateRequest:
		return g.read(r.Key, r.RangeEnd)
	case *pb.PutRequest:
		return g.put(r)
	case *pb.DeleteRangeRequest:
		return g.write(r.Key, r.RangeEnd, r.PrevKv)
	case *pb.TxnRequest:
		return g.txn(r)
	case *pb.LeaseRevokeRequest:
		return g.leases(auth.Write, LeaseID(r.ID))
	case *pb.LeaseKeepAliveRequest:
		return g.leases(auth.Write, LeaseID(r.ID))
	case *pb.LeaseTimeToLiveRequest:
		if r.Keys {
			return g.leases(auth.Read, LeaseID(r.ID))
		}
		return s.PermitUser(c)
	case *pb.LeaseLeasesRequest:
		m.mu.RLock()
		all := slices.Collect(maps.Keys(m.leases)) // The order can't change the answer.
		m.mu.RUnlock()
		return g.leases(auth.Read, all...)
	case *pb.LeaseGrantRequest:
		return s.PermitUser(c)
	case *pb.AuthStatusRequest:
		return nil
	case *pb.AuthUserGetRequest:
		if r.Name == c.User {
			return nil
		}
	case *pb.AuthRoleGetRequest:
		if s.HasRole(c.User, r.Role) {
			return nil
		}
	}
	return s.PermitRoot(c)
}

// guard checks one caller's access to keys.
type guard struct {
	machine *Machine
	state   *auth.State
	caller  auth.Caller
}

func (g guard) read(key, end []byte) error { return g.state.Permit(g.caller, auth.Read, key, end) }

func (g guard) write(key, end []byte, readsPrevious bool) error {
	if err := g.state.Permit(g.caller, auth.Write, key, end); err != nil || !readsPrevious {
		return err
	}
	return g.read(key, end)
}

func (g guard) put(r *pb.PutRequest) error {
	if err := g.write(r.Key, nil, r.PrevKv); err != nil {
		return err
	}
	return g.leases(auth.Write, LeaseID(r.Lease)) // Else the key could keep the lease's owner from revoking it.
}

// leases requires access to every key of the leases.
func (g guard) leases(access auth.Access, ids ...LeaseID) error {
	if g.state.PermitRoot(g.caller) == nil {
		return nil
	}
	g.machine.mu.RLock()
	defer g.machine.mu.RUnlock()
	for _, id := range ids {
		l := g.machine.leases[id]
		if l == nil {
			continue
		}
		for key := range l.keys { // Every key that is refused is refused in the same words.
			if err := g.state.Permit(g.caller, access, []byte(key), nil); err != nil {
				return err
			}
		}
	}
	return g.state.PermitUser(g.caller)
}

// txn checks both branches, since which one is taken would tell something too.
func (g guard) txn(r *pb.TxnRequest) error {
	for _, c := range r.Compare {
		if err := g.read(c.Key, c.RangeEnd); err != nil {
			return err
		}
	}
	for _, o := range slices.Concat(r.Success, r.Failure) {
		var err error
		switch o := o.Request.(type) {
		case *pb.RequestOp_RequestRange:
			err = g.read(o.RequestRange.Key, o.RequestRange.RangeEnd)
		case *pb.RequestOp_RequestPut:
			err = g.put(o.RequestPut)
		case *pb.RequestOp_RequestDeleteRange:
			d := o.RequestDeleteRange
			err = g.write(d.Key, d.RangeEnd, d.PrevKv)
		case *pb.RequestOp_RequestTxn:
			err = g.txn(o.RequestTxn)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
