package workloads

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

func sizeOf(rs *replicaSet) int32      { return *rs.Spec.Replicas }
func availableOf(rs *replicaSet) int32 { return rs.Status.AvailableReplicas }
func isInUse(rs *replicaSet) bool      { return sizeOf(rs) > 0 }

func sum(sets []*replicaSet, of func(*replicaSet) int32) (total int32) {
	for _, rs := range sets {
		total += of(rs)
	}
	return total
}

// leeway returns by how many Pods a rollout may exceed the Deployment's size, and fall short of it.
func (r *rollout) leeway() (surge, unavailable int32) {
	update, size := r.d.Spec.Strategy.RollingUpdate, *r.d.Spec.Replicas
	if update == nil {
		return 0, 0
	}
	surge, unavailable = min(scaled(update.MaxSurge, size, true), math.MaxInt32-size), scaled(update.MaxUnavailable, size, false)
	if surge == 0 && unavailable == 0 { // Both were rounded down, and nothing could move.
		unavailable = 1
	}
	return surge, min(unavailable, size)
}

// ceiling is how many Pods the Deployment may have in all.
func (r *rollout) ceiling() int32 {
	surge, _ := r.leeway()
	return *r.d.Spec.Replicas + surge
}

// floor is how many Pods must be available.
func (r *rollout) floor() int32 {
	_, unavailable := r.leeway()
	return *r.d.Spec.Replicas - unavailable
}

// grown returns the size that the newest ReplicaSet may go to from the one that it has.
func (r *rollout) grown(size int32) int32 {
	if r.d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return *r.d.Spec.Replicas
	}
	return min(max(size, r.ceiling()-sum(r.old, sizeOf)), *r.d.Spec.Replicas)
}

// setSize also records the Deployment's size, by which a later round knows that it was scaled.
func (r *rollout) setSize(rs *replicaSet, size int32) {
	rs.Spec.Replicas = &size
	metav1.SetMetaDataAnnotation(&rs.ObjectMeta, desiredAnnotation, strconv.Itoa(int(*r.d.Spec.Replicas)))
	metav1.SetMetaDataAnnotation(&rs.ObjectMeta, maxAnnotation, strconv.Itoa(int(r.ceiling())))
}

func (r *rollout) resize(ctx context.Context, rs *replicaSet, size int32) error {
	updated, err := r.ReplicaSets.Update(ctx, rs, func(rs *replicaSet) { r.setSize(rs, size) })
	if err != nil {
		return err
	}
	if rs == r.newest {
		r.newest = updated
	} else {
		r.old[slices.Index(r.old, rs)] = updated
	}
	r.noteScaling(ctx, updated, sizeOf(rs))
	return nil
}

func (r *rollout) noteScaling(ctx context.Context, rs *replicaSet, from int32) {
	if to := sizeOf(rs); to > from {
		r.Note(ctx, r.d, "ScalingReplicaSet", "Scaled up replica set %s from %d to %d", rs.Name, from, to)
	} else if to < from {
		r.Note(ctx, r.d, "ScalingReplicaSet", "Scaled down replica set %s from %d to %d", rs.Name, from, to)
	}
}

func (r *rollout) emptyOld(ctx context.Context) error {
	for _, rs := range cluster.Filter(r.old, isInUse) {
		if err := r.resize(ctx, rs, 0); err != nil {
			return err
		}
	}
	return nil
}

// recreate starts the new Pods when the last old one has gone.
func (r *rollout) recreate(ctx context.Context) error {
	if slices.ContainsFunc(r.old, isInUse) {
		return r.emptyOld(ctx)
	}
	for _, rs := range r.old {
		if rs.Status.Replicas > 0 || slices.ContainsFunc(r.Pods.OwnedBy(rs), func(pod *corev1.Pod) bool { return !cluster.HasEnded(pod) }) {
			return nil
		}
	}
	if r.newest == nil {
		return r.createNewest(ctx)
	}
	return r.resize(ctx, r.newest, *r.d.Spec.Replicas)
}

