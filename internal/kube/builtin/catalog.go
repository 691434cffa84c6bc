// Package builtin describes the kinds that Kubernetes 1.34 serves by default, a file to a kind.
//   - A kind answers as kube-apiserver does with its default feature gates: the same
//     defaults, field paths, causes, warnings, tables and storage keys.
//   - A field that 1.34 knows but gates off is dropped by the kind's Prepare.
//   - Descriptions are built by functions, so nothing is paid for until Resources is called.
package builtin

import (
	"net/netip"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/kube/auth"
	"github.com/keelson/keelson/internal/kube/kind"
)

// Config holds the server's settings on which a kind's rules depend.
type Config struct {
	// ServiceCIDRs is the default range of cluster IPs: one prefix, or one of each family, the primary first.
	ServiceCIDRs []netip.Prefix
	// NodePorts is the range of node ports. Default: 30000-32767.
	NodePorts utilnet.PortRange
	// SecurePort is the port to which the kubernetes Service leads. Default: 6443.
	SecurePort int
	// AllowPrivileged lets containers be privileged.
	AllowPrivileged bool
	// Access answers the reviews, issues tokens, and knows who may grant which roles.
	Access *auth.Access
}

// Resources returns every built-in resource.
func Resources(cfg Config) []*kind.Resource {
	resources := []*kind.Resource{
		// Workloads.

		// Access control.
		roles(cfg.Access),
		roleBindings(cfg.Access),
		clusterRoles(cfg.Access),
		clusterRoleBindings(cfg.Access),
		subjectAccessReviews(cfg.Access),
		localSubjectAccessReviews(cfg.Access),
		selfSubjectAccessReviews(cfg.Access),
		selfSubjectRulesReviews(cfg.Access),
		tokenReviews(cfg.Access),
		selfSubjectReviews(),

		// The cluster and its configuration.
	}
	return resources
}
