package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/kube/model/listers"
)

var errOtherOverhead = errors.New("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")

// runtimeClass gives a Pod the overhead and the placement of its RuntimeClass.
func runtimeClass(s *server) plugin {
	classes := listers.Objects[*nodev1.RuntimeClass](s.API, nodev1.SchemeGroupVersion.WithResource("runtimeclasses"))
	withClass := func(rule func(*corev1.PodSpec, *nodev1.Overhead, *nodev1.Scheduling) error) []step {
		return []step{onCreate(func(ctx context.Context, pod *corev1.Pod) error {
			if pod.Spec.RuntimeClassName == nil {
				return rule(&pod.Spec, nil, nil)
			}
			class, err := classes.Get(ctx, "", *pod.Spec.RuntimeClassName)
			if apierrors.IsNotFound(err) {
				return fmt.Errorf("pod rejected: RuntimeClass %q not found", *pod.Spec.RuntimeClassName)
			} else if err != nil {
				return err
			}
			return rule(&pod.Spec, class.Overhead.DeepCopy(), class.Scheduling.DeepCopy())
		})}
	}
	return plugin{mutate: withClass(applyRuntimeClass), validate: withClass(checkOverhead)}
}

func applyRuntimeClass(spec *corev1.PodSpec, overhead *nodev1.Overhead, scheduling *nodev1.Scheduling) error {
	if overhead != nil {
		if len(spec.Overhead) > 0 && !equality.Semantic.DeepEqual(spec.Overhead, overhead.PodFixed) {
			return errOtherOverhead
		}
		spec.Overhead = overhead.PodFixed
	}
	if scheduling == nil {
		return nil
	}
	for key, wanted := range scheduling.NodeSelector {
		if value, set := spec.NodeSelector[key]; set && value != wanted {
			return fmt.Errorf("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%s] = %s", key, wanted, key, value)
		}
	}
	spec.NodeSelector = labels.Merge(spec.NodeSelector, scheduling.NodeSelector)
	spec.Tolerations = withoutRedundant(append(spec.Tolerations, scheduling.Tolerations...))
	return nil
}

func checkOverhead(spec *corev1.PodSpec, overhead *nodev1.Overhead, _ *nodev1.Scheduling) error {
	if overhead == nil && spec.Overhead != nil {
		return errors.New("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead")
	}
	if overhead != nil && !equality.Semantic.DeepEqual(spec.Overhead, overhead.PodFixed) {
		return errOtherOverhead
	}
	return nil
}

// withoutRedundant drops each toleration that another one covers.
func withoutRedundant(all []corev1.Toleration) (kept []corev1.Toleration) {
	for _, t := range all {
		if !slices.ContainsFunc(kept, func(k corev1.Toleration) bool { return tolerationCovers(k, t) }) {
			kept = append(slices.DeleteFunc(kept, func(k corev1.Toleration) bool { return tolerationCovers(t, k) }), t)
		}
	}
	return kept
}

// tolerationCovers doesn't take the narrow one's empty operator for Equal, since kube-apiserver doesn't.
func tolerationCovers(wide, narrow corev1.Toleration) bool {
	if equality.Semantic.DeepEqual(wide, narrow) {
		return true
	}
	anyValue := wide.Operator == corev1.TolerationOpExists
	endsSooner := wide.Effect == corev1.TaintEffectNoExecute && wide.TolerationSeconds != nil &&
		(narrow.TolerationSeconds == nil || *narrow.TolerationSeconds > *wide.TolerationSeconds)
	return (wide.Key == narrow.Key || wide.Key == "" && anyValue) &&
		(wide.Effect == narrow.Effect || wide.Effect == "") && !endsSooner &&
		(anyValue || narrow.Operator == corev1.TolerationOpEqual && wide.Value == narrow.Value)
}
