package workloads

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// A statefulRound is one round of a StatefulSet.
type statefulRound struct {
	*controller
	set *appsv1.StatefulSet
	// Its Pods should have the ordinals from first to before end.
	first, end int
	pods       map[int]*corev1.Pod
	// Current is the revision that the Pods are leaving, and update the one that they are going to.
	current, update *revision
	isAvailable     func(*corev1.Pod) bool
}

func addStatefulSets(cl *cluster.Cluster) {
	c := newController(cl)
	c.queue = cluster.Reconcile(c.StatefulSets, "statefulset-controller", c.statefulSetRound)
	cluster.Owns(c.StatefulSets, c.Pods, c.queue)
	cluster.Owns(c.StatefulSets, c.Revisions, c.queue)
	wakeOnLeftovers(c.Pods, "StatefulSet", c.queue)
	wakeOnLeftovers(c.Revisions, "StatefulSet", c.queue)
	c.Claims.OnChange(func(before, after *corev1.PersistentVolumeClaim) {
		if after == nil { // A Pod may be waiting for its claim to be made anew.
			for _, set := range c.StatefulSets.In(before.Namespace) {
				c.queue.Add(cluster.KeyOf(set))
			}
		}
	})
}

func ordinalOf(set *appsv1.StatefulSet, pod *corev1.Pod) (ordinal int, member bool) {
	digits, member := strings.CutPrefix(pod.Name, set.Name+"-")
	ordinal, err := strconv.Atoi(digits)
	return ordinal, member && err == nil && ordinal >= 0 && strconv.Itoa(ordinal) == digits
}

func revisionNameOf(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }

func (c *controller) statefulSetRound(ctx context.Context, set *appsv1.StatefulSet) error {
	selected := cluster.Selects[*corev1.Pod](cluster.Selector(set.Spec.Selector))
	belongs := func(pod *corev1.Pod) bool {
		_, member := ordinalOf(set, pod)
		return member && selected(pod)
	}
	pods, err := cluster.Claim(ctx, c.StatefulSets, set, c.Pods, belongs)
	if err != nil || !cluster.Alive(set) {
		return err
	}
	h, err := historyOf(ctx, c, c.StatefulSets, set, set.Spec.Selector)
	if err != nil {
		return err
	}
	r := &statefulRound{controller: c, set: set, pods: map[int]*corev1.Pod{}, isAvailable: c.availability(set, set.Spec.MinReadySeconds)}
	collisions := new(ptr.Deref(set.Status.CollisionCount, 0))
	r.update, err = c.record(ctx, set, h, &set.Spec.Template, "controller.kubernetes.io/hash", &collisions, func(data []byte) string {
		hash := fnv.New32()
		_, _ = hash.Write(fmt.Append(slices.Clip(data), *collisions))
		return nameOf(hash)
	})
	if err != nil {
		return err
	}
	r.current = r.update
	if at := slices.IndexFunc(h, func(rev *revision) bool { return rev.Name == set.Status.CurrentRevision }); at >= 0 {
		r.current = h[at]
	}
	if set.Spec.Ordinals != nil {
		r.first = int(set.Spec.Ordinals.Start)
	}
	r.end = r.first + int(*set.Spec.Replicas)
	for _, pod := range pods {
		ordinal, _ := ordinalOf(set, pod)
		r.pods[ordinal] = pod
	}

	stepErr := r.step(ctx)
	pods = cluster.Filter(c.Pods.OwnedBy(set), belongs)
	updated, err := c.StatefulSets.UpdateStatus(ctx, set, func(set *appsv1.StatefulSet) {
		set.Status.CollisionCount = collisions
		r.count(&set.Status, pods)
	})
	if err = cmp.Or(err, stepErr); err != nil {
		return err
	}
	return c.prune(ctx, h, *set.Spec.RevisionHistoryLimit, func(rev *revision) bool {
		return rev.Name == r.update.Name || rev.Name == updated.Status.CurrentRevision ||
			slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return revisionNameOf(pod) == rev.Name })
	})
}

