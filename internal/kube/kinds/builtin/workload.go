package builtin

import (
	"fmt"
	"strconv"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

var (
	templatePath = specPath.Child("template")
	inAll        = []string{"all"}
)

// workloadRules validate the kinds that hold a PodSpec.
type workloadRules struct{ podspec.Options }

func workloads(cfg Config) workloadRules {
	return workloadRules{podspec.Options{AllowPrivileged: cfg.AllowPrivileged}}
}

// A templateOf finds a workload's pod template, which only a ReplicationController can lack.
type templateOf[T any] func(*T) *corev1.PodTemplateSpec

// in returns the template of obj, or nil if there is no obj.
func (of templateOf[T]) in(obj *T) *corev1.PodTemplateSpec {
	if obj == nil {
		return nil
	}
	return of(obj)
}

func (of templateOf[T]) dropGated(obj, old *T) {
	var oldSpec *corev1.PodSpec
	if t := of.in(old); t != nil {
		oldSpec = &t.Spec
	}
	if t := of(obj); t != nil {
		podspec.DropGated(&t.Spec, oldSpec)
	}
}

// containerColumn lists one property of a template's containers.
func containerColumn[T kind.Object](name, about string, template func(T) *corev1.PodTemplateSpec, cell func(*corev1.Container) string) kind.Column[T] {
	return kind.Text(name, func(obj T) string {
		var cells []string
		if t := template(obj); t != nil {
			for i := range t.Spec.Containers {
				cells = append(cells, cell(&t.Spec.Containers[i]))
			}
		}
		return strings.Join(cells, ",")
	}).About(about)
}

func containersColumn[T kind.Object](template func(T) *corev1.PodTemplateSpec) kind.Column[T] {
	return containerColumn("Containers", "Names of each container in the template.", template, func(c *corev1.Container) string { return c.Name })
}

func imagesColumn[T kind.Object](template func(T) *corev1.PodTemplateSpec) kind.Column[T] {
	return containerColumn("Images", "Images referenced by each container in the template.", template, func(c *corev1.Container) string { return c.Image })
}

// withContainers adds to what a table reads the members that those two columns need, of the template in a spec.
func withContainers(spec string, paths ...string) []string {
	return append(paths, spec+".template.spec.containers.name", spec+".template.spec.containers.image")
}

// workloadWarnings are those of a new workload, or of one whose spec changed.
func workloadWarnings(obj metav1.Object, created bool, at *field.Path, template *corev1.PodTemplateSpec) (warnings []string) {
	if details := validation.IsDNS1123Label(obj.GetName()); created && len(details) > 0 {
		warnings = []string{fmt.Sprintf("metadata.name: this is used in Pod names and hostnames, which can result in surprising behavior; a DNS label is recommended: %v", details)}
	}
	if template == nil {
		return warnings
	}
	return append(warnings, podspec.TemplateWarnings(at, template)...)
}

// checkWorkloadSelector checks the selector of a workload that keeps its Pods running. It returns nil if that can't be parsed.
func checkWorkloadSelector(e *kind.Errors, selector *metav1.LabelSelector, workload, ifUnparsable string) labels.Selector {
	at := specPath.Child("selector")
	if selector == nil {
		e.Required(at, "")
	} else if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		e.Invalid(at, selector, "empty selector is invalid for "+workload)
	}
	checkSelector(e, at, selector)
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		e.Invalid(at, selector, ifUnparsable)
	}
	return parsed
}

func checkSelects(e *kind.Errors, at *field.Path, selector labels.Selector, template *corev1.PodTemplateSpec) {
	if !selector.Matches(labels.Set(template.Labels)) {
		e.Invalid(at.Child("metadata", "labels"), template.Labels, "`selector` does not match template `labels`")
	}
}

