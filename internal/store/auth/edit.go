package auth

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// maxNameBytes is the longest key that a snapshot can hold.
const maxNameBytes = 32 << 10

// ErrNoPassword is etcd's answer to a password for a user who has none, and to a malformed hash.
var ErrNoPassword = status.Error(codes.Unknown, "auth: authentication failed, password was given for no password user")

var errLongName = status.Errorf(codes.InvalidArgument, "etcdserver: the name of a user or role can have at most %d bytes", maxNameBytes)

// Edit is the next State. A method that refuses has staged nothing.
type Edit struct {
	State
	w *mvcc.Writer
}

// Edit begins the state that follows s.
func (s *State) Edit(w *mvcc.Writer) *Edit {
	return &Edit{State{s.Settings, maps.Clone(s.users), maps.Clone(s.roles)}, w}
}

// Finish stages the settings, and returns the new state.
func (e *Edit) Finish() (*State, error) {
	data, err := binary.Append(nil, binary.BigEndian, e.Settings)
	e.w.SetRecord(settingsTable, nil, data)
	return &e.State, err
}

// SetUser stores a user as given, and keeps u.
func (e *Edit) SetUser(u *authpb.User) error {
	e.users[string(u.Name)] = u
	return e.stage(userTable, u.Name, u)
}

// SetRole stores a role as given, and keeps r.
func (e *Edit) SetRole(r *authpb.Role) error {
	e.roles[string(r.Name)] = compile(r)
	return e.stage(roleTable, r.Name, r)
}

func (e *Edit) stage(t mvcc.Table, name []byte, record proto.Message) error {
	if len(name) > maxNameBytes {
		return errLongName
	}
	data, err := proto.Marshal(record)
	e.w.SetRecord(t, name, data)
	return err
}

func (e *Edit) changeUser(name string, change func(*authpb.User) error) error {
	return revise(e, name, e.User, change, e.SetUser)
}

func (e *Edit) changeRole(name string, change func(*authpb.Role) error) error {
	return revise(e, name, e.Role, change, e.SetRole)
}

func revise[M proto.Message](e *Edit, name string, find func(string) (M, error), change, set func(M) error) error {
	record, err := find(name)
	if err != nil {
		return err
	}
	record = proto.CloneOf(record)
	if err := change(record); err != nil {
		return err
	}
	e.Revision++
	return set(record)
}

// Enable starts to enforce permissions, provided that someone can still manage them.
func (e *Edit) Enable(*pb.AuthEnableRequest) error {
	switch {
	case e.users[Root] == nil:
		return rpctypes.ErrGRPCRootUserNotExist
	case !e.HasRole(Root, Root):
		return rpctypes.ErrGRPCRootRoleNotExist
	}
	e.Enabled = true
	return nil
}

// Disable opens the store to every client.
func (e *Edit) Disable(*pb.AuthDisableRequest) error {
	if e.Enabled {
		e.Enabled, e.Revision = false, e.Revision+1
	}
	return nil
}

// AddUser takes the password from HashedPassword.
func (e *Edit) AddUser(r *pb.AuthUserAddRequest) error {
	switch {
	case r.Name == "":
		return rpctypes.ErrGRPCUserEmpty
	case e.users[r.Name] != nil:
		return rpctypes.ErrGRPCUserAlreadyExist
	}
	u := &authpb.User{Name: []byte(r.Name), Options: &authpb.UserAddOptions{NoPassword: r.Options.GetNoPassword()}}
	if err := setPassword(u, r.HashedPassword); err != nil {
		return err
	}
	e.Revision++
	return e.SetUser(u)
}

func setPassword(u *authpb.User, hashed string) (err error) {
	if u.Options.GetNoPassword() {
		return nil
	}
	if u.Password, err = base64.StdEncoding.DecodeString(hashed); err != nil {
		return ErrNoPassword
	}
	return nil
}

// ChangePassword takes the password from HashedPassword.
func (e *Edit) ChangePassword(r *pb.AuthUserChangePasswordRequest) error {
	return e.changeUser(r.Name, func(u *authpb.User) error { return setPassword(u, r.HashedPassword) })
}

// DeleteUser removes a user.
func (e *Edit) DeleteUser(r *pb.AuthUserDeleteRequest) error {
	switch {
	case e.Enabled && r.Name == Root:
		return rpctypes.ErrGRPCInvalidAuthMgmt
	case e.users[r.Name] == nil:
		return rpctypes.ErrGRPCUserNotFound
	}
	e.Revision++
	delete(e.users, r.Name)
	e.w.DeleteRecord(userTable, []byte(r.Name))
	return nil
}