func (r *statefulRound) count(s *appsv1.StatefulSetStatus, pods []*corev1.Pod) {
	at := func(rev *revision) int32 {
		return cluster.Count(pods, func(pod *corev1.Pod) bool { return cluster.Alive(pod) && revisionNameOf(pod) == rev.Name })
	}
	ready := cluster.Filter(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && cluster.IsReady(pod) })
	s.ObservedGeneration, s.Replicas, s.ReadyReplicas, s.AvailableReplicas = r.set.Generation, int32(len(pods)), int32(len(ready)), cluster.Count(ready, r.isAvailable)
	s.CurrentRevision, s.CurrentReplicas, s.UpdateRevision, s.UpdatedReplicas = r.current.Name, at(r.current), r.update.Name, at(r.update)
	if size := *r.set.Spec.Replicas; r.isRolling() && s.UpdatedReplicas >= size && s.ReadyReplicas >= size {
		s.CurrentRevision, s.CurrentReplicas = s.UpdateRevision, s.UpdatedReplicas
	}
}

func (r *statefulRound) isRolling() bool {
	return r.set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType
}

func (r *statefulRound) isHealthy(pod *corev1.Pod) bool {
	return pod != nil && cluster.IsActive(pod) && r.isAvailable(pod)
}

// step fills the gaps from the lowest ordinal up, then removes surplus Pods from the highest down, and
// then updates from the highest down. An ordered set stops at the first Pod that it acts on or must wait for.
func (r *statefulRound) step(ctx context.Context) error {
	ordered := r.set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	var gaps []int
	for ordinal := r.first; ordinal < r.end && len(gaps) < maxBurst; ordinal++ {
		pod := r.pods[ordinal]
		if pod == nil || cluster.HasEnded(pod) {
			gaps = append(gaps, ordinal)
		} else if err := r.keepUp(ctx, ordinal); err != nil {
			return err
		}
		if ordered && !r.isHealthy(pod) {
			return r.fill(ctx, gaps)
		}
	}
	if err := r.fill(ctx, gaps); err != nil {
		return err
	}
	surplus := cluster.Filter(slices.Sorted(maps.Keys(r.pods)), r.isSurplus)
	for _, ordinal := range surplus {
		if err := r.keepClaims(ctx, ordinal, false); err != nil {
			return err
		}
	}
	if ordered && surplus != nil {
		// An unhealthy Pod goes only if it is the lowest such, so that no two are down at once by our doing.
		last := len(surplus) - 1
		if at := slices.IndexFunc(surplus, func(ordinal int) bool { return !r.isHealthy(r.pods[ordinal]) }); at != last && !r.isHealthy(r.pods[surplus[last]]) {
			return nil
		}
		return r.remove(ctx, surplus[last])
	}
	if err := cluster.ForEach(surplus, func(ordinal int) error { return r.remove(ctx, ordinal) }); err != nil || gaps != nil {
		return err
	}
	return r.roll(ctx)
}

func (r *statefulRound) isSurplus(ordinal int) bool { return ordinal < r.first || ordinal >= r.end }

func (r *statefulRound) partition() int {
	if update := r.set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		return r.first + int(ptr.Deref(update.Partition, 0))
	}
	return r.first
}

