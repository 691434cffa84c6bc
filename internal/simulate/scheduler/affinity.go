package scheduler

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// A tally counts Pods in each domain of a topology, which is a value of one of the Nodes' labels.
type tally struct {
	key    string
	counts map[string]int
}

func (t tally) at(node *corev1.Node) (count int, labelled bool) {
	domain, labelled := node.Labels[t.key]
	if !labelled {
		return 0, false
	}
	return t.counts[domain], true
}

func (t tally) occupied(node *corev1.Node) bool {
	count, _ := t.at(node)
	return count > 0
}

// A podTest picks Pods by their namespace and labels.
type podTest func(namespace string, set labels.Set) bool

// count tallies the Pods that picks takes, on the Nodes that counted takes or with nil on all.
func (s *scheduler) count(key string, picks podTest, counted func(*corev1.Node) bool) tally {
	t := tally{key, map[string]int{}}
	for _, c := range s.census.cohorts {
		if picks(c.namespace, c.labels) {
			s.addTo(t, c, counted)
		}
	}
	return t
}

func (s *scheduler) addTo(t tally, c *cohort, counted func(*corev1.Node) bool) {
	for name, count := range c.onNode {
		if node, found := s.Nodes.Get("", name); found && (counted == nil || counted(node)) {
			if domain, labelled := node.Labels[t.key]; labelled {
				t.counts[domain] += count
			}
		}
	}
}

// termOf returns the test of a term that a Pod in the namespace home has.
func (s *scheduler) termOf(home string, term corev1.PodAffinityTerm) podTest {
	pods, namespaces := cluster.Selector(term.LabelSelector), cluster.Selector(term.NamespaceSelector)
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		term.Namespaces = []string{home}
	}
	return func(namespace string, set labels.Set) bool {
		if !pods.Matches(set) {
			return false
		}
		ns, found := s.Namespaces.Get("", namespace)
		return slices.Contains(term.Namespaces, namespace) || found && namespaces.Matches(labels.Set(ns.Labels))
	}
}

func (s *scheduler) affinityFilters(pod *corev1.Pod) (filters []filter) {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		filters = append(filters, unless(s.hasCompanyFor(pod, a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution), "node(s) didn't match pod affinity rules"))
	}
	avoid := func(t tally, reason string) {
		filters = append(filters, unless(func(node *corev1.Node) bool { return !t.occupied(node) }, reason))
	}
	for _, term := range aversionsOf(pod) {
		avoid(s.count(term.TopologyKey, s.termOf(pod.Namespace, term), nil), "node(s) didn't match pod anti-affinity rules")
	}
	for _, c := range s.census.averse {
		for _, term := range c.aversions {
			if s.termOf(c.namespace, term)(pod.Namespace, pod.Labels) {
				t := tally{term.TopologyKey, map[string]int{}}
				s.addTo(t, c, nil)
				avoid(t, "node(s) didn't satisfy existing pods anti-affinity rules")
			}
		}
	}
	return filters
}

// hasCompanyFor wants a Pod nearby that fits all terms. The first of a group that attracts itself may go anywhere.
func (s *scheduler) hasCompanyFor(pod *corev1.Pod, terms []corev1.PodAffinityTerm) func(*corev1.Node) bool {
	var tests []podTest
	for _, term := range terms {
		tests = append(tests, s.termOf(pod.Namespace, term))
	}
	fitsAll := func(namespace string, set labels.Set) bool {
		return !slices.ContainsFunc(tests, func(test podTest) bool { return !test(namespace, set) })
	}
	var tallies []tally
	first := fitsAll(pod.Namespace, pod.Labels)
	for _, term := range terms {
		t := s.count(term.TopologyKey, fitsAll, nil)
		tallies, first = append(tallies, t), first && len(t.counts) == 0
	}
	return func(node *corev1.Node) bool {
		return !slices.ContainsFunc(tallies, func(t tally) bool {
			count, labelled := t.at(node)
			return !labelled || count == 0 && !first
		})
	}
}

// companyFor scores a Node by the Pod's preferred affinities and anti-affinities.
func (s *scheduler) companyFor(pod *corev1.Pod) func(*corev1.Node) int64 {
	var w weighing
	add := func(sign int32, terms []corev1.WeightedPodAffinityTerm) {
		for _, term := range terms {
			w = append(w, weighted{s.count(term.PodAffinityTerm.TopologyKey, s.termOf(pod.Namespace, term.PodAffinityTerm), nil), sign * term.Weight})
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		add(1, a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		add(-1, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return w.score
}

// crowdFor scores a Node by the Pods near it that the Pod would rather be spread from.
func (s *scheduler) crowdFor(pod *corev1.Pod) func(*corev1.Node) int64 {
	var w weighing
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			w = append(w, weighted{s.count(c.TopologyKey, s.spreadOf(pod, c), nil), 1})
		}
	}
	return w.score
}

type weighted struct {
	tally
	weight int32
}

type weighing []weighted

func (w weighing) score(node *corev1.Node) (sum int64) {
	for _, t := range w {
		count, _ := t.at(node)
		sum += int64(count) * int64(t.weight)
	}
	return sum
}

// spreadOf needs no matchLabelKeys: the server has merged those into the selector.
func (s *scheduler) spreadOf(pod *corev1.Pod, c corev1.TopologySpreadConstraint) podTest {
	return s.termOf(pod.Namespace, corev1.PodAffinityTerm{LabelSelector: c.LabelSelector})
}

func (s *scheduler) spreadFilters(pod *corev1.Pod, nodes []*corev1.Node) (filters []filter) {
	const reason = "node(s) didn't match pod topology spread constraints"
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		eligible := func(node *corev1.Node) bool {
			return cluster.IsSimulated(node) &&
				(ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) != corev1.NodeInclusionPolicyHonor || cluster.SelectsNode(&pod.Spec, node)) &&
				(ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) != corev1.NodeInclusionPolicyHonor || taintReasons(pod, node) == nil)
		}
		picks := s.spreadOf(pod, c)
		t := s.count(c.TopologyKey, picks, eligible)
		for _, node := range cluster.Filter(nodes, eligible) {
			if domain, labelled := node.Labels[t.key]; labelled {
				t.counts[domain] += 0
			}
		}
		least := math.MaxInt32
		for _, count := range t.counts {
			least = min(least, count)
		}
		if len(t.counts) < int(ptr.Deref(c.MinDomains, 1)) {
			least = 0
		}
		most := least + int(c.MaxSkew)
		if picks(pod.Namespace, pod.Labels) {
			most--
		}
		filters = append(filters, func(node *corev1.Node) []string {
			if count, labelled := t.at(node); !labelled {
				return []string{reason + " (missing required label)"}
			} else if count > most {
				return []string{reason}
			}
			return nil
		})
	}
	return filters
}
