// Package rbac authorizes by roles and bindings, and owns the default ones.
//   - A decision looks only at the bindings that name the user or one of its groups.
//   - A write to a role or binding is in force when it returns.
//   - The lock, which all requests share, is held for a time that is linear in one binding's subjects or in one user's bindings.
//   - An object that can't be decoded grants nothing until it can.
package rbac

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// A key names a role or a binding. The cluster-wide kinds have no namespace.
type key struct{ namespace, name string }

// A holder is a user or group within a namespace, or cluster-wide.
type holder struct {
	namespace, name string
	group           bool
}

// A grant is what one binding gives to one of its subjects.
type grant struct {
	binding, role key
	holder        holder
	// at is the grant's place among its holder's, so that taking it back needs no search.
	at     int
	reason func() string // Worded at first use: it repeats the names for every subject.
}

// An Index knows who holds which rules.
type Index struct {
	sources []*listers.Feed
	changes atomic.Uint64

	mu     sync.RWMutex
	roles  map[key][]rbacv1.PolicyRule
	grants map[holder][]*grant
	given  map[key][]*grant // By binding, so that its grants can be taken back.
}

// NewIndex returns an index that grants nothing until it follows a server.
func NewIndex() *Index {
	return &Index{roles: map[key][]rbacv1.PolicyRule{}, grants: map[holder][]*grant{}, given: map[key][]*grant{}}
}

// Follow keeps the index equal to the server's roles and bindings.
func (x *Index) Follow(api kind.API, logger *slog.Logger) error {
	for resource, set := range map[string]func(key, kind.Object){
		"clusterroles": x.setRole, "roles": x.setRole, "clusterrolebindings": x.setBinding, "rolebindings": x.setBinding,
	} {
		x.sources = append(x.sources, listers.NewFeed(api, rbacv1.SchemeGroupVersion.WithResource(resource), logger, func(namespace, name string, obj kind.Object) {
			set(key{namespace, name}, obj)
			x.changes.Add(1)
		}))
	}
	return x.refresh()
}

// Version moves with every change of a role or binding.
func (x *Index) Version() (uint64, error) {
	err := x.refresh()
	return x.changes.Load(), err
}

func (x *Index) refresh() error {
	for _, source := range x.sources {
		if err := source.Refresh(); err != nil {
			return err
		}
	}
	return nil
}

func (x *Index) setRole(k key, obj kind.Object) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch role := obj.(type) {
	case *rbacv1.ClusterRole:
		x.roles[k] = role.Rules
	case *rbacv1.Role:
		x.roles[k] = role.Rules
	default:
		delete(x.roles, k)
	}
}

func (x *Index) setBinding(k key, obj kind.Object) {
	var grants []*grant
	switch b := obj.(type) {
	case *rbacv1.ClusterRoleBinding:
		grants = grantsOf(k, fmt.Sprintf("ClusterRoleBinding %q", k.name), b.RoleRef, b.Subjects)
	case *rbacv1.RoleBinding:
		grants = grantsOf(k, fmt.Sprintf("RoleBinding %q", k.name+"/"+k.namespace), b.RoleRef, b.Subjects)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, g := range x.given[k] {
		x.revoke(g)
	}
	for _, g := range grants {
		held := x.grants[g.holder]
		g.at, x.grants[g.holder] = len(held), append(held, g)
	}
	if x.given[k] = grants; len(grants) == 0 {
		delete(x.given, k)
	}
}

// revoke moves the holder's last grant into the gap.
func (x *Index) revoke(g *grant) {
	held := x.grants[g.holder]
	last := len(held) - 1
	if last == 0 {
		delete(x.grants, g.holder)
		return
	}
	held[last].at, held[g.at] = g.at, held[last]
	x.grants[g.holder] = slices.Delete(held, last, last+1)
}

// grantsOf gives a subject one grant, however often it is named.
func grantsOf(binding key, title string, role rbacv1.RoleRef, subjects []rbacv1.Subject) (grants []*grant) {
	namespace, named := binding.namespace, map[holder]bool{}
	for _, s := range subjects {
		h, shown := holder{namespace, s.Name, s.Kind == rbacv1.GroupKind}, s.Name
		if s.Kind == rbacv1.ServiceAccountKind {
			home := cmp.Or(s.Namespace, namespace)
			h.name, shown = serviceaccount.MakeUsername(home, s.Name), s.Name+"/"+home
		}
		if named[h] {
			continue
		}
		named[h] = true
		sort := s.Kind
		grants = append(grants, &grant{binding: binding, role: roleKey(role, namespace), holder: h, reason: sync.OnceValue(func() string {
			return fmt.Sprintf("RBAC: allowed by %s of %s %q to %s %q", title, role.Kind, role.Name, sort, shown)
		})})
	}
	return grants
}

func roleKey(role rbacv1.RoleRef, namespace string) key {
	if role.Kind == "ClusterRole" {
		namespace = ""
	}
	return key{namespace, role.Name}
}
