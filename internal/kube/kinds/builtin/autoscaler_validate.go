package builtin

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

func validateAutoscaler(e *kind.Errors, a, old *autoscaler) {
	spec := &a.Spec
	floor := int32(1)
	if level.Enabled("HPAScaleToZero") || old != nil && *old.Spec.MinReplicas == 0 {
		floor = 0
	}
	if *spec.MinReplicas < floor {
		e.Invalid(specPath.Child("minReplicas"), *spec.MinReplicas, fmt.Sprintf("must be greater than or equal to %d", floor))
	}
	if spec.MaxReplicas == 0 && level.AtLeast(36) {
		e.Required(specPath.Child("maxReplicas"), level.Since(37, "", "must be set and greater than 0"))
	} else if spec.MaxReplicas < 1 {
		e.Invalid(specPath.Child("maxReplicas"), spec.MaxReplicas, level.Since(36, "must be greater than or equal to 1", "must be greater than 0"))
	}
	if spec.MaxReplicas < *spec.MinReplicas {
		e.Invalid(specPath.Child("maxReplicas"), spec.MaxReplicas, "must be greater than or equal to `minReplicas`")
	}
	target := spec.ScaleTargetRef
	checkCrossVersionReference(e, specPath.Child("scaleTargetRef"), target)
	if old == nil || old.Spec.ScaleTargetRef.APIVersion != target.APIVersion || old.Spec.ScaleTargetRef.Kind != target.Kind {
		checkTargetVersion(e, specPath.Child("scaleTargetRef", "apiVersion"), target.APIVersion, target.Kind != "ReplicationController")
	}
	for i, metric := range spec.Metrics {
		checkMetric(e, specPath.Child("metrics").Index(i), metric)
	}
	outside := func(m autoscalingv2.MetricSpec) bool {
		return m.Type == autoscalingv2.ObjectMetricSourceType || m.Type == autoscalingv2.ExternalMetricSourceType
	}
	if *spec.MinReplicas == 0 && !slices.ContainsFunc(spec.Metrics, outside) {
		e.Forbidden(specPath.Child("metrics"), "must specify at least one Object or External metric to support scaling to zero replicas")
	}
	if spec.Behavior != nil {
		checkScalingRules(e, specPath.Child("behavior", "scaleUp"), spec.Behavior.ScaleUp)
		checkScalingRules(e, specPath.Child("behavior", "scaleDown"), spec.Behavior.ScaleDown)
	}
}

func checkCrossVersionReference(e *kind.Errors, at *field.Path, ref autoscalingv2.CrossVersionObjectReference) {
	requireFormat(e, at.Child("kind"), ref.Kind, content.IsPathSegmentName)
	requireFormat(e, at.Child("name"), ref.Name, content.IsPathSegmentName)
}

func checkTargetVersion(e *kind.Errors, at *field.Path, apiVersion string, needsGroup bool) {
	if gv, err := schema.ParseGroupVersion(apiVersion); err != nil {
		e.Invalid(at, apiVersion, err.Error())
	} else if needsGroup && gv.Group == "" {
		e.Invalid(at, apiVersion, "apiVersion must specify API group")
	}
}

func checkMetric(e *kind.Errors, at *field.Path, m autoscalingv2.MetricSpec) {
	sources := []struct {
		metricType autoscalingv2.MetricSourceType
		name       string
		set        bool
		check      func(at *field.Path)
	}{
		{autoscalingv2.ObjectMetricSourceType, "object", m.Object != nil, func(at *field.Path) { checkObjectMetric(e, at, m.Object) }},
		{autoscalingv2.ExternalMetricSourceType, "external", m.External != nil, func(at *field.Path) { checkExternalMetric(e, at, m.External) }},
		{autoscalingv2.PodsMetricSourceType, "pods", m.Pods != nil, func(at *field.Path) { checkPodsMetric(e, at, m.Pods) }},
		{autoscalingv2.ResourceMetricSourceType, "resource", m.Resource != nil, func(at *field.Path) { checkUsageMetric(e, at, m.Resource.Name, m.Resource.Target) }},
		{autoscalingv2.ContainerResourceMetricSourceType, "containerResource", m.ContainerResource != nil, func(at *field.Path) { checkContainerMetric(e, at, m.ContainerResource) }},
	}
	if m.Type == "" {
		e.Required(at.Child("type"), "must specify a metric source type")
	}
	kind.OneOf(e, at.Child("type"), m.Type, "ContainerResource", "External", "Object", "Pods", "Resource")
	var set int
	var others []string
	for _, source := range sources {
		if source.set {
			if set++; set == 1 {
				source.check(at.Child(source.name))
			}
		}
		if named := source.metricType == m.Type; named && !source.set {
			e.Required(at.Child(source.name), "must populate information for the given metric source")
		} else if !named && source.set {
			others = append(others, source.name)
		}
	}
	if set > 1 {
		for _, name := range others {
			e.Forbidden(at.Child(name), "must populate the given metric source only")
		}
	}
}

func checkNamedMetric(e *kind.Errors, at *field.Path, metric autoscalingv2.MetricIdentifier, target autoscalingv2.MetricTarget) {
	if metric.Name == "" {
		e.Required(at.Child("metric", "name"), "must specify a metric name")
	}
	checkFormat(e, at.Child("metric", "name"), metric.Name, content.IsPathSegmentName)
	checkMetricTarget(e, at.Child("target"), target)
}

