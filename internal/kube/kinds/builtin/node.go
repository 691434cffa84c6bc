package builtin

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
	"github.com/keelson/keelson/internal/kube/proxy"
)

func nodes(into *proxy.Proxy) *kind.Resource {
	info := func(name, docField string, cell func(corev1.NodeSystemInfo) string) kind.Column[*corev1.Node] {
		return kind.Text(name, func(n *corev1.Node) string { return cmp.Or(cell(n.Status.NodeInfo), "<unknown>") }).
			Wide().About(doc[corev1.NodeSystemInfo](docField))
	}
	return storedUnder("minions", kind.Spec[*corev1.Node]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "nodes", Short: []string{"no"}},
		Default:      defaultNode,
		Rules:        kind.Rules[*corev1.Node]{Prepare: prepareNode, Validate: validateNode, Warn: warnNode, Ignores: []string{"status"}},
		Fields: map[string]func(*corev1.Node) string{
			"spec.unschedulable": func(n *corev1.Node) string { return strconv.FormatBool(n.Spec.Unschedulable) },
		},
		Table: kind.Columns(
			kind.Name[*corev1.Node](),
			kind.Text("Status", nodeState).About("The status of the node"),
			kind.Text("Roles", nodeRoles).About("The roles of the node"),
			kind.Age[*corev1.Node](),
			kind.Text("Version", func(n *corev1.Node) string { return n.Status.NodeInfo.KubeletVersion }).About(doc[corev1.NodeSystemInfo]("kubeletVersion")),
			nodeAddressColumn("Internal-IP", corev1.NodeInternalIP),
			nodeAddressColumn("External-IP", corev1.NodeExternalIP),
			info("OS-Image", "osImage", func(i corev1.NodeSystemInfo) string { return i.OSImage }),
			info("Kernel-Version", "kernelVersion", kernelText),
			info("Container-Runtime", "containerRuntimeVersion", func(i corev1.NodeSystemInfo) string { return i.ContainerRuntimeVersion }),
		).Reading("metadata.labels", "spec.unschedulable", "status.conditions", "status.addresses", "status.nodeInfo"),
		Subresources: []kind.Subresource{
			into.ToNode(),
			kind.View("status", kind.Rules[*corev1.Node]{Prepare: prepareNodeStatus, Validate: validateNode, Ignores: []string{"spec"}}),
		},
	})
}

func kernelText(i corev1.NodeSystemInfo) string {
	if i.Architecture == "" || !level.AtLeast(36) {
		return i.KernelVersion
	}
	return cmp.Or(i.KernelVersion, "<unknown>") + " (" + i.Architecture + ")"
}

func defaultNode(n *corev1.Node) {
	if n.Status.Allocatable == nil {
		n.Status.Allocatable = n.Status.Capacity.DeepCopy()
	}
	podspec.RoundUp(n.Status.Capacity)
	podspec.RoundUp(n.Status.Allocatable)

	// Older clients know only podCIDR, so it wins when the two disagree.
	switch spec := &n.Spec; {
	case spec.PodCIDR != "" && (len(spec.PodCIDRs) == 0 || spec.PodCIDRs[0] != spec.PodCIDR):
		spec.PodCIDRs = []string{spec.PodCIDR}
	case len(spec.PodCIDRs) > 0:
		spec.PodCIDR = spec.PodCIDRs[0]
	}
}

// prepareNode lets a create carry a status, since that is how a kubelet registers.
func prepareNode(_ *kind.Request, n, old *corev1.Node) {
	defer gated.Drop(visitGatedNode, n, old)
	if old == nil {
		n.Spec.ConfigSource, n.Status.Config = nil, nil //nolint:staticcheck // Deprecated, and still served.
		return
	}
	n.Status = old.Status
	if old.Spec.ConfigSource == nil { //nolint:staticcheck // Deprecated, and still served.
		n.Spec.ConfigSource = nil //nolint:staticcheck // Deprecated, and still served.
	}
}

func prepareNodeStatus(_ *kind.Request, n, old *corev1.Node) {
	n.Spec = old.Spec
	if old.Status.Config == nil {
		n.Status.Config = nil
	}
	gated.Drop(func(n *corev1.Node, found gated.Found) {
		gated.Pointer(found, "KubeletInUserNamespace", &n.Status.NodeInfo.RunningInUserNamespace)
	}, n, old)
}

// visitGatedNode isn't for writes to the status, which may declare features whatever the gate says.
func visitGatedNode(n *corev1.Node, found gated.Found) {
	gated.Pointer(found, "InPlacePodVerticalScalingSchedulerPreemption", &n.Spec.PodPreemptionPolicy)
	gated.List(found, "NodeDeclaredFeatures", &n.Status.DeclaredFeatures)
}

func nodeState(n *corev1.Node) string {
	state := "Unknown"
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			state = "NotReady"
			if c.Status == corev1.ConditionTrue {
				state = "Ready"
			}
		}
	}
	if n.Spec.Unschedulable {
		state += ",SchedulingDisabled"
	}
	return state
}

func nodeRoles(n *corev1.Node) string {
	roles := sets.New(n.Labels["kubernetes.io/role"])
	for key := range n.Labels {
		if role, ok := strings.CutPrefix(key, "node-role.kubernetes.io/"); ok {
			roles.Insert(role)
		}
	}
	return orNone(strings.Join(sets.List(roles.Delete("")), ","))
}

func nodeAddressColumn(name string, addressType corev1.NodeAddressType) kind.Column[*corev1.Node] {
	return kind.Text(name, func(n *corev1.Node) string {
		if i := slices.IndexFunc(n.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == addressType }); i >= 0 {
			return n.Status.Addresses[i].Address
		}
		return "<none>"
	}).Wide().About(doc[corev1.NodeStatus]("addresses"))
}
