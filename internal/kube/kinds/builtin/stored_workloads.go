package builtin

import (
	"math"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	appsv1beta1 "k8s.io/api/apps/v1beta1"
	corev1 "k8s.io/api/core/v1"
	extensions "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// The first versions of the workloads had other defaults than v1. An object that lacks a field keeps the old one,
// since v1's could start a rollout or drop old revisions. Fields that v1 lacks become the annotations that controllers read.

// inheritLabels gives a workload its template's labels, as its selector and as its own, where it has none.
func inheritLabels(obj kind.Object, selector **metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	if template.Labels == nil {
		return
	}
	kind.Fill(selector, metav1.LabelSelector{MatchLabels: template.Labels})
	if len(obj.GetLabels()) == 0 {
		obj.SetLabels(template.Labels)
	}
}

func upgradeDeployment(old *appsv1beta1.Deployment, d *appsv1.Deployment) error {
	inheritLabels(d, &d.Spec.Selector, &d.Spec.Template)
	kind.Fill(&d.Spec.RevisionHistoryLimit, 2)
	if to := old.Spec.RollbackTo; to != nil {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedRollbackTo, strconv.FormatInt(to.Revision, 10))
	}
	return nil
}

// upgradeExtensionsDeployment takes the Go type of apps/v1beta1, which has the same fields.
func upgradeExtensionsDeployment(old *appsv1beta1.Deployment, d *appsv1.Deployment) error {
	kind.Fill(&d.Spec.RevisionHistoryLimit, math.MaxInt32)
	kind.Fill(&d.Spec.ProgressDeadlineSeconds, math.MaxInt32)
	if strategy := &d.Spec.Strategy; strategy.Type != appsv1.RecreateDeploymentStrategyType {
		kind.Fill(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		kind.Fill(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		kind.Fill(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(1))
	}
	return upgradeDeployment(old, d)
}

func upgradeDaemonSet(old *extensions.DaemonSet, d *appsv1.DaemonSet) error {
	inheritLabels(d, &d.Spec.Selector, &d.Spec.Template)
	kind.FillZero(&d.Spec.UpdateStrategy.Type, appsv1.OnDeleteDaemonSetStrategyType)
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.FormatInt(old.Spec.TemplateGeneration, 10))
	return nil
}

func upgradeReplicaSet(_ *extensions.ReplicaSet, r *appsv1.ReplicaSet) error {
	inheritLabels(r, &r.Spec.Selector, &r.Spec.Template)
	return nil
}

func upgradeStatefulSet(_ *appsv1beta1.StatefulSet, s *appsv1.StatefulSet) error {
	inheritLabels(s, &s.Spec.Selector, &s.Spec.Template)
	kind.FillZero(&s.Spec.UpdateStrategy.Type, appsv1.OnDeleteStatefulSetStrategyType)
	return nil
}
