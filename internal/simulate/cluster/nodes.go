package cluster

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// SimulatedAnnotation marks a Node that the simulation made. It holds the Node's name, so that a copy of the Node isn't taken for one.
const SimulatedAnnotation = "keelson/simulated"

// IsSimulated reports whether the simulation made a Node, which may be nil.
func IsSimulated(node *corev1.Node) bool {
	return node != nil && node.Annotations[SimulatedAnnotation] == node.Name
}

// SimulatedNode returns the Node of that name, if the simulation made it.
func (c *Cluster) SimulatedNode(name string) (*corev1.Node, bool) {
	node, _ := c.Nodes.Get("", name)
	return node, IsSimulated(node)
}

// SimulatedNodes returns the Nodes that the simulation made, in the order of their names.
func (c *Cluster) SimulatedNodes() []*corev1.Node {
	nodes := Filter(c.Nodes.All(), IsSimulated)
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

func (c *Cluster) onForeignNode(pod *corev1.Pod) bool {
	node, simulated := c.SimulatedNode(pod.Spec.NodeName)
	return node != nil && !simulated
}

// OnNodeChange adds a handler for the changes to simulated Nodes that bear on where Pods may run.
func (c *Cluster) OnNodeChange(handle func(name string)) {
	c.Nodes.OnChange(func(before, after *corev1.Node) {
		if !IsSimulated(before) && !IsSimulated(after) {
			return
		}
		if IsSimulated(before) != IsSimulated(after) || !maps.Equal(before.Labels, after.Labels) ||
			!equality.Semantic.DeepEqual(before.Spec, after.Spec) || !equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) {
			handle(cmp.Or(before, after).Name)
		}
	})
}

// Tolerates reports whether one of the tolerations is for a taint.
func Tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	const comparisons = true // The server refuses those operators where their gate is off.
	return helpers.TolerationsTolerateTaint(klog.Background(), tolerations, &taint, comparisons)
}

// Untolerated returns those of a Node's taints with one of the effects that no toleration is for.
func Untolerated(node *corev1.Node, tolerations []corev1.Toleration, effects ...corev1.TaintEffect) []corev1.Taint {
	return Filter(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(effects, taint.Effect) && !Tolerates(tolerations, taint)
	})
}

// SelectsNode reports whether a Node fits a Pod's nodeSelector and required node affinity.
func SelectsNode(spec *corev1.PodSpec, node *corev1.Node) bool {
	fits, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node) // A term that can't be read fits none.
	return fits
}
