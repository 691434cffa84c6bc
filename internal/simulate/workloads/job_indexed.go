package workloads

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

const indexVariable = "JOB_COMPLETION_INDEX"

func (r *jobRound) isIndexed() bool {
	return ptr.Deref(r.job.Spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func countIn(pod *corev1.Pod, annotation string) (n int32, found bool) {
	parsed, err := strconv.ParseUint(pod.Annotations[annotation], 10, 31)
	return int32(parsed), err == nil
}

func (r *jobRound) indexOf(pod *corev1.Pod) (index int32, valid bool) {
	index, found := countIn(pod, batchv1.JobCompletionIndexAnnotation)
	return index, found && index < *r.job.Spec.Completions
}

// readIndexes adds what the Pods show to the indexes that the status has.
func (r *jobRound) readIndexes() {
	if !r.isIndexed() {
		return
	}
	spec, s := &r.job.Spec, r.status
	r.completed, r.failed = parseIndexes(s.CompletedIndexes, *spec.Completions), parseIndexes(ptr.Deref(s.FailedIndexes, ""), *spec.Completions)
	for _, pod := range cluster.Filter(r.pods, isTracked) {
		index, valid := r.indexOf(pod)
		if !valid || r.isSettled(index) {
			continue
		}
		failures, _ := countIn(pod, batchv1.JobIndexFailureCountAnnotation)
		if hasSucceeded(pod) {
			r.completed = r.completed.with(span{index, index})
		} else if limit, action := spec.BackoffLimitPerIndex, r.actionFor(pod); limit != nil && r.hasFailed(pod) &&
			(action == batchv1.PodFailurePolicyActionFailIndex || action != batchv1.PodFailurePolicyActionIgnore && failures >= *limit) {
			r.failed = r.failed.with(span{index, index})
		}
	}
	if s.CompletedIndexes, s.Succeeded = r.completed.String(), r.completed.count(); spec.BackoffLimitPerIndex != nil {
		s.FailedIndexes = new(r.failed.String())
	}
}

func (r *jobRound) isSettled(index int32) bool { return r.completed.has(index) || r.failed.has(index) }

func attemptOf(pod *corev1.Pod) int32 {
	counted, _ := countIn(pod, batchv1.JobIndexFailureCountAnnotation)
	ignored, _ := countIn(pod, batchv1.JobIndexIgnoredFailureCountAnnotation)
	return counted + ignored
}

// lastAttempts returns the latest Pod of each open index, in a Job that counts failures by index.
func (r *jobRound) lastAttempts() map[int32]*corev1.Pod {
	if r.job.Spec.BackoffLimitPerIndex == nil {
		return nil
	}
	last := map[int32]*corev1.Pod{}
	for _, pod := range cluster.Filter(r.pods, isTracked) {
		if index, valid := r.indexOf(pod); valid && !r.isSettled(index) && (last[index] == nil || attemptOf(pod) > attemptOf(last[index])) {
			last[index] = pod
		}
	}
	return last
}

// awaitingSuccessors returns the Pods that must stay even if they have failed: each holds its index's count of failures until the next Pod does.
func (r *jobRound) awaitingSuccessors() sets.Set[*corev1.Pod] {
	pods := sets.New[*corev1.Pod]()
	for _, pod := range r.lastAttempts() {
		pods.Insert(pod)
	}
	return pods
}

// withoutIndex returns the active Pods whose index is out of range, or an older Pod's.
func (r *jobRound) withoutIndex(active []*corev1.Pod) []*corev1.Pod {
	if !r.isIndexed() {
		return nil
	}
	slices.SortFunc(active, oldestFirst)
	seen := sets.New[int32]()
	return cluster.Filter(active, func(pod *corev1.Pod) bool {
		index, valid := r.indexOf(pod)
		if !valid || seen.Has(index) {
			return true
		}
		seen.Insert(index)
		return false
	})
}

// indexedPods returns Pods for up to count of the lowest indexes that need one.
func (r *jobRound) indexedPods(occupying []*corev1.Pod, count int) (pods []*corev1.Pod) {
	taken, last := slices.Clone(r.completed), r.lastAttempts()
	for _, s := range r.failed {
		taken = taken.with(s)
	}
	for _, pod := range occupying {
		if index, valid := r.indexOf(pod); valid {
			taken = taken.with(span{index, index})
		}
	}
	for index := int32(0); index < *r.job.Spec.Completions && len(pods) < count; index++ {
		if at, found := taken.find(index); found {
			index = taken[at].last
		} else {
			pods = append(pods, r.indexedPod(index, last[index]))
		}
	}
	return pods
}

func (r *jobRound) indexedPod(index int32, previous *corev1.Pod) *corev1.Pod {
	pod, name, number := r.newPod(), r.job.Name, strconv.Itoa(int(index))
	pod.GenerateName = name[:min(len(name), names.MaxGeneratedNameLength-len(number)-2)] + "-" + number + "-"
	pod.Spec.Hostname = name + "-" + number
	pod.Labels[batchv1.JobCompletionIndexAnnotation], pod.Annotations[batchv1.JobCompletionIndexAnnotation] = number, number
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, c := range containers {
			if !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == indexVariable }) {
				containers[i].Env = append(c.Env, corev1.EnvVar{Name: indexVariable, ValueFrom: &corev1.EnvVarSource{
					FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + batchv1.JobCompletionIndexAnnotation + "']"},
				}})
			}
		}
	}
	if r.job.Spec.BackoffLimitPerIndex == nil {
		return pod
	}
	var counted, ignored int32
	if previous != nil {
		counted, _ = countIn(previous, batchv1.JobIndexFailureCountAnnotation)
		if ignored = attemptOf(previous) - counted; r.actionFor(previous) == batchv1.PodFailurePolicyActionIgnore {
			ignored++
		} else {
			counted++
		}
	}
	if pod.Annotations[batchv1.JobIndexFailureCountAnnotation] = fmt.Sprint(counted); ignored > 0 {
		pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation] = fmt.Sprint(ignored)
	}
	return pod
}

