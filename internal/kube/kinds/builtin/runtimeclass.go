package builtin

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type runtimeClass = nodev1.RuntimeClass

func runtimeClasses() *kind.Resource {
	return kind.Single(kind.Spec[*runtimeClass]{
		GroupVersion: nodev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "runtimeclasses"},
		Traits:       kind.Traits{CreateOnUpdate: true, RequireResourceVersion: true, AnyFinalizer: true},
		Rules:        kind.Rules[*runtimeClass]{Validate: validateRuntimeClass, Warn: warnRuntimeClass},
		Table: kind.Columns(
			kind.Name[*runtimeClass](),
			kind.Text("Handler", func(c *runtimeClass) string { return c.Handler }),
			kind.Age[*runtimeClass](),
		),
	})
}

func validateRuntimeClass(e *kind.Errors, c, old *runtimeClass) {
	level.Since(36, requireFormat[string], checkFormat[string])(e, field.NewPath("handler"), c.Handler, validation.IsDNS1123Label)
	if old != nil {
		e.Immutable(field.NewPath("handler"), c.Handler, old.Handler)
	}
	if c.Overhead != nil {
		podspec.Overhead(e, field.NewPath("overhead"), c.Overhead.PodFixed)
	}
	if c.Scheduling == nil {
		return
	}
	checkLabels(e, field.NewPath("scheduling", "nodeSelector"), c.Scheduling.NodeSelector)
	at := field.NewPath("scheduling", "tolerations")
	podspec.Tolerations(e, level.Since(35, at, at.Child("tolerations")), c.Scheduling.Tolerations)
	seen := sets.New[corev1.Toleration]()
	for i, toleration := range c.Scheduling.Tolerations {
		toleration.TolerationSeconds = nil
		checkUnique(e, at.Index(i), toleration, seen)
	}
}

func warnRuntimeClass(c, _ *runtimeClass) (warnings []string) {
	if c.Scheduling == nil {
		return nil
	}
	for key := range c.Scheduling.NodeSelector {
		if advice := podspec.DeprecatedNodeLabel(key); advice != "" {
			warnings = append(warnings, fmt.Sprintf("scheduling.nodeSelector: %s", advice))
		}
	}
	return warnings
}