// GrantRole gives a user a role. The root role need not have been added.
func (e *Edit) GrantRole(r *pb.AuthUserGrantRoleRequest) error {
	if e.HasRole(r.User, r.Role) {
		return nil
	}
	return e.changeUser(r.User, func(u *authpb.User) error {
		if _, err := e.Role(r.Role); err != nil && r.Role != Root {
			return err
		}
		u.Roles = append(u.Roles, r.Role)
		slices.Sort(u.Roles)
		return nil
	})
}

// RevokeRole takes a role from a user.
func (e *Edit) RevokeRole(r *pb.AuthUserRevokeRoleRequest) error {
	if e.Enabled && r.Name == Root && r.Role == Root {
		return rpctypes.ErrGRPCInvalidAuthMgmt
	}
	return e.changeUser(r.Name, func(u *authpb.User) error {
		if !e.HasRole(r.Name, r.Role) {
			return rpctypes.ErrGRPCRoleNotGranted
		}
		u.Roles = slices.DeleteFunc(u.Roles, func(name string) bool { return name == r.Role })
		return nil
	})
}

// AddRole adds a role without permissions.
func (e *Edit) AddRole(r *pb.AuthRoleAddRequest) error {
	if r.Name == "" {
		return rpctypes.ErrGRPCRoleEmpty
	}
	if _, exists := e.roles[r.Name]; exists {
		return rpctypes.ErrGRPCRoleAlreadyExist
	}
	e.Revision++
	return e.SetRole(&authpb.Role{Name: []byte(r.Name)})
}

// DeleteRole removes a role, also from all who have it.
func (e *Edit) DeleteRole(r *pb.AuthRoleDeleteRequest) error {
	if e.Enabled && r.Role == Root {
		return rpctypes.ErrGRPCInvalidAuthMgmt
	}
	if _, err := e.Role(r.Role); err != nil {
		return err
	}
	next := e.Revision + 1
	for _, user := range e.UserNames() {
		if !e.HasRole(user, r.Role) {
			continue
		}
		if err := e.RevokeRole(&pb.AuthUserRevokeRoleRequest{Name: user, Role: r.Role}); err != nil {
			return err
		}
	}
	e.Revision = next
	delete(e.roles, r.Role)
	e.w.DeleteRecord(roleTable, []byte(r.Role))
	return nil
}

// GrantPermission opens a range to a role, or changes how far it is open.
func (e *Edit) GrantPermission(r *pb.AuthRoleGrantPermissionRequest) error {
	p := r.Perm
	if p == nil {
		return rpctypes.ErrGRPCPermissionNotGiven
	}
	if span := mvcc.SpanOf(p.Key, p.RangeEnd); len(p.Key) == 0 || !span.Contains(span.From) {
		return rpctypes.ErrGRPCInvalidAuthMgmt
	}
	return e.changeRole(r.Name, func(role *authpb.Role) error {
		// Like etcd, look only at the first grant that begins at the key. A later one stays, beside the new one.
		i := slices.IndexFunc(role.KeyPermission, func(old *authpb.Permission) bool { return bytes.Equal(old.Key, p.Key) })
		if i >= 0 && bytes.Equal(role.KeyPermission[i].RangeEnd, p.RangeEnd) {
			role.KeyPermission[i].PermType = p.PermType
			return nil
		}
		role.KeyPermission = append(role.KeyPermission, p)
		slices.SortStableFunc(role.KeyPermission, func(a, b *authpb.Permission) int { return bytes.Compare(a.Key, b.Key) })
		return nil
	})
}

// RevokePermission takes back the grant of exactly one range.
func (e *Edit) RevokePermission(r *pb.AuthRoleRevokePermissionRequest) error {
	revoked := func(p *authpb.Permission) bool {
		return bytes.Equal(p.Key, r.Key) && bytes.Equal(p.RangeEnd, r.RangeEnd)
	}
	return e.changeRole(r.Role, func(role *authpb.Role) error {
		if !slices.ContainsFunc(role.KeyPermission, revoked) {
			return rpctypes.ErrGRPCPermissionNotGranted
		}
		role.KeyPermission = slices.DeleteFunc(role.KeyPermission, revoked)
		return nil
	})
}
