package workloads

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

const templateGenerationLabel = "pod-template-generation"

// A daemonRound is one round of a DaemonSet.
type daemonRound struct {
	*controller
	set *appsv1.DaemonSet
	// template has the tolerations that every daemon is given.
	template    *corev1.PodTemplateSpec
	hash        string
	isAvailable func(*corev1.Pod) bool
}

// A post is a simulated Node, with the daemon's Pods that are on it or bound for it, the oldest first.
type post struct {
	node string
	// Wanted says that a Pod should be started there, and kept that one which is there may stay.
	wanted, kept bool
	pods         []*corev1.Pod
}

func addDaemonSets(cl *cluster.Cluster) {
	c := newController(cl)
	c.queue = cluster.Reconcile(c.DaemonSets, "daemon-set-controller", c.daemonSetRound)
	cluster.Owns(c.DaemonSets, c.Pods, c.queue)
	cluster.Owns(c.DaemonSets, c.Revisions, c.queue)
	wakeOnLeftovers(c.Revisions, "DaemonSet", c.queue)
	c.OnNodeChange(func(string) {
		for _, set := range c.DaemonSets.All() {
			c.queue.Add(cluster.KeyOf(set))
		}
	})
}

func (c *controller) daemonSetRound(ctx context.Context, set *appsv1.DaemonSet) error {
	selected := cluster.Selects[*corev1.Pod](cluster.Selector(set.Spec.Selector))
	pods, err := cluster.Claim(ctx, c.DaemonSets, set, c.Pods, selected)
	if err != nil || !cluster.Alive(set) {
		return err
	}
	h, err := historyOf(ctx, c, c.DaemonSets, set, set.Spec.Selector)
	if err != nil {
		return err
	}
	const hashLabel = appsv1.DefaultDaemonSetUniqueLabelKey
	collisions := set.Status.CollisionCount
	newest, err := c.record(ctx, set, h, &set.Spec.Template, hashLabel, &collisions, func([]byte) string { return templateHash(level.Served(), &set.Spec.Template, collisions) })
	if err != nil {
		return err
	}
	r := &daemonRound{c, set, withDaemonTolerations(set.Spec.Template.DeepCopy()), newest.Labels[hashLabel], c.availability(set, set.Spec.MinReadySeconds)}
	stepErr := r.step(ctx, pods)
	pods = cluster.Filter(c.Pods.OwnedBy(set), selected)
	_, err = c.DaemonSets.UpdateStatus(ctx, set, func(set *appsv1.DaemonSet) {
		set.Status = appsv1.DaemonSetStatus{ObservedGeneration: set.Generation, CollisionCount: collisions, Conditions: set.Status.Conditions}
		r.count(&set.Status, pods)
	})
	if err = cmp.Or(err, stepErr); err != nil {
		return err
	}
	// The limit counts the old revisions that Pods still have, but those stay.
	hasPods := func(rev *revision) bool {
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Labels[hashLabel] == rev.Labels[hashLabel] })
	}
	h = slices.DeleteFunc(h, func(rev *revision) bool { return rev.Name == newest.Name })
	return c.prune(ctx, h, max(0, *set.Spec.RevisionHistoryLimit-cluster.Count(h, hasPods)), hasPods)
}

func withDaemonTolerations(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	spec := &template.Spec
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			if at := slices.IndexFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }); at >= 0 {
				spec.Tolerations[at] = toleration
			} else {
				spec.Tolerations = append(spec.Tolerations, toleration)
			}
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return template
}

// postsOf also returns the Pods that wait for a Node that no longer is.
func (r *daemonRound) postsOf(pods []*corev1.Pod) (posts []post, lost []*corev1.Pod) {
	slices.SortFunc(pods, oldestFirst)
	byNode, spec := map[string][]*corev1.Pod{}, &r.template.Spec
	for _, pod := range pods {
		name := targetOf(pod)
		byNode[name] = append(byNode[name], pod)
		if _, found := r.Nodes.Get("", name); !found && pod.Spec.NodeName == "" {
			lost = append(lost, pod)
		}
	}
	for _, node := range r.SimulatedNodes() {
		p := post{node: node.Name, pods: byNode[node.Name]}
		p.kept = cmp.Or(spec.NodeName, node.Name) == node.Name && cluster.SelectsNode(spec, node) && cluster.Untolerated(node, spec.Tolerations, corev1.TaintEffectNoExecute) == nil
		p.wanted = p.kept && cluster.Untolerated(node, spec.Tolerations, corev1.TaintEffectNoSchedule) == nil
		posts = append(posts, p)
	}
	return posts, lost
}

// targetOf returns the Node that a daemon's Pod is on, or that its affinity names.
func targetOf(pod *corev1.Pod) string {
	if a := pod.Spec.Affinity; pod.Spec.NodeName == "" && a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, field := range term.MatchFields {
				if field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
					return field.Values[0]
				}
			}
		}
	}
	return pod.Spec.NodeName
}

