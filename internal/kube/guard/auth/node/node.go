// Package node authorizes kubelets: each may read what its own Pods need, and little else.
// It allows or has no opinion; it never denies. Its graph is built when a node
// first needs it, so a server without nodes pays nothing on a Pod's write.
package node

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/kube/guard/auth/rbac"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// An Authorizer decides the requests of nodes.
type Authorizer struct {
	graph *graph
	rules func() []rbacv1.PolicyRule
}

// NewAuthorizer returns an authorizer over a server's Pods and volumes.
func NewAuthorizer(api kind.API, logger *slog.Logger) *Authorizer {
	return &Authorizer{
		graph: newGraph(api, logger),
		rules: sync.OnceValue(rbac.NodeRules),
	}
}

// Identify returns the name of the node that a user is.
func Identify(who user.Info) (name string, isNode bool) {
	name, isNode = strings.CutPrefix(who.GetName(), "system:node:")
	return name, isNode && slices.Contains(who.GetGroups(), user.NodesGroup)
}

// A verdict allows a request, or says why not.
type verdict struct {
	allowed bool
	reason  string
	err     error
}

func refuse(reason string) verdict { return verdict{reason: reason} }

// A request is one by a node.
type request struct {
	authorizer.Attributes
	node  string
	graph *graph
}

// Authorize decides a node's request, and has no opinion on anyone else's.
func (n *Authorizer) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	name, isNode := Identify(a.GetUser())
	if !isNode {
		return authorizer.DecisionNoOpinion, "", nil
	}
	v := n.decide(request{a, name, n.graph})
	if v.allowed {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, v.reason, v.err
}

func (n *Authorizer) decide(r request) verdict {
	if r.node == "" {
		return refuse(fmt.Sprintf("unknown node for user %q", r.GetUser().GetName()))
	}
	if r.IsResourceRequest() {
		switch r.GetAPIGroup() + "/" + r.GetResource() {
		case "/secrets", "/configmaps":
			return r.read()
		case "/persistentvolumeclaims":
			return r.volumeClaim()
		case "/persistentvolumes", "storage.k8s.io/volumeattachments", "resource.k8s.io/resourceclaims":
			return r.get()
		case "/serviceaccounts":
			return r.serviceAccount()
		case "/nodes":
			return r.ownNode()
		case "/pods":
			return r.pod()
		case "coordination.k8s.io/leases":
			return r.lease()
		case "storage.k8s.io/csinodes":
			return r.csiNode()
		case "resource.k8s.io/resourceslices":
			return r.resourceSlice()
		case "certificates.k8s.io/podcertificaterequests":
			if level.Enabled("PodCertificateRequest") {
				return r.podCertificate()
			}
		}
	}
	return verdict{allowed: rbac.Allows(n.rules(), r.Attributes)}
}

func (r request) is(verbs ...string) bool { return slices.Contains(verbs, r.GetVerb()) }

func (r request) selectsOwn() bool {
	requirements, _ := r.GetFieldSelector() // One that doesn't parse has none.
	return slices.Contains(requirements, fields.Requirement{Field: "spec.nodeName", Operator: selection.Equals, Value: r.node})
}

func (r request) needed() verdict {
	if r.GetName() == "" {
		return refuse("No Object name found")
	}
	needs, err := r.graph.needs(r.node, vertex{r.GetResource(), r.GetNamespace(), r.GetName()})
	if err != nil {
		return verdict{err: err}
	}
	if !needs {
		return refuse(fmt.Sprintf("no relationship found between node '%s' and this object", r.node))
	}
	return verdict{allowed: true}
}

func (r request) read() verdict {
	switch {
	case !r.is("get", "list", "watch"):
		return refuse("can only read resources of this type")
	case r.GetSubresource() != "":
		return refuse("cannot read subresource")
	case r.GetNamespace() == "":
		return refuse("can only read namespaced object of this type")
	}
	return r.needed()
}

func (r request) get() verdict {
	switch {
	case !r.is("get"):
		return refuse("can only get individual resources of this type")
	case r.GetSubresource() != "":
		return refuse("cannot get subresource")
	}
	return r.needed()
}