// roll grows the newest ReplicaSet as far as the ceiling allows, or else shrinks the old ones as far as the floor does.
func (r *rollout) roll(ctx context.Context) error {
	if r.newest == nil {
		if err := r.createNewest(ctx); err != nil {
			return err
		}
	}
	if size := r.grown(sizeOf(r.newest)); size != sizeOf(r.newest) {
		return r.resize(ctx, r.newest, size)
	}
	// Old Pods that aren't available go first, since they cost nothing. They may go only
	// as far as available new ones and the leeway cover, or a bad template would replace them all.
	budget := sum(r.old, sizeOf) + availableOf(r.newest) - r.floor()
	if budget <= 0 {
		return nil
	}
	// A ReplicaSet that was just shrunk may still count the Pods that it is about to lose.
	staying := func(rs *replicaSet) int32 { return min(availableOf(rs), sizeOf(rs)) }
	if err := r.shrinkOld(ctx, budget, func(rs *replicaSet) int32 { return sizeOf(rs) - staying(rs) }); err != nil {
		return err
	}
	return r.shrinkOld(ctx, sum(r.all(), staying)-r.floor(), sizeOf)
}

// shrinkOld takes up to budget Pods from the old ReplicaSets, the oldest first, and from each at most its share.
func (r *rollout) shrinkOld(ctx context.Context, budget int32, share func(*replicaSet) int32) error {
	for _, rs := range r.old {
		if cut := min(budget, share(rs)); cut > 0 {
			if err := r.resize(ctx, rs, sizeOf(rs)-cut); err != nil {
				return err
			}
			budget -= cut
		}
	}
	return nil
}

func (r *rollout) isRescaled() bool {
	return slices.ContainsFunc(r.all(), func(rs *replicaSet) bool {
		desired, found := numberIn(rs, desiredAnnotation)
		return isInUse(rs) && found && desired != int64(*r.d.Spec.Replicas)
	})
}

// rescale follows a change of the Deployment's size, and takes its rollout no further.
func (r *rollout) rescale(ctx context.Context) error {
	all, size := r.all(), *r.d.Spec.Replicas
	switch inUse := cluster.Filter(all, isInUse); {
	case len(all) == 0:
		return nil
	case len(inUse) == 0:
		if size == 0 {
			return nil
		}
		return r.resize(ctx, all[len(all)-1], size)
	case len(inUse) == 1:
		return r.resize(ctx, inUse[0], size)
	case r.newest != nil && sizeOf(r.newest) == size && availableOf(r.newest) == size && r.newest.Annotations[desiredAnnotation] == strconv.Itoa(int(size)):
		return r.emptyOld(ctx)
	case r.d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return r.emptyOld(ctx)
	default:
		return r.rescaleInProportion(ctx, inUse)
	}
}

// rescaleInProportion shares the change among the ReplicaSets by their sizes. What rounding leaves goes to the largest.
func (r *rollout) rescaleInProportion(ctx context.Context, sets []*replicaSet) error {
	var target int32
	if *r.d.Spec.Replicas > 0 {
		target = r.ceiling()
	}
	left := target - sum(sets, sizeOf)
	growing := left > 0
	if growing {
		slices.Reverse(sets) // Of two that are equally large, the newer grows first.
	}
	slices.SortStableFunc(sets, func(a, b *replicaSet) int { return cmp.Compare(sizeOf(b), sizeOf(a)) })
	sizes := make([]int32, len(sets))
	for i, rs := range sets {
		before, _ := numberIn(rs, maxAnnotation)
		before = cmp.Or(before, int64(r.d.Status.Replicas))
		var change int32
		if before > 0 && left != 0 {
			change = int32(math.Round(float64(sizeOf(rs))*float64(target)/float64(before))) - sizeOf(rs)
			if growing {
				change = min(change, left)
			} else {
				change = max(change, left)
			}
		}
		sizes[i], left = sizeOf(rs)+change, left-change
	}
	sizes[0] = max(0, sizes[0]+left)
	for i, rs := range sets {
		if err := r.resize(ctx, rs, sizes[i]); err != nil {
			return err
		}
	}
	return nil
}
