package builtin

import (
	"context"
	"encoding/json"
	"reflect"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/quantity"
)

// autoscaling/v1 has fields only for the use of CPU. All else travels in annotations, so that a v1 client loses nothing.
type autoscalerV1 = autoscalingv1.HorizontalPodAutoscaler

const (
	metricsAnnotation        = "autoscaling.alpha.kubernetes.io/metrics"
	currentMetricsAnnotation = "autoscaling.alpha.kubernetes.io/current-metrics"
	conditionsAnnotation     = "autoscaling.alpha.kubernetes.io/conditions"
	behaviorAnnotation       = "autoscaling.alpha.kubernetes.io/behavior"
)

func dropV1Annotations(annotations map[string]string) {
	for _, key := range []string{
		metricsAnnotation, currentMetricsAnnotation, conditionsAnnotation, behaviorAnnotation,
		"autoscaling.alpha.kubernetes.io/scale-up-tolerance", "autoscaling.alpha.kubernetes.io/scale-down-tolerance",
	} {
		delete(annotations, key)
	}
}

// defaultAutoscalerV1 goes through v2 and back, which settles the annotations before anyone comes to own them.
func defaultAutoscalerV1(a *autoscalerV1) {
	kind.Fill(&a.Spec.MinReplicas, 1)
	setAutoscalerV1(a, autoscalerFromV1(a))
}

func setAutoscalerV1(a *autoscalerV1, v2 *autoscaler) {
	v1 := autoscalerToV1(v2)
	a.ObjectMeta, a.Spec, a.Status = v1.ObjectMeta, v1.Spec, v1.Status
}

// autoscalerV1Rules applies v2's rules to v1 objects.
func autoscalerV1Rules(rules kind.Rules[*autoscaler]) kind.Rules[*autoscalerV1] {
	return kind.Rules[*autoscalerV1]{
		Prepare: func(r *kind.Request, a, old *autoscalerV1) {
			v2 := autoscalerFromV1(a)
			rules.Prepare(r, v2, autoscalerFromV1(old))
			setAutoscalerV1(a, v2)
		},
		Validate: func(e *kind.Errors, a, old *autoscalerV1) {
			v2 := autoscalerFromV1(a)
			for _, metric := range v2.Spec.Metrics {
				if metric.Object != nil && !level.AtLeast(36) { // Until then v1's value is required, even beside an average.
					kind.Fill(&metric.Object.Target.Value, resource.Quantity{})
				}
			}
			rules.Validate(e, v2, autoscalerFromV1(old))
		},
		Ignores: rules.Ignores,
	}
}

func convertAutoscaler(_ context.Context, obj kind.Object, _ *kind.Kind) (kind.Object, error) {
	if v1, ok := obj.(*autoscalerV1); ok {
		return autoscalerFromV1(v1), nil
	}
	return autoscalerToV1(obj.(*autoscaler)), nil
}

// annotated decodes an annotation. One that is missing or malformed counts as empty.
func annotated[V any](meta *metav1.ObjectMeta, key string) V {
	var value, zero V
	if text := []byte(meta.Annotations[key]); quantity.CheckJSON(text, reflect.TypeFor[V]()) != nil || json.Unmarshal(text, &value) != nil {
		return zero
	}
	return value
}

func annotate[V any](meta *metav1.ObjectMeta, key string, value V, present bool) {
	if present {
		text, _ := json.Marshal(value) // API types always encode.
		metav1.SetMetaDataAnnotation(meta, key, string(text))
	}
}

