package auth

import (
	"cmp"
	"slices"
	"sort"

	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/mvcc"
)

// Caller is who made a request. The zero value is the process that runs the member, which may do anything.
type Caller struct {
	Client bool   // Set for a request from the network.
	User   string // Empty for a client that gave no credentials.
	// Revision, unless 0, is that of the State in which the user proved who they are. A later one voids the proof.
	Revision uint64
}

// Access is what is done to keys.
type Access int

// The kinds of access.
const (
	Read Access = iota
	Write
)

// role has, for each Access, the keys that it opens.
type role struct {
	*authpb.Role
	opens [2]spans
}

func compile(r *authpb.Role) role {
	compiled := role{Role: r}
	for access, alone := range [...]authpb.Permission_Type{Read: authpb.Permission_READ, Write: authpb.Permission_WRITE} {
		var granted []mvcc.Span
		for _, p := range r.KeyPermission {
			if p.PermType == alone || p.PermType == authpb.Permission_READWRITE {
				granted = append(granted, mvcc.SpanOf(p.Key, p.RangeEnd))
			}
		}
		compiled.opens[access] = union(granted)
	}
	return compiled
}

// spans are in order, and don't overlap.
type spans []mvcc.Span

func union(all []mvcc.Span) (merged spans) {
	slices.SortFunc(all, func(a, b mvcc.Span) int { return cmp.Compare(a.From, b.From) })
	for _, s := range all {
		if last := len(merged) - 1; last < 0 || !merged[last].Contains(s.From) {
			merged = append(merged, s)
		} else if !reaches(merged[last], s) {
			merged[last].To = s.To
		}
	}
	return merged
}

// reaches reports whether a ends no sooner than b.
func reaches(a, b mvcc.Span) bool { return a.To == "" || b.To != "" && a.To >= b.To }

func (all spans) around(key string) (mvcc.Span, bool) {
	i := sort.Search(len(all), func(i int) bool { return all[i].From > key }) - 1
	if i < 0 {
		return mvcc.Span{}, false
	}
	return all[i], all[i].Contains(key)
}

// Exempt reports whether no rule applies to c.
func (s *State) Exempt(c Caller) bool { return !s.Enabled || !c.Client }

// PermitUser refuses a client that gave no credentials.
func (s *State) PermitUser(c Caller) error {
	if !s.Exempt(c) && c.User == "" {
		return rpctypes.ErrGRPCUserEmpty
	}
	return nil
}

// PermitRoot refuses a client that lacks the root role.
func (s *State) PermitRoot(c Caller) error {
	switch {
	case s.Exempt(c) || s.HasRole(c.User, Root):
		return nil
	case c.User == "":
		return rpctypes.ErrGRPCUserEmpty
	case s.users[c.User] == nil:
		return rpctypes.ErrGRPCUserNotFound
	}
	return rpctypes.ErrGRPCPermissionDenied
}

// Permit refuses a client unless its roles together open all of a range, given in etcd's notation.
func (s *State) Permit(c Caller, access Access, key, end []byte) error {
	switch {
	case s.Exempt(c):
		return nil
	case c.User == "":
		return rpctypes.ErrGRPCUserEmpty
	case c.Revision != 0 && c.Revision < s.Revision:
		return rpctypes.ErrGRPCAuthOldRevision
	case s.HasRole(c.User, Root) || s.covers(s.users[c.User].GetRoles(), access, mvcc.SpanOf(key, end)):
		return nil
	}
	return rpctypes.ErrGRPCPermissionDenied
}

func (s *State) covers(roles []string, access Access, rest mvcc.Span) bool {
	for advanced := true; advanced; {
		advanced = false
		for _, name := range roles {
			if open, found := s.roles[name].opens[access].around(rest.From); found {
				if reaches(open, rest) {
					return true
				}
				rest.From, advanced = open.To, true
			}
		}
	}
	return false
}