// indexes is a set of a Job's indexes, as ascending spans that don't touch.
type indexes []span

type span struct{ first, last int32 }

// parseIndexes reads a list such as "0,2-4", up to before end.
func parseIndexes(text string, end int32) (set indexes) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseUint(from, 10, 31)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 31)
		if s := (span{int32(first), min(int32(last), end-1)}); firstErr == nil && lastErr == nil && s.first <= s.last {
			set = set.with(s)
		}
	}
	return set
}

// find returns the first span that doesn't end before index, and whether it has index.
func (set indexes) find(index int32) (at int, found bool) {
	at, _ = slices.BinarySearchFunc(set, index, func(s span, index int32) int { return cmp.Compare(s.last, index) })
	return at, at < len(set) && set[at].first <= index
}

func (set indexes) has(index int32) bool {
	_, found := set.find(index)
	return found
}

func (set indexes) with(s span) indexes {
	from, _ := set.find(s.first - 1)
	to := from
	for ; to < len(set) && set[to].first-1 <= s.last; to++ {
		s = span{min(s.first, set[to].first), max(s.last, set[to].last)}
	}
	return slices.Replace(set, from, to, s)
}

func (set indexes) count() (n int32) {
	for _, s := range set {
		n += s.last - s.first + 1
	}
	return n
}

func (set indexes) overlap(other indexes) (n int32) {
	for _, s := range other {
		for at, _ := set.find(s.first); at < len(set) && set[at].first <= s.last; at++ {
			n += min(s.last, set[at].last) - max(s.first, set[at].first) + 1
		}
	}
	return n
}

// String writes two neighbours as a list, and three or more as a range.
func (set indexes) String() string {
	parts := make([]string, len(set))
	for i, s := range set {
		switch parts[i] = fmt.Sprint(s.first); {
		case s.last == s.first+1:
			parts[i] += fmt.Sprint(",", s.last)
		case s.last > s.first:
			parts[i] += fmt.Sprint("-", s.last)
		}
	}
	return strings.Join(parts, ",")
}