func (r *daemonRound) isUpdated(pod *corev1.Pod) bool {
	generation := r.set.Annotations[appsv1.DeprecatedTemplateGeneration]
	return pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] == r.hash || generation != "" && pod.Labels[templateGenerationLabel] == generation
}

// step gives each Node its one Pod. A rolling update replaces an old Pod that is available only while
// the budget lasts: by deleting it first, or with a surge by deleting it once its successor is available.
func (r *daemonRound) step(ctx context.Context, pods []*corev1.Pod) error {
	posts, doomed := r.postsOf(pods)
	rolling, surge, budget := r.leeway(cluster.Count(posts, func(p post) bool { return p.wanted }))
	var fresh []*corev1.Pod
	var waiting []post
	for _, p := range posts {
		live := cluster.Filter(p.pods, cluster.IsActive)
		if !p.kept {
			doomed = append(doomed, p.pods...)
			continue
		}
		if r.mayReplace(r.set, r.template, p.pods) {
			doomed = append(doomed, cluster.Filter(p.pods, cluster.HasEnded)...)
		}
		old, updated := slices.IndexFunc(live, func(pod *corev1.Pod) bool { return !r.isUpdated(pod) }), slices.IndexFunc(live, r.isUpdated)
		for i, pod := range live {
			if i > 0 && (!surge || i != old && i != updated) {
				doomed = append(doomed, pod)
			}
		}
		switch {
		case !p.wanted:
		case len(p.pods) == 0:
			fresh = append(fresh, r.podFor(p.node))
			fallthrough
		case live == nil || !surge && len(p.pods) > 1:
			if !surge {
				budget--
			}
		case old < 0:
			if !surge && !r.isAvailable(live[updated]) {
				budget--
			}
		case !rolling:
		case updated >= 0 && (r.isAvailable(live[updated]) || !cluster.IsReady(live[old])):
			doomed = append(doomed, live[old])
		case updated >= 0:
			budget--
		case r.isAvailable(live[old]):
			waiting = append(waiting, post{node: p.node, pods: live[old : old+1]})
		case surge:
			fresh = append(fresh, r.podFor(p.node))
		default:
			doomed, budget = append(doomed, live[old]), budget-1
		}
	}
	for _, p := range waiting[:min(len(waiting), int(max(0, budget)))] {
		if surge {
			fresh = append(fresh, r.podFor(p.node))
		} else {
			doomed = append(doomed, p.pods...)
		}
	}
	if fresh != nil && !r.mayCreate(r.set, int32(len(posts))) {
		fresh = nil
	}
	return cmp.Or(r.createPods(ctx, r.set, fresh), r.deletePods(ctx, r.set, doomed))
}

// leeway returns on how many Nodes an update may be under way at once, and whether it surges.
func (r *daemonRound) leeway(nodes int32) (rolling, surge bool, budget int32) {
	strategy := r.set.Spec.UpdateStrategy
	if strategy.Type != appsv1.RollingUpdateDaemonSetStrategyType || strategy.RollingUpdate == nil {
		return false, false, 0
	}
	if budget = scaled(strategy.RollingUpdate.MaxSurge, nodes, true); budget > 0 {
		return true, true, budget
	}
	return true, false, max(1, scaled(strategy.RollingUpdate.MaxUnavailable, nodes, true))
}

// podFor ties a Pod to its Node by affinity, so that the scheduler still checks that it fits.
func (r *daemonRound) podFor(node string) *corev1.Pod {
	pod := podFrom(r.set, r.template)
	pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] = r.hash
	if generation := r.set.Annotations[appsv1.DeprecatedTemplateGeneration]; generation != "" {
		pod.Labels[templateGenerationLabel] = generation
	}
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}
	return pod
}

func (r *daemonRound) count(s *appsv1.DaemonSetStatus, pods []*corev1.Pod) {
	posts, _ := r.postsOf(cluster.Filter(pods, func(pod *corev1.Pod) bool { return cluster.Alive(pod) || !cluster.HasEnded(pod) }))
	for _, p := range posts {
		oldest := p.pods[:min(1, len(p.pods))]
		if !p.wanted {
			s.NumberMisscheduled += int32(len(oldest))
			continue
		}
		s.DesiredNumberScheduled++
		s.CurrentNumberScheduled += int32(len(oldest))
		s.NumberReady += cluster.Count(oldest, cluster.IsReady)
		s.NumberAvailable += cluster.Count(oldest, r.isAvailable)
		s.UpdatedNumberScheduled += cluster.Count(oldest, r.isUpdated)
	}
	s.NumberUnavailable = s.DesiredNumberScheduled - s.NumberAvailable
}
