package builtin

import (
	"fmt"
	"strconv"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

func horizontalPodAutoscalers() *kind.Resource {
	names := kind.Names{Plural: "horizontalpodautoscalers", Short: []string{"hpa"}, Categories: []string{"all"}, Namespaced: true}
	about := doc[autoscalingv2.HorizontalPodAutoscalerSpec]
	aboutMetrics, _, _ := strings.Cut(about("metrics"), " If not set,") // Before 1.36 the column is described as in v2beta1, which had no default.
	table := kind.Columns(
		kind.Name[*autoscaler](),
		kind.Text("Reference", func(a *autoscaler) string { return a.Spec.ScaleTargetRef.Kind + "/" + a.Spec.ScaleTargetRef.Name }).About(about("scaleTargetRef")),
		kind.Text("Targets", autoscalerTargets).About(level.Since(36, about("metrics"), aboutMetrics)),
		kind.Text("MinPods", func(a *autoscaler) string { return strconv.Itoa(int(*a.Spec.MinReplicas)) }).About(about("minReplicas")),
		countColumn("MaxPods", func(a *autoscaler) int32 { return a.Spec.MaxReplicas }).About(about("maxReplicas")),
		countColumn("Replicas", func(a *autoscaler) int32 { return a.Status.CurrentReplicas }).About(doc[autoscalingv2.HorizontalPodAutoscalerStatus]("currentReplicas")),
		kind.Age[*autoscaler](),
	)
	rules := kind.Rules[*autoscaler]{Prepare: prepareAutoscaler, Validate: validateAutoscaler, Ignores: []string{"status"}}
	statusRules := kind.Rules[*autoscaler]{Prepare: keepSpec[*autoscaler], Validate: validateAutoscalerStatus, Ignores: []string{"spec"}}
	v2 := kind.Define(kind.Spec[*autoscaler]{
		GroupVersion: autoscalingv2.SchemeGroupVersion,
		Names:        names,
		Default:      defaultAutoscaler,
		Rules:        rules,
		Table:        table,
		Subresources: []kind.Subresource{kind.View("status", statusRules)},
	})
	v1 := kind.Define(kind.Spec[*autoscalerV1]{
		GroupVersion: autoscalingv1.SchemeGroupVersion,
		Names:        names,
		Default:      defaultAutoscalerV1,
		Rules:        autoscalerV1Rules(rules),
		Table:        tableThrough(table, autoscalerFromV1),
		Subresources: []kind.Subresource{kind.View("status", autoscalerV1Rules(statusRules))},
	})
	return &kind.Resource{Versions: []*kind.Kind{v2, v1}, Convert: convertAutoscaler, Prefix: names.Plural}
}

func cpuMetric(percent int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name:   corev1.ResourceCPU,
		Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
	}}
}

func defaultAutoscaler(a *autoscaler) {
	dropV1Annotations(a.Annotations)
	kind.Fill(&a.Spec.MinReplicas, 1)
	if len(a.Spec.Metrics) == 0 {
		a.Spec.Metrics = []autoscalingv2.MetricSpec{cpuMetric(80)}
	}
	behavior := a.Spec.Behavior
	if behavior == nil {
		return
	}
	double := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	defaultScalingRules(&behavior.ScaleUp, autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}, double)
	defaultScalingRules(&behavior.ScaleDown, double)
	kind.Fill(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
}

func defaultScalingRules(rules **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	kind.Fill(rules, autoscalingv2.HPAScalingRules{})
	kind.Fill(&(*rules).SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if (*rules).Policies == nil {
		(*rules).Policies = policies
	}
}

func prepareAutoscaler(r *kind.Request, a, old *autoscaler) {
	keepStatus(r, a, old)
	gated.Drop(visitTolerances, a, old)
	// The generation is kept here, since both versions count changes of the spec as v2 has it.
	switch {
	case !level.Enabled("HPAGeneration"):
	case old == nil:
		a.Generation = 1
	case specChanged(a, old):
		a.Generation = old.Generation + 1
	}
}

func visitTolerances(a *autoscaler, found gated.Found) {
	if b := a.Spec.Behavior; b != nil {
		for _, rules := range []*autoscalingv2.HPAScalingRules{b.ScaleUp, b.ScaleDown} {
			if rules != nil {
				gated.Pointer(found, "HPAConfigurableTolerance", &rules.Tolerance)
			}
		}
	}
}

func autoscalerTargets(a *autoscaler) string {
	const shown = 2
	var targets []string
	for i, metric := range a.Spec.Metrics[:min(len(a.Spec.Metrics), shown)] {
		var status autoscalingv2.MetricStatus
		if i < len(a.Status.CurrentMetrics) {
			status = a.Status.CurrentMetrics[i]
		}
		targets = append(targets, metricText(metric, status))
	}
	text := orNone(strings.Join(targets, ", "))
	if more := len(a.Spec.Metrics) - shown; more > 0 {
		return fmt.Sprintf("%s + %d more...", text, more)
	}
	return text
}

// metricText shows a metric as "current/target".
func metricText(spec autoscalingv2.MetricSpec, status autoscalingv2.MetricStatus) string {
	switch {
	case spec.External != nil:
		return valueText(spec.External.Target, ptr.Deref(status.External, autoscalingv2.ExternalMetricStatus{}).Current)
	case spec.Object != nil:
		return valueText(spec.Object.Target, ptr.Deref(status.Object, autoscalingv2.ObjectMetricStatus{}).Current)
	case spec.Pods != nil:
		return quantityText(ptr.Deref(status.Pods, autoscalingv2.PodsMetricStatus{}).Current.AverageValue) + "/" + spec.Pods.Target.AverageValue.String()
	case spec.Resource != nil:
		return usageText(spec.Resource.Name, spec.Resource.Target, ptr.Deref(status.Resource, autoscalingv2.ResourceMetricStatus{}).Current, status.Resource != nil)
	case spec.ContainerResource != nil:
		current := ptr.Deref(status.ContainerResource, autoscalingv2.ContainerResourceMetricStatus{}).Current
		return usageText(spec.ContainerResource.Name, spec.ContainerResource.Target, current, status.ContainerResource != nil)
	}
	return "<unknown type>"
}

func valueText(target autoscalingv2.MetricTarget, current autoscalingv2.MetricValueStatus) string {
	if target.AverageValue != nil {
		return fmt.Sprintf("%s/%s (avg)", quantityText(current.AverageValue), target.AverageValue)
	}
	return fmt.Sprintf("%s/%s", quantityText(current.Value), target.Value)
}

func usageText(name corev1.ResourceName, target autoscalingv2.MetricTarget, current autoscalingv2.MetricValueStatus, reported bool) string {
	if target.AverageValue != nil && reported { // A report without the value shows as <nil>.
		return fmt.Sprintf("%s: %s/%s", name, current.AverageValue, target.AverageValue)
	}
	if target.AverageValue != nil {
		return fmt.Sprintf("%s: %s/%s", name, quantityText(current.AverageValue), target.AverageValue)
	}
	percent := func(value *int32, missing string) string {
		if value == nil {
			return missing
		}
		return fmt.Sprintf("%d%%", *value)
	}
	return fmt.Sprintf("%s: %s/%s", name, percent(current.AverageUtilization, "<unknown>"), percent(target.AverageUtilization, "<auto>"))
}

func quantityText(q *resource.Quantity) string {
	if q == nil {
		return "<unknown>"
	}
	return q.String()
}
