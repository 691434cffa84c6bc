package nodes

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

const (
	exitError, exitKilled = 1, 137
	crashLoop             = "CrashLoopBackOff"
)

// A step takes a Pod's status one write further. It decides from the Pod alone, so a step that has nothing to do changes nothing.
// A Pod that ends takes two, since a watcher may wait to see it run.
type step struct {
	hostIP, podIP string
	lacks         lacks

	// due is when the Pod needs another step although nothing has changed. Warnings are for Events.
	due      time.Time
	warnings []corev1.ContainerStateWaiting
}

func (s *step) wakeAt(due time.Time) {
	if s.due.IsZero() || due.Before(s.due) {
		s.due = due
	}
}

func (s *step) advance(pod *corev1.Pod) {
	status := &pod.Status
	status.ObservedGeneration, status.HostIP, status.HostIPs = pod.Generation, s.hostIP, []corev1.HostIP{{IP: s.hostIP}}
	if status.StartTime == nil {
		status.StartTime = new(cluster.Now())
	}
	if limit := pod.Spec.ActiveDeadlineSeconds; limit != nil {
		due := status.StartTime.Add(cluster.Seconds(*limit))
		if !time.Now().Before(due) {
			kill(pod)
			status.Phase, status.Reason, status.Message = corev1.PodFailed, "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
			s.warnings = append(s.warnings, corev1.ContainerStateWaiting{Reason: status.Reason, Message: status.Message})
			return
		}
		s.wakeAt(due)
	}
	mounted := s.lacks.volume == ""
	if mounted {
		status.PodIP, status.PodIPs = s.podIP, []corev1.PodIP{{IP: s.podIP}}
	}
	uninitialized := s.advanceContainers(pod, mounted)
	status.Phase = phaseOf(pod)
	if cluster.HasEnded(pod) {
		stopAll(pod, 0)
	}
	setConditions(pod, mounted, uninitialized)
}

// advanceContainers returns the init containers that have yet to pass.
func (s *step) advanceContainers(pod *corev1.Pod, mounted bool) (uninitialized []string) {
	waiting := corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	if len(pod.Spec.InitContainers) > 0 {
		waiting.Reason = "PodInitializing"
	}
	// start returns a container's status, and whether the container has started.
	start := func(c *corev1.Container, may bool) (container, bool) {
		state := container{pod, statusOf(pod, c.Name)}
		switch lack := s.lacks.containers[c.Name]; {
		case hasStarted(state.ContainerStatus):
		case !may:
			state.wait(c, waiting)
		case lack != "":
			state.wait(c, corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: lack})
			s.warnings = append(s.warnings, corev1.ContainerStateWaiting{Reason: "Failed", Message: "Error: " + lack})
		default:
			state.run(c)
		}
		return state, hasStarted(state.ContainerStatus)
	}

	var inits, mains, ephemerals []corev1.ContainerStatus
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		state, started := start(c, mounted && uninitialized == nil)
		if !started {
			uninitialized = append(uninitialized, c.Name)
		} else if !cluster.IsSidecar(c) && state.State.Running != nil {
			state.exit(0)
		}
		state.Ready = started
		inits = append(inits, state.ContainerStatus)
	}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		state, started := start(c, mounted && uninitialized == nil)
		if started {
			s.steer(&state, c)
		}
		mains = append(mains, state.ContainerStatus)
	}
	for i := range pod.Spec.EphemeralContainers {
		state, _ := start((*corev1.Container)(&pod.Spec.EphemeralContainers[i].EphemeralContainerCommon), mounted)
		ephemerals = append(ephemerals, state.ContainerStatus)
	}
	slices.SortFunc(mains, func(a, b corev1.ContainerStatus) int { return strings.Compare(a.Name, b.Name) })
	pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses = inits, mains, ephemerals
	return uninitialized
}

// steer takes a container that has started towards its Pod's outcome.
func (s *step) steer(state *container, c *corev1.Container) {
	pod := state.pod
	if state.State.Terminated != nil {
		return
	}
	outcome, policy, shownRunning := cluster.OutcomeOf(pod.Annotations), pod.Spec.RestartPolicy, pod.Status.Phase == corev1.PodRunning
	if outcome == cluster.Crash && policy != corev1.RestartPolicyNever {
		s.crashLoop(state, c)
		return
	}
	if state.State.Running == nil || state.Image != c.Image {
		state.restart(c)
	}
	state.resize(c)
	switch outcome {
	case "", cluster.Ready:
		if state.Ready = true; outcome == "" && policy != corev1.RestartPolicyAlways && shownRunning {
			state.exit(0)
		}
	case cluster.Crash, cluster.Fail:
		if state.Ready = false; shownRunning {
			state.exit(exitError)
		}
	case cluster.Unready:
		state.Ready = false
	default:
		state.Ready = false
		s.warnings = append(s.warnings, corev1.ContainerStateWaiting{Reason: "Failed", Message: "Error: " + unknownOutcome(outcome)})
	}
}

// crashLoop has a container exit again whenever its wait is over.
func (s *step) crashLoop(state *container, c *corev1.Container) {
	pause := func() time.Duration {
		if state.pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure { // A Job counts these restarts.
			return cluster.Backoff(state.RestartCount)
		}
		return min(5*time.Second<<min(state.RestartCount, 6), 5*time.Minute)
	}
	due := func() time.Time { return state.LastTerminationState.Terminated.FinishedAt.Add(pause()) }
	if state.State.Running != nil || !time.Now().Before(due()) {
		state.restart(c)
		state.exit(exitError)
		state.LastTerminationState = state.State
		state.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
			Reason: crashLoop, Message: fmt.Sprintf("back-off %s restarting failed container=%s pod=%s_%s(%s)", pause(), c.Name, state.pod.Name, state.pod.Namespace, state.pod.UID),
		}}
		s.warnings = append(s.warnings, corev1.ContainerStateWaiting{Reason: "BackOff", Message: "Back-off restarting failed container " + c.Name + " in pod " + state.pod.Name})
	}
	s.wakeAt(due())
}

