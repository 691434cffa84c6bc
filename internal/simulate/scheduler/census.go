package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	requests "k8s.io/component-helpers/resource"

	"github.com/keelson/keelson/internal/kube/model/podrefs"
)

// A census knows what is on each Node, by the Node's name.
type census struct {
	placed  map[types.UID]placement
	loads   map[string]*load
	cohorts map[cohortKey]*cohort
	// averse are the cohorts that keep other Pods away.
	averse map[cohortKey]*cohort
}

type placement struct {
	node     string
	cohort   cohortKey
	requests corev1.ResourceList
}

// A load is what a Node's Pods take of it.
type load struct {
	requests corev1.ResourceList
	ports    map[types.UID][]corev1.ContainerPort
}

// A cohort is the Pods that no affinity or spread can tell apart. A decision reads
// cohorts and not Pods, so it costs the same however many replicas there are.
type cohort struct {
	namespace string
	labels    labels.Set
	aversions []corev1.PodAffinityTerm
	onNode    map[string]int
}

type cohortKey struct{ namespace, labels, aversions string }

func newCensus() census {
	return census{map[types.UID]placement{}, map[string]*load{}, map[cohortKey]*cohort{}, map[cohortKey]*cohort{}}
}

func cohortOf(pod *corev1.Pod) cohortKey {
	key := cohortKey{namespace: pod.Namespace, labels: labels.Set(pod.Labels).String()}
	for _, term := range aversionsOf(pod) {
		key.aversions += term.String()
	}
	return key
}

func aversionsOf(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// requestsOf counts the Pod itself too.
func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	all := requests.PodRequests(pod, requests.PodResourcesOptions{})
	all[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return all
}

func hostPortsOf(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for c := range podrefs.Containers(&pod.Spec) {
		ports = append(ports, c.Ports...)
	}
	return slices.DeleteFunc(ports, func(port corev1.ContainerPort) bool { return port.HostPort == 0 })
}

func (c census) loadOf(node string) *load {
	if c.loads[node] == nil {
		c.loads[node] = &load{corev1.ResourceList{}, map[types.UID][]corev1.ContainerPort{}}
	}
	return c.loads[node]
}

func (c census) put(pod *corev1.Pod, node string) {
	c.remove(pod.UID)
	p, l := placement{node, cohortOf(pod), requestsOf(pod)}, c.loadOf(node)
	c.placed[pod.UID] = p
	for name, amount := range p.requests {
		sum := l.requests[name]
		sum.Add(amount)
		l.requests[name] = sum
	}
	if ports := hostPortsOf(pod); len(ports) > 0 {
		l.ports[pod.UID] = ports
	}
	if c.cohorts[p.cohort] == nil {
		c.cohorts[p.cohort] = &cohort{pod.Namespace, pod.Labels, aversionsOf(pod), map[string]int{}}
		if p.cohort.aversions != "" {
			c.averse[p.cohort] = c.cohorts[p.cohort]
		}
	}
	c.cohorts[p.cohort].onNode[node]++
}

func (c census) remove(pod types.UID) (found bool) {
	p, found := c.placed[pod]
	if !found {
		return false
	}
	delete(c.placed, pod)
	l, onNode := c.loads[p.node], c.cohorts[p.cohort].onNode
	for name, amount := range p.requests {
		sum := l.requests[name]
		sum.Sub(amount)
		l.requests[name] = sum
	}
	delete(l.ports, pod)
	if onNode[p.node]--; onNode[p.node] == 0 {
		delete(onNode, p.node)
	}
	if len(onNode) == 0 {
		delete(c.cohorts, p.cohort)
		delete(c.averse, p.cohort)
	}
	return true
}
