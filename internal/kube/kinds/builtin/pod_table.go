package builtin

import (
	"cmp"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

func podTable() kind.Table[*corev1.Pod] {
	type pod = *corev1.Pod
	table := kind.Columns(
		kind.Name[pod](),
		kind.Text("Ready", func(p pod) string { return summarize(p).readiness() }).About("The aggregate readiness state of this pod for accepting traffic."),
		kind.Text("Status", func(p pod) string { return summarize(p).status }).About("The aggregate status of the containers in this pod."),
		kind.Text("Restarts", func(p pod) string { return summarize(p).restarts.String() }).
			About("The number of times the containers in this pod have been restarted and when the last container in this pod has restarted."),
		kind.Age[pod](),
		kind.Text("IP", func(p pod) string { return orNone(p.Status.PodIP) }).About(doc[corev1.PodStatus]("podIP")).Wide(),
		kind.Text("Node", func(p pod) string { return orNone(p.Spec.NodeName) }).About(doc[corev1.PodSpec]("nodeName")).Wide(),
		kind.Text("Nominated Node", func(p pod) string { return orNone(p.Status.NominatedNodeName) }).About(doc[corev1.PodStatus]("nominatedNodeName")).Wide(),
		kind.Text("Readiness Gates", podReadinessGates).About(doc[corev1.PodSpec]("readinessGates")).Wide(),
	).Reading(
		"spec.nodeName", "spec.readinessGates", "spec.containers.name", "spec.initContainers.name", "spec.initContainers.restartPolicy",
		"status.phase", "status.reason", "status.podIP", "status.nominatedNodeName", "status.containerStatuses", "status.initContainerStatuses",
		"status.conditions.type", "status.conditions.status", "status.conditions.reason",
	)
	cells := table.Row
	table.Row = func(p pod) metav1.TableRow {
		row := cells(p)
		if podHasEnded(p) {
			message := "The pod has completed successfully."
			if p.Status.Phase == corev1.PodFailed {
				message = "The pod failed."
			}
			row.Conditions = []metav1.TableRowCondition{{Type: metav1.RowCompleted, Status: metav1.ConditionTrue, Reason: string(p.Status.Phase), Message: message}}
		}
		return row
	}
	return table
}

func podReadinessGates(p *corev1.Pod) string {
	if len(p.Spec.ReadinessGates) == 0 {
		return "<none>"
	}
	passed := 0
	for _, gate := range p.Spec.ReadinessGates {
		if podIs(p, gate.ConditionType) {
			passed++
		}
	}
	return fmt.Sprintf("%d/%d", passed, len(p.Spec.ReadinessGates))
}

type podRestarts struct {
	count int
	last  metav1.Time
}

func (r *podRestarts) add(s *corev1.ContainerStatus) {
	r.count += int(s.RestartCount)
	if end := s.LastTerminationState.Terminated; end != nil && r.last.Before(&end.FinishedAt) {
		r.last = end.FinishedAt
	}
}

func (r podRestarts) String() string {
	if r.count == 0 || r.last.IsZero() {
		return strconv.Itoa(r.count)
	}
	return fmt.Sprintf("%d (%s ago)", r.count, kind.Since(r.last))
}

// A podSummary is what kubectl shows of a Pod's containers.
type podSummary struct {
	ready, total int
	status       string
	restarts     podRestarts
}

func (s podSummary) readiness() string { return fmt.Sprintf("%d/%d", s.ready, s.total) }

func summarize(p *corev1.Pod) podSummary {
	s := podSummary{total: len(p.Spec.Containers), status: cmp.Or(p.Status.Reason, string(p.Status.Phase))}
	if c := podCondition(p, corev1.PodScheduled); c != nil && c.Reason == corev1.PodReasonSchedulingGated {
		s.status = c.Reason
	}
	if ofSidecars, done := s.addInitContainers(p); done || podIs(p, corev1.PodInitialized) {
		s.restarts = ofSidecars
		s.addContainers(p)
	}
	switch {
	case p.DeletionTimestamp == nil:
	case p.Status.Reason == "NodeLost":
		s.status = "Unknown"
	case !podHasEnded(p):
		s.status = "Terminating"
	}
	return s
}

// addInitContainers stops at the first init container that holds the Pod up.
func (s *podSummary) addInitContainers(p *corev1.Pod) (ofSidecars podRestarts, done bool) {
	sidecars := map[string]bool{}
	for i := range p.Spec.InitContainers {
		if c := &p.Spec.InitContainers[i]; podspec.IsSidecar(c) {
			sidecars[c.Name] = true
			s.total++
		}
	}
	for i := range p.Status.InitContainerStatuses {
		c := &p.Status.InitContainerStatuses[i]
		s.restarts.add(c)
		if sidecars[c.Name] {
			ofSidecars.add(c)
		}
		switch end, waiting := c.State.Terminated, c.State.Waiting; {
		case end != nil && end.ExitCode == 0:
			continue
		case sidecars[c.Name] && c.Started != nil && *c.Started:
			s.ready += kind.CountTrue(c.Ready)
			continue
		case end != nil:
			s.status = "Init:" + containerEnd(end)
		case waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing":
			s.status = "Init:" + waiting.Reason
		default:
			s.status = fmt.Sprintf("Init:%d/%d", i, len(p.Spec.InitContainers))
		}
		return ofSidecars, false
	}
	return ofSidecars, true
}

// addContainers goes backwards, so that the first container's state is the one shown.
func (s *podSummary) addContainers(p *corev1.Pod) {
	running, failure := false, ""
	for i := len(p.Status.ContainerStatuses) - 1; i >= 0; i-- {
		c := &p.Status.ContainerStatuses[i]
		s.restarts.add(c)
		switch end, waiting := c.State.Terminated, c.State.Waiting; {
		case waiting != nil && waiting.Reason != "":
			s.status = waiting.Reason
		case end != nil:
			s.status = containerEnd(end)
			if end.ExitCode != 0 && level.AtLeast(35) {
				failure = s.status
			}
		case c.Ready && c.State.Running != nil:
			running = true
			s.ready++
		}
	}
	switch {
	case s.status != "Completed":
	case running && podIs(p, corev1.PodReady):
		s.status = "Running"
	case failure != "":
		s.status = failure
	case running:
		s.status = "NotReady"
	}
}

func containerEnd(end *corev1.ContainerStateTerminated) string {
	switch {
	case end.Reason != "":
		return end.Reason
	case end.Signal != 0:
		return fmt.Sprintf("Signal:%d", end.Signal)
	}
	return fmt.Sprintf("ExitCode:%d", end.ExitCode)
}