func checkObjectMetric(e *kind.Errors, at *field.Path, m *autoscalingv2.ObjectMetricSource) {
	checkCrossVersionReference(e, at.Child("describedObject"), m.DescribedObject)
	checkTargetVersion(e, at.Child("describedObject", "apiVersion"), m.DescribedObject.APIVersion, false)
	checkNamedMetric(e, at, m.Metric, m.Target)
	if m.Target.Value == nil && m.Target.AverageValue == nil {
		e.Required(at.Child("target", "averageValue"), "must set either a target value or averageValue")
	}
}

func checkExternalMetric(e *kind.Errors, at *field.Path, m *autoscalingv2.ExternalMetricSource) {
	checkNamedMetric(e, at, m.Metric, m.Target)
	switch kind.CountTrue(m.Target.Value != nil, m.Target.AverageValue != nil) {
	case 0:
		e.Required(at.Child("target", "averageValue"), "must set either a target value for metric or a per-pod target")
	case 2:
		e.Forbidden(at.Child("target", "value"), "may not set both a target value for metric and a per-pod target")
	}
}

func checkPodsMetric(e *kind.Errors, at *field.Path, m *autoscalingv2.PodsMetricSource) {
	checkNamedMetric(e, at, m.Metric, m.Target)
	if m.Target.AverageValue == nil {
		e.Required(at.Child("target", "averageValue"), "must specify a positive target averageValue")
	}
}

func checkContainerMetric(e *kind.Errors, at *field.Path, m *autoscalingv2.ContainerResourceMetricSource) {
	if m.Name != "" {
		podspec.ContainerResourceName(e, at.Child("name"), m.Name)
	}
	if m.Container == "" {
		e.Required(at.Child("container"), "must specify a container")
	}
	checkIfSet(e, at.Child("container"), m.Container, validation.IsDNS1123Label)
	checkUsageMetric(e, at, m.Name, m.Target)
}

func checkUsageMetric(e *kind.Errors, at *field.Path, name corev1.ResourceName, target autoscalingv2.MetricTarget) {
	if name == "" {
		e.Required(at.Child("name"), "must specify a resource name")
	}
	checkMetricTarget(e, at.Child("target"), target)
	switch kind.CountTrue(target.AverageUtilization != nil, target.AverageValue != nil) {
	case 0:
		e.Required(at.Child("target", "averageUtilization"), "must set either a target raw value or a target utilization")
	case 2:
		e.Forbidden(at.Child("target", "averageValue"), "may not set both a target raw value and a target utilization")
	}
}

func checkMetricTarget(e *kind.Errors, at *field.Path, target autoscalingv2.MetricTarget) {
	switch target.Type {
	case autoscalingv2.UtilizationMetricType, autoscalingv2.ValueMetricType, autoscalingv2.AverageValueMetricType:
	case "":
		e.Required(at.Child("type"), "must specify a metric target type")
		fallthrough
	default:
		e.Invalid(at.Child("type"), target.Type, "must be either Utilization, Value, or AverageValue")
	}
	if target.Value != nil && target.Value.Sign() <= 0 {
		e.Invalid(at.Child("value"), target.Value, "must be positive")
	}
	if target.AverageValue != nil && target.AverageValue.Sign() <= 0 {
		e.Invalid(at.Child("averageValue"), target.AverageValue, "must be positive")
	}
	if target.AverageUtilization != nil && *target.AverageUtilization < 1 {
		e.Invalid(at.Child("averageUtilization"), target.AverageUtilization, "must be greater than 0")
	}
}

func checkScalingRules(e *kind.Errors, at *field.Path, rules *autoscalingv2.HPAScalingRules) {
	if rules == nil {
		return
	}
	switch at, seconds := at.Child("stabilizationWindowSeconds"), ptr.Deref(rules.StabilizationWindowSeconds, 0); {
	case seconds < 0:
		e.Invalid(at, seconds, "must be greater than or equal to zero")
	case seconds > 3600:
		e.Invalid(at, seconds, "must be less than or equal to 3600")
	}
	if rules.SelectPolicy != nil {
		kind.OneOf(e, at.Child("selectPolicy"), *rules.SelectPolicy, "Disabled", "Max", "Min")
	}
	if rules.Tolerance != nil {
		podspec.NonNegativeQuantity(e, at.Child("tolerance"), *rules.Tolerance)
	}
	if len(rules.Policies) == 0 {
		e.Required(at.Child("policies"), "must specify at least one Policy")
	}
	for i, policy := range rules.Policies {
		at := at.Child("policies").Index(i)
		kind.OneOf(e, at.Child("type"), policy.Type, autoscalingv2.PercentScalingPolicy, autoscalingv2.PodsScalingPolicy)
		if policy.Value <= 0 {
			e.Invalid(at.Child("value"), policy.Value, "must be greater than zero")
		}
		if policy.PeriodSeconds <= 0 {
			e.Invalid(at.Child("periodSeconds"), policy.PeriodSeconds, "must be greater than zero")
		} else if policy.PeriodSeconds > 1800 {
			e.Invalid(at.Child("periodSeconds"), policy.PeriodSeconds, "must be less than or equal to 1800")
		}
	}
}

func validateAutoscalerStatus(e *kind.Errors, a, _ *autoscaler) {
	for i, c := range a.Status.Conditions {
		checkTallies(e, statusPath.Child("conditions").Index(i), optionalTally("observedGeneration", c.ObservedGeneration))
	}
	e.NonNegative(statusPath.Child("currentReplicas"), int64(a.Status.CurrentReplicas))
	e.NonNegative(statusPath.Child("desiredReplicas"), int64(a.Status.DesiredReplicas))
}
