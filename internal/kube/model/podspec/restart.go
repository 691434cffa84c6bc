package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

const (
	maxRestartRules = 20
	maxExitCodes    = 255
)

// restartPolicy checks a container's own policy, and the rules that override it for some exit codes.
func (c *checker) restartPolicy(at *field.Path, container *corev1.Container) {
	rules := container.RestartPolicyRules
	choiceIfSet(c.Errors, at, "restartPolicy", container.RestartPolicy,
		corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever, corev1.ContainerRestartPolicyOnFailure)
	if len(rules) == 0 {
		return
	}
	if container.RestartPolicy == nil {
		c.Required(at.Child("restartPolicy"), "must specify restartPolicy when restart rules are used")
	}
	list := at.Child("restartPolicyRules")
	restartCount(c.Errors, list, len(rules), maxRestartRules)
	for i, rule := range rules {
		at := list.Index(i)
		switch one, all := corev1.ContainerRestartRuleActionRestart, corev1.ContainerRestartRuleActionRestartAllContainers; {
		case level.Enabled("RestartAllContainersOnContainerExits"):
			kind.OneOf(c.Errors, at.Child("action"), rule.Action, one, all)
		case rule.Action == all:
			kind.OneOf(c.waivable(restartAll), at.Child("action"), rule.Action, one)
		default:
			kind.OneOf(c.Errors, at.Child("action"), rule.Action, one)
		}
		if codes := rule.ExitCodes; codes == nil {
			c.Required(at.Child("exitCodes"), "must be specified")
		} else {
			kind.OneOf(c.Errors, at.Child("exitCodes", "operator"), codes.Operator, corev1.ContainerRestartRuleOnExitCodesOpIn, corev1.ContainerRestartRuleOnExitCodesOpNotIn)
			restartCount(c.Errors, at.Child("exitCodes", "values"), len(codes.Values), maxExitCodes)
		}
	}
}

func restartCount(e *kind.Errors, at *field.Path, n, limit int) {
	switch {
	case n <= limit:
	case level.AtLeast(36):
		e.Add(field.TooMany(at, n, limit))
	default:
		e.Add(field.TooLong(at, "", limit))
	}
}

// initRestartPolicy gives a sidecar rules only where they can restart the whole Pod: it restarts by itself anyway.
func (c *checker) initRestartPolicy(at *field.Path, container *corev1.Container) {
	switch {
	case len(container.RestartPolicyRules) == 0:
	case container.RestartPolicy == nil:
		c.Required(at.Child("restartPolicy"), "must specify restartPolicy when restart rules are used")
		return
	case IsSidecar(container) && !level.Enabled("RestartAllContainersOnContainerExits"):
		c.waivable(restartAll).Forbidden(at.Child("restartPolicyRules"), "restartPolicyRules are not allowed for init containers with restart policy Always")
		return
	}
	c.restartPolicy(at, container)
}

// restarts reports whether a container runs again after it ended with that code. c is nil if the Pod has none of the name in a status.
func restarts(c *corev1.Container, podPolicy corev1.RestartPolicy, exitCode int32) bool {
	policy := string(podPolicy)
	if c == nil && level.Enabled("ContainerRestartRules") {
		return false
	}
	if c != nil && c.RestartPolicy != nil {
		policy = string(*c.RestartPolicy)
		for _, rule := range c.RestartPolicyRules {
			if codes := rule.ExitCodes; codes != nil && slices.Contains(codes.Values, exitCode) == (codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
				return true
			}
		}
	}
	return policy == string(corev1.RestartPolicyAlways) || policy == string(corev1.RestartPolicyOnFailure) && exitCode != 0
}

// restartsAsAWhole reports whether the end of one container can start all of them anew.
func restartsAsAWhole(spec *corev1.PodSpec) bool {
	for _, c := range allContainers(spec) {
		for _, rule := range c.RestartPolicyRules {
			if rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers {
				return true
			}
		}
	}
	return false
}