func (r request) volumeClaim() verdict {
	switch {
	case r.GetSubresource() != "status":
		return r.get()
	case !r.is("update", "patch"):
		return refuse("can only get/update/patch this type")
	}
	return r.needed()
}

func (r request) serviceAccount() verdict {
	switch {
	case r.is("get") && r.GetSubresource() == "":
	case !r.is("create") || r.GetName() == "":
		return refuse("can only create tokens for individual service accounts")
	case r.GetSubresource() != "token":
		return refuse("can only create token subresource of serviceaccount")
	}
	return r.needed()
}

// ownNode leaves it to the NodeRestriction plugin to keep a node's writes to its own object. So does pod.
func (r request) ownNode() verdict {
	switch sub := r.GetSubresource(); {
	case sub != "":
		return verdict{allowed: sub == "status" && r.is("update", "patch")}
	case !r.is("get", "list", "watch"):
		return verdict{allowed: r.is("create", "update", "patch")}
	case r.GetName() == "":
		return refuse(fmt.Sprintf("node '%s' cannot read all nodes, only its own Node object", r.node))
	case r.GetName() != r.node:
		return refuse(fmt.Sprintf("node '%s' cannot read '%s', only its own Node object", r.node, r.GetName()))
	}
	return verdict{allowed: true}
}

func (r request) pod() verdict {
	switch sub := r.GetSubresource(); {
	case sub != "":
		return verdict{allowed: sub == "status" && r.is("update", "patch") || sub == "eviction" && r.is("create")}
	case r.is("get"):
		return r.needed()
	case !r.is("list", "watch"):
		return verdict{allowed: r.is("create", "delete")}
	case r.selectsOwn():
		return verdict{allowed: true}
	case r.GetName() == "":
		return refuse("can only list/watch pods with spec.nodeName field selector")
	}
	return r.needed()
}

func (r request) lease() verdict {
	switch {
	case !r.is("get", "create", "update", "patch", "delete"):
		return refuse("can only get, create, update, patch, or delete a node lease")
	case r.GetNamespace() != corev1.NamespaceNodeLease:
		return refuse(fmt.Sprintf("can only access leases in the %q system namespace", corev1.NamespaceNodeLease))
	case !r.is("create") && r.GetName() != r.node:
		return refuse("can only access node lease with the same name as the requesting node")
	}
	return verdict{allowed: true}
}

func (r request) csiNode() verdict {
	switch {
	case r.GetSubresource() == "status" && level.AtLeast(37):
		return refuse("CSINode status access requires CSIVolumeHealth feature")
	case r.GetSubresource() != "" && level.AtLeast(37):
		return refuse("cannot authorize CSINode subresources")
	case !r.is("get", "create", "update", "patch", "delete"):
		return refuse("can only get, create, update, patch, or delete a CSINode")
	case r.GetSubresource() != "":
		return refuse("cannot authorize CSINode subresources")
	case !r.is("create") && r.GetName() != r.node:
		return refuse("can only access CSINode with the same name as the requesting node")
	}
	return verdict{allowed: true}
}

func (r request) resourceSlice() verdict {
	switch {
	case r.GetSubresource() != "":
		return refuse("cannot authorize ResourceSlice subresources")
	case r.is("get", "update", "patch", "delete"):
		return r.needed()
	case r.is("create"):
	case !r.is("list", "watch", "deletecollection"):
		return refuse("only the following verbs are allowed for a ResourceSlice: get, watch, list, create, update, patch, delete, deletecollection")
	case !r.selectsOwn():
		return refuse("can only list/watch/deletecollection resourceslices with nodeName field selector")
	}
	return verdict{allowed: true}
}

// podCertificate leaves it to the NodeRestriction plugin to check what a node asks for.
func (r request) podCertificate() verdict {
	switch {
	case r.GetSubresource() != "":
		return refuse("nodes may not access the status subresource of PodCertificateRequests")
	case r.is("get"):
		return r.needed()
	case r.is("create"):
	case !r.is("list", "watch"):
		return refuse(fmt.Sprintf("nodes may not %s podcertificaterequests", r.GetVerb()))
	case !r.selectsOwn():
		return refuse("can only list/watch podcertificaterequests with nodeName field selector")
	}
	return verdict{allowed: true}
}
