// Package builtin describes the kinds that Kubernetes serves at each API level, a file to a kind.
//   - A kind answers as the served level's kube-apiserver does: the same
//     defaults, field paths, causes, warnings, tables and storage keys.
//   - A field that the level knows but gates off is dropped by the kind's Prepare.
//   - Descriptions are built by functions, so nothing is paid for until Resources is called.
package builtin

import (
	"net/netip"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/proxy"
)

// Config holds the server's settings on which a kind's rules depend.
type Config struct {
	// ServiceCIDRs is the default range of cluster IPs: one prefix, or one of each family, the primary first. Default: 10.96.0.0/12.
	ServiceCIDRs []netip.Prefix
	// NodePorts is the range of node ports. Default: 30000-32767.
	NodePorts utilnet.PortRange
	// SecurePort is the port to which the kubernetes Service leads. Default: 6443.
	SecurePort int
	// KubernetesNodePort, if set, makes that Service a NodePort.
	KubernetesNodePort int32
	// EventTTL is how long an Event lasts, or negative for ever. Default: an hour.
	EventTTL time.Duration
	// AllowPrivileged lets containers be privileged.
	AllowPrivileged bool
	// Access answers the reviews, issues tokens, and knows who may grant which roles.
	Access *auth.Access
	// Proxy says how to reach kubelets and workloads.
	Proxy proxy.Config
}

func (cfg Config) withDefaults() Config {
	if len(cfg.ServiceCIDRs) == 0 {
		cfg.ServiceCIDRs = []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12")}
	}
	kind.FillZero(&cfg.NodePorts, utilnet.PortRange{Base: 30000, Size: 2768})
	kind.FillZero(&cfg.SecurePort, 6443)
	kind.FillZero(&cfg.EventTTL, time.Hour)
	return cfg
}

// Resources returns every built-in resource.
func Resources(cfg Config) []*kind.Resource {
	cfg = cfg.withDefaults()
	into := proxy.New(cfg.Proxy)
	resources := []*kind.Resource{
		// Workloads.
		busy(pods(cfg, into)),
		bindings(),
		podTemplates(cfg),
		replicationControllers(cfg),
		replicaSets(cfg),
		deployments(cfg),
		daemonSets(cfg),
		statefulSets(cfg),
		controllerRevisions(),
		jobs(cfg),
		cronJobs(cfg),
		podDisruptionBudgets(),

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
		certificateSigningRequests(),

		// The cluster and its configuration.
		namespaces(),
		nodes(into),
		componentStatuses(into),
		serviceAccounts(cfg),
		configMaps(),
		secrets(),
		busy(leases()),
		busy(events(cfg)),
		priorityClasses(),
		runtimeClasses(),
		limitRanges(),
		resourceQuotas(),
		horizontalPodAutoscalers(),

		// Storage.
		persistentVolumes(),
		persistentVolumeClaims(),
		storageClasses(),
		volumeAttributesClasses(),
		volumeAttachments(),
		csiDrivers(),
		csiNodes(),
		csiStorageCapacities(),

		// Networking.
		services(cfg, into),
		rangeAllocations(),
		serviceCIDRs(),
		ipAddresses(),
		endpointSets(),
		endpointSlices(),
		ingresses(),
		ingressClasses(),
		networkPolicies(),

		// Extensions of the API.
		validatingWebhookConfigurations(),
		mutatingWebhookConfigurations(),
		validatingAdmissionPolicies(cfg.Access),
		validatingAdmissionPolicyBindings(cfg.Access),
		apiServices(),
		flowSchemas(),
		priorityLevelConfigurations(),

		// Devices.
		deviceClasses(),
		resourceSlices(),
		resourceClaims(cfg.Access),
		resourceClaimTemplates(),
	}
	resources = append(resources, gatedResources(cfg)...)
	for _, r := range resources {
		noteStoredVersions(r)
		for _, k := range r.Versions {
			k.Prune = level.Prune
		}
	}
	return resources
}

// gatedResources returns the resources that are served only where their gates are on.
func gatedResources(cfg Config) (resources []*kind.Resource) {
	if level.Enabled("MutatingAdmissionPolicy") {
		resources = append(resources, mutatingAdmissionPolicies(cfg.Access), mutatingAdmissionPolicyBindings(cfg.Access))
	}
	if level.Enabled("ClusterTrustBundle") {
		resources = append(resources, clusterTrustBundles())
	}
	if level.Enabled("PodCertificateRequest") {
		resources = append(resources, podCertificateRequests(cfg.Access))
	}
	if level.Enabled("DRADeviceTaintRules") {
		resources = append(resources, deviceTaintRules())
	}
	if level.Enabled("StorageVersionMigrator") {
		resources = append(resources, storageVersionMigrations())
	}
	return resources
}

// busy marks the resources that get most of a cluster's writes. A property test holds them to the promise.
func busy(resource *kind.Resource) *kind.Resource {
	resource.ReadsBackAlike = true
	return resource
}