func autoscalerFromV1(v1 *autoscalerV1) *autoscaler {
	if v1 == nil {
		return nil
	}
	v1 = v1.DeepCopy()
	a := &autoscaler{
		ObjectMeta: v1.ObjectMeta,
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(v1.Spec.ScaleTargetRef),
			MinReplicas:    v1.Spec.MinReplicas,
			MaxReplicas:    v1.Spec.MaxReplicas,
			Metrics:        mapped(annotated[[]autoscalingv1.MetricSpec](&v1.ObjectMeta, metricsAnnotation), metricFromV1),
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: v1.Status.ObservedGeneration,
			LastScaleTime:      v1.Status.LastScaleTime,
			CurrentReplicas:    v1.Status.CurrentReplicas,
			DesiredReplicas:    v1.Status.DesiredReplicas,
			Conditions:         annotated[[]autoscalingv2.HorizontalPodAutoscalerCondition](&v1.ObjectMeta, conditionsAnnotation),
		},
	}
	if percent := v1.Spec.TargetCPUUtilizationPercentage; percent != nil || len(a.Spec.Metrics) == 0 {
		a.Spec.Metrics = append(a.Spec.Metrics, cpuMetric(ptr.Deref(percent, 80)))
	}
	if behavior := annotated[autoscalingv2.HorizontalPodAutoscalerBehavior](&v1.ObjectMeta, behaviorAnnotation); behavior.ScaleUp != nil || behavior.ScaleDown != nil {
		a.Spec.Behavior = &behavior
	}
	if current := annotated[[]autoscalingv1.MetricStatus](&v1.ObjectMeta, currentMetricsAnnotation); current != nil {
		a.Status.CurrentMetrics = mapped(current, metricStatusFromV1)
	} else if percent := v1.Status.CurrentCPUUtilizationPercentage; percent != nil {
		a.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{
			Type:     autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricStatus{Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageUtilization: percent}},
		}}
	}
	dropV1Annotations(a.Annotations)
	return a
}

func autoscalerToV1(a *autoscaler) *autoscalerV1 {
	a = a.DeepCopy()
	v1 := &autoscalerV1{
		ObjectMeta: a.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(a.Spec.ScaleTargetRef),
			MinReplicas:    a.Spec.MinReplicas,
			MaxReplicas:    a.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: a.Status.ObservedGeneration,
			LastScaleTime:      a.Status.LastScaleTime,
			CurrentReplicas:    a.Status.CurrentReplicas,
			DesiredReplicas:    a.Status.DesiredReplicas,
		},
	}
	var others []autoscalingv1.MetricSpec
	for _, m := range a.Spec.Metrics {
		if m.Resource != nil && m.Resource.Name == corev1.ResourceCPU && m.Resource.Target.AverageUtilization != nil {
			kind.Fill(&v1.Spec.TargetCPUUtilizationPercentage, *m.Resource.Target.AverageUtilization)
		} else {
			others = append(others, metricToV1(m))
		}
	}
	for _, m := range a.Status.CurrentMetrics {
		if m.Resource != nil && m.Resource.Name == corev1.ResourceCPU && m.Resource.Current.AverageUtilization != nil {
			v1.Status.CurrentCPUUtilizationPercentage = m.Resource.Current.AverageUtilization
		}
	}
	annotate(&v1.ObjectMeta, metricsAnnotation, others, len(others) > 0)
	annotate(&v1.ObjectMeta, currentMetricsAnnotation, mapped(a.Status.CurrentMetrics, metricStatusToV1), len(a.Status.CurrentMetrics) > 0)
	annotate(&v1.ObjectMeta, conditionsAnnotation, a.Status.Conditions, len(a.Status.Conditions) > 0)
	if b := a.Spec.Behavior; b != nil {
		annotate(&v1.ObjectMeta, behaviorAnnotation, struct{ ScaleUp, ScaleDown *annotatedRules }{rulesToV1(b.ScaleUp), rulesToV1(b.ScaleDown)}, true)
	}
	return v1
}

// The behavior annotation is written with Go's field names.
type (
	annotatedRules struct {
		StabilizationWindowSeconds *int32
		SelectPolicy               *autoscalingv2.ScalingPolicySelect
		Policies                   []annotatedPolicy
		Tolerance                  *resource.Quantity
	}
	annotatedPolicy struct {
		Type          autoscalingv2.HPAScalingPolicyType
		Value         int32
		PeriodSeconds int32
	}
)

func rulesToV1(r *autoscalingv2.HPAScalingRules) *annotatedRules {
	if r == nil {
		return nil
	}
	policies := mapped(r.Policies, func(p autoscalingv2.HPAScalingPolicy) annotatedPolicy { return annotatedPolicy(p) })
	return &annotatedRules{r.StabilizationWindowSeconds, r.SelectPolicy, policies, r.Tolerance}
}
