package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

// A namespace's annotations take the place of the cluster's lists.
const (
	defaultTolerationsAnnotation = "scheduler.alpha.kubernetes.io/defaultTolerations"
	allowedTolerationsAnnotation = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
)

// tolerationRules are the tolerations that new Pods get, and those that Pods may have. An empty list allows all.
type tolerationRules struct {
	metav1.TypeMeta
	Default []corev1.Toleration `json:"default"`
	Allowed []corev1.Toleration `json:"whitelist"`
}

func parseTolerationRules(document []byte, warn configfile.Warn) (tolerationRules, error) {
	rules, err := decodeLeniently[tolerationRules](document, warn)
	if err != nil {
		return rules, err
	}
	if err := checkConfigurationKind(rules.TypeMeta, "podtolerationrestriction"); err != nil {
		return rules, err
	}
	var e kind.Errors
	podspec.Tolerations(&e, field.NewPath("default"), rules.Default)
	podspec.Tolerations(&e, field.NewPath("whitelist"), rules.Allowed)
	return rules, e.List.ToAggregate()
}

// podTolerationRestriction keeps a namespace's Pods off the tainted nodes that aren't meant for it.
func podTolerationRestriction(s *server) plugin {
	onPod := func(complete bool) []step {
		return []step{func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
			pod, isPod := a.GetObject().(*corev1.Pod)
			if !isPod || a.GetSubresource() != "" {
				return nil
			}
			namespace, err := s.namespaces.Get(ctx, "", a.GetNamespace())
			if err == nil && complete {
				err = s.tolerations.complete(pod, namespace, a.GetOperation() == admission.Create)
			}
			if err != nil {
				return err
			}
			return s.tolerations.check(pod, namespace)
		}}
	}
	return plugin{mutate: onPod(true), validate: onPod(false)}
}

func (r tolerationRules) complete(pod *corev1.Pod, namespace *corev1.Namespace, isNew bool) (err error) {
	var added []corev1.Toleration
	if isNew {
		if added, _, err = tolerationsOf(namespace, defaultTolerationsAnnotation, r.Default); err != nil {
			return err
		}
	}
	if cmp.Or(pod.Status.QOSClass, podspec.QOSClass(&pod.Spec)) != corev1.PodQOSBestEffort {
		added = append(added, corev1.Toleration{Key: corev1.TaintNodeMemoryPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	if len(added) > 0 {
		pod.Spec.Tolerations = withoutRedundant(slices.Concat(pod.Spec.Tolerations, added))
	}
	return nil
}

func (r tolerationRules) check(pod *corev1.Pod, namespace *corev1.Namespace) error {
	if len(pod.Spec.Tolerations) == 0 {
		return nil
	}
	allowed, scope, err := tolerationsOf(namespace, allowedTolerationsAnnotation, r.Allowed)
	if err != nil || len(allowed) == 0 {
		return err
	}
	for _, t := range pod.Spec.Tolerations {
		if !slices.ContainsFunc(allowed, func(wide corev1.Toleration) bool { return tolerationCovers(wide, t) }) {
			return &apierrors.StatusError{ErrStatus: metav1.Status{ // The code is kube-apiserver's.
				Status: metav1.StatusFailure, Code: http.StatusInternalServerError,
				Message: "pod tolerations (possibly merged with namespace default tolerations) conflict with its " + scope + " whitelist",
			}}
		}
	}
	return nil
}

// tolerationsOf returns a copy of the list that applies in a namespace, and whose it is.
func tolerationsOf(namespace *corev1.Namespace, annotation string, ofCluster []corev1.Toleration) (list []corev1.Toleration, scope string, err error) {
	text, annotated := namespace.Annotations[annotation]
	if !annotated {
		for _, t := range ofCluster {
			list = append(list, *t.DeepCopy())
		}
		return list, "cluster", nil
	}
	if err := json.Unmarshal([]byte(cmp.Or(text, "[]")), &list); err != nil {
		return nil, "", fmt.Errorf("the annotation %s of the namespace %s: %w", annotation, namespace.Name, err)
	}
	return list, "namespace", nil
}
