package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// A filter returns the reasons that a Node won't do for the Pod that it was made for.
type filter func(*corev1.Node) []string

// unless makes a filter of one test.
func unless(fits func(*corev1.Node) bool, reason string) filter {
	return func(node *corev1.Node) []string {
		if fits(node) {
			return nil
		}
		return []string{reason}
	}
}

// choose returns the best Node for a Pod, or says why there is none. Each Node counts for the first filter that it fails.
func (s *scheduler) choose(pod *corev1.Pod) (best *corev1.Node, why string) {
	nodes := s.SimulatedNodes()
	if len(nodes) == 0 {
		return nil, "no nodes available to schedule pods"
	}
	claims, why := s.claimsOf(pod)
	if why != "" {
		return nil, fmt.Sprintf("0/%d nodes are available: %s.", len(nodes), why)
	}
	filters := []filter{
		unless(isNamedBy(pod), "node(s) didn't satisfy plugin(s) [NodeAffinity]"),
		unless(func(node *corev1.Node) bool {
			return !node.Spec.Unschedulable || cluster.Tolerates(pod.Spec.Tolerations, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
		}, "node(s) were unschedulable"),
		func(node *corev1.Node) []string { return taintReasons(pod, node) },
		unless(func(node *corev1.Node) bool { return cluster.SelectsNode(&pod.Spec, node) }, "node(s) didn't match Pod's node affinity/selector"),
		unless(s.hasPortsFor(pod), "node(s) didn't have free ports for the requested pod ports"),
		s.roomFor(pod),
		s.volumesFor(claims),
	}
	filters = append(append(filters, s.spreadFilters(pod, nodes)...), s.affinityFilters(pod)...)

	var fitting []*corev1.Node
	refusals := map[string]int{}
	for _, node := range nodes {
		var reasons []string
		for i := 0; i < len(filters) && reasons == nil; i++ {
			reasons = filters[i](node)
		}
		for _, reason := range reasons {
			refusals[reason]++
		}
		if reasons == nil {
			fitting = append(fitting, node)
		}
	}
	if fitting != nil {
		return s.prefer(pod, fitting), ""
	}
	var counted []string
	for reason, count := range refusals {
		counted = append(counted, fmt.Sprint(count, " ", reason))
	}
	slices.Sort(counted)
	return nil, fmt.Sprintf("0/%d nodes are available: %s.", len(nodes), strings.Join(counted, ", "))
}

// isNamedBy tests for the Nodes that a Pod's affinity names, as that of a DaemonSet's Pod does, or else passes all.
func isNamedBy(pod *corev1.Pod) func(*corev1.Node) bool {
	var names sets.Set[string]
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		names = sets.New[string]()
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			at := slices.IndexFunc(term.MatchFields, func(r corev1.NodeSelectorRequirement) bool {
				return r.Key == metav1.ObjectNameField && r.Operator == corev1.NodeSelectorOpIn
			})
			if at < 0 {
				names = nil
				break
			}
			names.Insert(term.MatchFields[at].Values...)
		}
	}
	return func(node *corev1.Node) bool { return names == nil || names.Has(node.Name) }
}

func taintReasons(pod *corev1.Pod, node *corev1.Node) []string {
	taints := cluster.Untolerated(node, pod.Spec.Tolerations, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	if taints == nil {
		return nil
	}
	return []string{"node(s) had untolerated taint(s)"}
}

func (s *scheduler) hasPortsFor(pod *corev1.Pod) func(*corev1.Node) bool {
	wanted := hostPortsOf(pod)
	clashes := func(taken corev1.ContainerPort) bool {
		return slices.ContainsFunc(wanted, func(port corev1.ContainerPort) bool {
			const anyIP = "0.0.0.0"
			a, b := cmp.Or(port.HostIP, anyIP), cmp.Or(taken.HostIP, anyIP)
			return port.HostPort == taken.HostPort && port.Protocol == taken.Protocol && (a == b || a == anyIP || b == anyIP)
		})
	}
	return func(node *corev1.Node) bool {
		for _, taken := range s.census.loadOf(node.Name).ports {
			if slices.ContainsFunc(taken, clashes) {
				return false
			}
		}
		return true
	}
}

func (s *scheduler) roomFor(pod *corev1.Pod) filter {
	wanted := requestsOf(pod)
	return func(node *corev1.Node) (reasons []string) {
		for name, amount := range wanted {
			sum := s.census.loadOf(node.Name).requests[name].DeepCopy()
			sum.Add(amount)
			switch {
			case amount.IsZero() || sum.Cmp(node.Status.Allocatable[name].DeepCopy()) <= 0:
			case name == corev1.ResourcePods:
				reasons = append(reasons, "Too many pods")
			default:
				reasons = append(reasons, "Insufficient "+string(name))
			}
		}
		return reasons
	}
}

// prefer ranks Nodes by what the Pod asks for, then keeps replicas apart, then fills Nodes evenly. The same Pods get the same Nodes in every run.
func (s *scheduler) prefer(pod *corev1.Pod, nodes []*corev1.Node) *corev1.Node {
	wished := func(*corev1.Node) int64 { return 0 }
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		if terms, err := nodeaffinity.NewPreferredSchedulingTerms(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution); err == nil {
			wished = terms.Score
		}
	}
	company, crowd, siblings := s.companyFor(pod), s.crowdFor(pod), s.census.cohorts[cohortOf(pod)]
	if siblings == nil {
		siblings = &cohort{}
	}
	costs := make(map[*corev1.Node][]int64, len(nodes))
	for _, node := range nodes {
		costs[node] = []int64{
			int64(len(cluster.Untolerated(node, pod.Spec.Tolerations, corev1.TaintEffectPreferNoSchedule))),
			-wished(node) - company(node), crowd(node), int64(siblings.onNode[node.Name]), s.census.loadOf(node.Name).requests.Pods().Value(),
		}
	}
	return slices.MinFunc(nodes, func(a, b *corev1.Node) int { return slices.Compare(costs[a], costs[b]) })
}