func (r *statefulRound) roll(ctx context.Context) error {
	if !r.isRolling() {
		return nil
	}
	// Without maxUnavailable, only the Pods that have been updated can hold the next one up.
	budget := int32(1)
	if update := r.set.Spec.UpdateStrategy.RollingUpdate; update != nil && update.MaxUnavailable != nil {
		budget = max(1, scaled(update.MaxUnavailable, *r.set.Spec.Replicas, false))
	}
	for ordinal := r.end - 1; ordinal >= r.partition() && budget > 0; ordinal-- {
		pod := r.pods[ordinal]
		if outdated := revisionNameOf(pod) != r.update.Name; outdated || !r.isHealthy(pod) {
			if budget--; outdated {
				if err := r.remove(ctx, ordinal); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// fill makes the missing Pods, and deletes those that have ended so that the next round does.
func (r *statefulRound) fill(ctx context.Context, gaps []int) error {
	fill := func(ordinal int) error {
		if pod := r.pods[ordinal]; pod == nil {
			return r.create(ctx, ordinal)
		} else if r.mayReplace(r.set, &r.set.Spec.Template, []*corev1.Pod{pod}) {
			return r.remove(ctx, ordinal)
		}
		return nil
	}
	if slices.ContainsFunc(gaps, func(ordinal int) bool { return r.pods[ordinal] == nil }) && !r.mayCreate(r.set, *r.set.Spec.Replicas) {
		return nil
	}
	first := min(1, len(gaps)) // Alone, so that a refusal costs one request.
	if err := cluster.ForEach(gaps[:first], fill); err != nil {
		return err
	}
	return cluster.ForEach(gaps[first:], fill)
}

func (r *statefulRound) podName(ordinal int) string { return fmt.Sprintf("%s-%d", r.set.Name, ordinal) }

func (r *statefulRound) identity(ordinal int) map[string]string {
	return map[string]string{appsv1.StatefulSetPodNameLabel: r.podName(ordinal), appsv1.PodIndexLabel: strconv.Itoa(ordinal)}
}

func (r *statefulRound) create(ctx context.Context, ordinal int) (err error) {
	rev, template := r.update, &r.set.Spec.Template
	if update := r.set.Spec.UpdateStrategy.RollingUpdate; ordinal < r.partition() || r.isRolling() && update == nil && ordinal < r.first+int(r.set.Status.CurrentReplicas) {
		if rev = r.current; rev.Name != r.update.Name {
			if template, err = templateIn(rev); err != nil {
				return err
			}
		}
	}
	pod := podFrom(r.set, template)
	pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = r.podName(ordinal), r.podName(ordinal), r.set.Spec.ServiceName
	pod.Labels = cluster.Merged(pod.Labels, r.identity(ordinal), map[string]string{appsv1.ControllerRevisionHashLabelKey: rev.Name})
	pod.Spec.Volumes = r.withClaims(pod.Spec.Volumes, ordinal)
	if err = r.keepClaims(ctx, ordinal, true); err == nil {
		_, err = r.Pods.Create(ctx, pod)
	}
	return r.report(ctx, "Create", "Pod "+pod.Name, err)
}

// keepUp restores a Pod's identity and its claims.
func (r *statefulRound) keepUp(ctx context.Context, ordinal int) error {
	pod := r.pods[ordinal]
	if pod.Labels[appsv1.StatefulSetPodNameLabel] != pod.Name && r.mayDelete(pod) {
		if err := r.Pods.Edit(ctx, pod, "", func(pod *corev1.Pod) { pod.Labels = cluster.Merged(pod.Labels, r.identity(ordinal)) }); err != nil {
			return err
		}
	}
	return r.keepClaims(ctx, ordinal, pod.Status.Phase == corev1.PodPending && cluster.Alive(pod))
}

func (r *statefulRound) remove(ctx context.Context, ordinal int) error {
	if pod := r.pods[ordinal]; r.mayDelete(pod) {
		return r.report(ctx, "Delete", "Pod "+pod.Name, r.Pods.Delete(ctx, pod))
	}
	return nil
}

func (r *statefulRound) report(ctx context.Context, verb, what string, err error) error {
	if err == nil {
		r.Note(ctx, r.set, "Successful"+verb, "%s %s in StatefulSet %s successful", strings.ToLower(verb), what, r.set.Name)
	} else if !cluster.NamespaceIsEnding(err) {
		r.Warn(ctx, r.set, "Failed"+verb, "%s %s in StatefulSet %s failed error: %v", strings.ToLower(verb), what, r.set.Name, err)
	}
	return err
}