// checkRunsForever refuses a template whose Pods would end, for the workload would only replace them.
func checkRunsForever(e *kind.Errors, template *corev1.PodTemplateSpec, workload string) {
	kind.OneOf(e, templatePath.Child("spec", "restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	if template.Spec.ActiveDeadlineSeconds != nil {
		e.Forbidden(templatePath.Child("spec", "activeDeadlineSeconds"), "activeDeadlineSeconds in "+workload+" is not Supported")
	}
}

// checkReplicated checks the selector and template of a ReplicaSet or Deployment.
func (w workloadRules) checkReplicated(e *kind.Errors, selector *metav1.LabelSelector, template, old *corev1.PodTemplateSpec) {
	if parsed := checkWorkloadSelector(e, selector, "deployment", "invalid label selector"); parsed != nil {
		checkSelects(e, templatePath, parsed, template)
		w.Template(e, templatePath, template, old)
		checkRunsForever(e, template, "ReplicaSet")
	}
}

// A tally is a named number that can't be negative.
type tally struct {
	name  string
	value int64
}

func tallyOf[N int32 | int64](name string, value N) tally { return tally{name, int64(value)} }

func optionalTally[N int32 | int64](name string, value *N) tally {
	if value == nil {
		return tally{name: name}
	}
	return tallyOf(name, *value)
}

func checkTallies(e *kind.Errors, at *field.Path, tallies ...tally) {
	for _, t := range tallies {
		if t.value < 0 {
			e.NonNegative(at.Child(t.name), t.value)
		}
	}
}

// checkReplicaCounts checks a status that counts its replicas, and those of them that are ready, available or something else.
func checkReplicaCounts(e *kind.Errors, replicas, ready, available int32, readyName string, others ...tally) {
	parts := append(others, tallyOf("readyReplicas", ready), tallyOf("availableReplicas", available))
	checkTallies(e, statusPath, tallyOf("replicas", replicas))
	checkTallies(e, statusPath, parts...)
	for _, p := range parts {
		if p.value > int64(replicas) {
			e.Invalid(statusPath.Child(p.name), p.value, "cannot be greater than status.replicas")
		}
	}
	if available > ready {
		e.Invalid(statusPath.Child("availableReplicas"), available, "cannot be greater than "+readyName)
	}
}

func checkCollisionCount(e *kind.Errors, count, old *int32) {
	checkTallies(e, statusPath, optionalTally("collisionCount", count))
	if old != nil && (count == nil || *count < *old) {
		e.Invalid(statusPath.Child("collisionCount"), optionalTally("", count).value, "cannot be decremented")
	}
}

// checkShare checks a number of Pods or a percentage, and returns the number in it.
func checkShare(e *kind.Errors, at *field.Path, share *intstr.IntOrString) int {
	if share.Type == intstr.Int {
		e.NonNegative(at, int64(share.IntVal))
		return int(share.IntVal)
	}
	if details := validation.IsValidPercent(share.StrVal); len(details) > 0 {
		e.Invalid(at, share, details...)
		return share.IntValue()
	}
	percent, _ := strconv.Atoi(strings.TrimSuffix(share.StrVal, "%")) // Too many digits give the largest int.
	return percent
}

// checkPortion is checkShare for a part of the Pods, which can't be more than all of them.
func checkPortion(e *kind.Errors, at *field.Path, share *intstr.IntOrString) int {
	n := checkShare(e, at, share)
	if n > 100 && strings.HasSuffix(share.StrVal, "%") {
		e.Invalid(at, share, "must not be greater than 100%")
	}
	return n
}

// numberAnnotation reads an annotation that stands for a field of an older API version.
func numberAnnotation(obj metav1.Object, key string) (int64, error) {
	text := obj.GetAnnotations()[key]
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("annotation %s must hold a whole number", key))
	}
	return n, nil
}

// scaleReplicas is the scale subresource of a kind with spec.replicas.
func scaleReplicas[T kind.Object](parts func(T) (wanted **int32, running int32, selector *metav1.LabelSelector)) kind.Subresource {
	return kind.Scale(kind.Scaling[T]{
		ReplicasPath: "spec.replicas",
		Get: func(obj T) (autoscalingv1.ScaleSpec, autoscalingv1.ScaleStatus, error) {
			wanted, running, selector := parts(obj)
			parsed, err := metav1.LabelSelectorAsSelector(selector)
			if err != nil {
				return autoscalingv1.ScaleSpec{}, autoscalingv1.ScaleStatus{}, apierrors.NewBadRequest(err.Error())
			}
			return autoscalingv1.ScaleSpec{Replicas: **wanted}, autoscalingv1.ScaleStatus{Replicas: running, Selector: parsed.String()}, nil
		},
		Set: func(obj T, replicas int32) error {
			wanted, _, _ := parts(obj)
			*wanted = &replicas
			return nil
		},
	})
}