func phaseOf(pod *corev1.Pod) corev1.PodPhase {
	statuses := pod.Status.ContainerStatuses
	switch {
	case slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return !hasStarted(c) }):
		return corev1.PodPending
	case slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated == nil }):
		return corev1.PodRunning
	case slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated.ExitCode != 0 }):
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

// kill ends a Pod before its time. A server stops cleanly when it is told to; a task that is cut short has failed.
func kill(pod *corev1.Pod) {
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && cluster.IsReady(pod) {
		stopAll(pod, 0)
		pod.Status.Phase = corev1.PodSucceeded
	} else {
		stopAll(pod, exitKilled)
		pod.Status.Phase = corev1.PodFailed
	}
	setConditions(pod, false, nil)
}

func stopAll(pod *corev1.Pod, code int32) {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses} {
		for i := range statuses {
			if state := (container{pod, statuses[i]}); state.State.Running != nil {
				state.exit(code)
				statuses[i] = state.ContainerStatus
			}
		}
	}
}

func setConditions(pod *corev1.Pod, mounted bool, uninitialized []string) {
	type verdict struct{ reason, message string }
	set := func(conditionType corev1.PodConditionType, holds bool, why verdict) {
		c := corev1.PodCondition{Type: conditionType, Status: corev1.ConditionFalse, Reason: why.reason, Message: why.message}
		if holds {
			c.Status, c.Message = corev1.ConditionTrue, ""
		}
		cluster.SetCondition(pod, c)
	}
	var initialized, containers, ready verdict
	if uninitialized != nil {
		initialized = verdict{"ContainersNotInitialized", fmt.Sprintf("containers with incomplete status: %v", uninitialized)}
	}
	var unready []string
	for _, c := range pod.Spec.Containers {
		if !statusOf(pod, c.Name).Ready {
			unready = append(unready, c.Name)
		}
	}
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		containers.reason, initialized.reason = "PodCompleted", "PodCompleted"
	case pod.Status.Phase == corev1.PodFailed:
		containers.reason = "PodFailed"
	case unready != nil:
		containers = verdict{"ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready)}
	}
	if ready = containers; ready.reason == "" {
		if closed := closedGates(pod); closed != nil {
			ready = verdict{"ReadinessGatesNotReady", strings.Join(closed, ", ")}
		}
	}
	set(corev1.PodReadyToStartContainers, mounted && !cluster.HasEnded(pod), verdict{})
	set(corev1.PodInitialized, uninitialized == nil, initialized)
	set(corev1.PodReady, ready.reason == "", ready)
	set(corev1.ContainersReady, containers.reason == "", containers)
	set(corev1.PodScheduled, true, verdict{})
	// A kubelet lists the conditions that others set first, and then its own in this order.
	order := []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled}
	slices.SortStableFunc(pod.Status.Conditions, func(a, b corev1.PodCondition) int { return slices.Index(order, a.Type) - slices.Index(order, b.Type) })
}

func closedGates(pod *corev1.Pod) (closed []string) {
	for _, gate := range pod.Spec.ReadinessGates {
		if c := cluster.Condition(&pod.Status, gate.ConditionType); c == nil {
			closed = append(closed, fmt.Sprintf("corresponding condition of pod readiness gate %q does not exist.", gate.ConditionType))
		} else if c.Status != corev1.ConditionTrue {
			closed = append(closed, fmt.Sprintf("the status of pod readiness gate %q is not \"True\", but %v", gate.ConditionType, c.Status))
		}
	}
	return closed
}

// statusOf returns what a Pod's status has for a container of any sort.
func statusOf(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses} {
		for i := range statuses {
			if statuses[i].Name == name {
				return statuses[i]
			}
		}
	}
	return corev1.ContainerStatus{Name: name}
}

func hasStarted(c corev1.ContainerStatus) bool {
	return c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
}

// A container is the status of one, with the changes that it can go through.
type container struct {
	pod *corev1.Pod
	corev1.ContainerStatus
}

func (s *container) wait(c *corev1.Container, why corev1.ContainerStateWaiting) {
	s.Image, s.Started, s.State = c.Image, new(false), corev1.ContainerState{Waiting: &why}
}

func (s *container) run(c *corev1.Container) {
	s.Image, s.ImageID = c.Image, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(c.Image)))
	s.ContainerID = fmt.Sprintf("simulated://%x", sha256.Sum256(fmt.Append(nil, s.pod.UID, c.Name, s.RestartCount)))
	s.Started, s.State = new(true), corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: cluster.Now()}}
	s.resize(c)
}

func (s *container) resize(c *corev1.Container) {
	s.AllocatedResources, s.Resources = c.Resources.Requests, &corev1.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits}
}

func (s *container) restart(c *corev1.Container) {
	if s.State.Running != nil {
		s.exit(0)
		s.LastTerminationState = s.State
	}
	s.RestartCount++
	s.run(c)
}

func (s *container) exit(code int32) {
	end := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Completed", StartedAt: s.State.Running.StartedAt, FinishedAt: cluster.Now(), ContainerID: s.ContainerID}
	if code != 0 {
		end.Reason = "Error"
	}
	s.Ready, s.Started, s.State = false, new(false), corev1.ContainerState{Terminated: end}
}
