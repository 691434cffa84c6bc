// Package auth is etcd's users, roles and permissions on ranges of keys, with etcd's refusals.
//
//   - A State is never changed once it is shared. An Edit makes the next one, and stages its records.
//   - State and Edit are part of the state machine: no clock, no randomness, no map order.
//   - No password and no token is stored or logged, only their hashes.
package auth

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// The tables of records, after those of package machine. The numbers are stored: never reuse one.
const (
	settingsTable mvcc.Table = 4 // One record: Settings.
	userTable     mvcc.Table = 5 // Name → authpb.User.
	roleTable     mvcc.Table = 6 // Name → authpb.Role.
)

// Root names the role that may do anything, and the user who must have it.
const Root = "root"

// Settings are what holds for all users.
type Settings struct {
	Enabled bool
	// Revision rises with each change of a user or a role.
	Revision uint64
}

// State is all users and roles at one moment. What its methods return must not be modified.
type State struct {
	Settings
	users map[string]*authpb.User
	roles map[string]role
}

// Load reads the state of a view.
func Load(view *mvcc.View) (*State, error) {
	s := &State{Settings: Settings{Revision: 1}, users: map[string]*authpb.User{}, roles: map[string]role{}}
	return s, errors.Join(
		view.Records(settingsTable, func(_, data []byte) error {
			_, err := binary.Decode(data, binary.BigEndian, &s.Settings)
			return err
		}),
		view.Records(userTable, func(name, data []byte) error {
			u := &authpb.User{}
			s.users[string(name)] = u
			return proto.Unmarshal(data, u)
		}),
		view.Records(roleTable, func(name, data []byte) error {
			r := &authpb.Role{}
			err := proto.Unmarshal(data, r)
			s.roles[string(name)] = compile(r)
			return err
		}),
	)
}

// User looks a user up.
func (s *State) User(name string) (*authpb.User, error) {
	if u := s.users[name]; u != nil {
		return u, nil
	}
	return nil, rpctypes.ErrGRPCUserNotFound
}

// Role looks a role up.
func (s *State) Role(name string) (*authpb.Role, error) {
	if r, exists := s.roles[name]; exists {
		return r.Role, nil
	}
	return nil, rpctypes.ErrGRPCRoleNotFound
}

// UserNames lists the users, in order.
func (s *State) UserNames() []string { return slices.Sorted(maps.Keys(s.users)) }

// RoleNames lists the roles, in order.
func (s *State) RoleNames() []string { return slices.Sorted(maps.Keys(s.roles)) }

// HasRole reports whether a user exists and has been granted a role.
func (s *State) HasRole(user, role string) bool {
	return slices.Contains(s.users[user].GetRoles(), role)
}
