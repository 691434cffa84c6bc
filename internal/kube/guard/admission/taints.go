package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// taintNodesByCondition keeps Pods off a new Node until the node controller has seen it ready.
func taintNodesByCondition(*server) plugin {
	return plugin{mutate: []step{onCreate(func(_ context.Context, node *corev1.Node) error {
		notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
		if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&notReady) }) {
			node.Spec.Taints = append(node.Spec.Taints, notReady)
		}
		return nil
	})}}
}

// defaultTolerationSeconds lets a Pod stay for a while on a Node that has gone quiet.
func defaultTolerationSeconds(s *server) plugin {
	seconds := map[string]int64{
		corev1.TaintNodeNotReady:    ptr.Deref(s.NotReadySeconds, 300),
		corev1.TaintNodeUnreachable: ptr.Deref(s.UnreachableSeconds, 300),
	}
	return plugin{mutate: onWrite(func(_ context.Context, pod *corev1.Pod) error {
		for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
			if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
				return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
			}) {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
					Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(seconds[key]),
				})
			}
		}
		return nil
	})}
}
