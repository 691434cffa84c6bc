package operator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/operator/plan"
	"github.com/keelson/keelson/internal/operator/task"
)

const (
	// A container is crashing when it has been restarted crashRestarts times, and its last run was shorter than briefRun.
	crashRestarts = 2
	briefRun      = 30 * time.Second
	// maxQuoteBytes bounds what a status repeats of a container's output.
	maxQuoteBytes = 300
)

func storeStatus(pod *corev1.Pod) corev1.ContainerStatus {
	return statusOf(pod.Status.ContainerStatuses, storeContainer)
}

func statusOf(statuses []corev1.ContainerStatus, name string) corev1.ContainerStatus {
	if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
		return statuses[i]
	}
	return corev1.ContainerStatus{}
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func readPod(pod *corev1.Pod, now time.Time) *plan.Pod {
	store, restored := storeStatus(pod), statusOf(pod.Status.InitContainerStatuses, restoreContainer).State.Terminated
	p := &plan.Pod{
		Node: pod.Spec.NodeName, Ready: store.Ready, Terminating: pod.DeletionTimestamp != nil, Ended: ended(pod), Age: now.Sub(pod.CreationTimestamp.Time),
		Enlisted: pod.Labels[servingLabel] == "true", Restarts: int(store.RestartCount),
		Fetches: slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == fetchContainer }),
		Seeded:  restored != nil && restored.ExitCode == 0,
		Held:    pod.Annotations[gateAnnotation] == gateShut,
	}
	_ = json.Unmarshal([]byte(pod.Annotations[templateAnnotation]), &p.Template) // Without one, the Pod counts as outdated.
	if running := store.State.Running; running != nil {
		p.Up = now.Sub(running.StartedAt.Time)
	}
	p.Problem, p.Crashing = problemOf(pod, now)
	fetch := statusOf(pod.Status.InitContainerStatuses, fetchContainer)
	p.CannotFetch = p.Problem != "" && cmp.Or(fetch.State.Terminated, fetch.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{}).ExitCode != 0
	return p
}

// problemOf says why a Pod does not run, if that is more than a matter of waiting.
func problemOf(pod *corev1.Pod, now time.Time) (problem string, crashing bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "it cannot be scheduled: " + quote(condition.Message), false
		}
	}
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		last := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated)
		// Between two crashes a container runs for a moment, which changes nothing.
		recovered := s.Ready || s.State.Running != nil && now.Sub(s.State.Running.StartedAt.Time) >= briefRun
		switch waiting := s.State.Waiting; {
		case waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}, waiting.Reason):
			return quote(waiting.Reason + ": " + waiting.Message), false
		case last == nil || last.ExitCode == 0 || recovered || s.RestartCount == 0 || last.FinishedAt.Sub(last.StartedAt.Time) >= briefRun && waiting == nil:
			continue
		}
		// Codes from 128 up are signals and failures to start. They say nothing about the data.
		return fmt.Sprintf("%s exits with code %d: %s", s.Name, last.ExitCode, exitCause(last)),
			last.ExitCode < 128 && s.RestartCount >= crashRestarts && last.FinishedAt.Sub(last.StartedAt.Time) < briefRun
	}
	return "", false
}

// exitCause finds the cause in a termination message, which is a task's result or the end of a store's log.
func exitCause(end *corev1.ContainerStateTerminated) string {
	lines := strings.Split(strings.TrimSpace(end.Message), "\n")
	line := lines[len(lines)-1]
	var fields struct{ Problem, Msg, Error string }
	if json.Unmarshal([]byte(line), &fields) == nil {
		line = cmp.Or(fields.Problem, fields.Error, fields.Msg)
	}
	return quote(cmp.Or(line, end.Reason))
}

func quote(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxQuoteBytes)], "") }

// pendingLimit is how long a task's Pod may take to start.
const pendingLimit = 5 * time.Minute

// taskResult returns how a task ended, and when. Until it has, the time is zero, and a problem says what holds it up.
func taskResult(pod *corev1.Pod, now time.Time) (result task.Result, at time.Time) {
	end := statusOf(pod.Status.ContainerStatuses, taskContainer).State.Terminated
	switch {
	case end != nil:
		if json.Unmarshal([]byte(end.Message), &result) != nil || end.ExitCode != 0 && result.Problem == "" {
			result.Problem = fmt.Sprintf("the Pod %s exited with code %d: %s", pod.Name, end.ExitCode, exitCause(end))
		}
		return result, cmp.Or(end.FinishedAt.Time, pod.CreationTimestamp.Time)
	case ended(pod):
		return task.Result{Problem: fmt.Sprintf("the Pod %s ended: %s", pod.Name, quote(pod.Status.Message))}, pod.CreationTimestamp.Time
	}
	if problem, _ := problemOf(pod, now); problem != "" {
		result.Problem = fmt.Sprintf("the Pod %s does not start: %s", pod.Name, problem)
	}
	if limit := pod.CreationTimestamp.Add(pendingLimit); pod.Status.Phase == corev1.PodPending && now.After(limit) {
		return task.Result{Problem: cmp.Or(result.Problem, "the Pod "+pod.Name+" did not start in time")}, limit
	}
	return result, time.Time{}
}
