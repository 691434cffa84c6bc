package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// defaultStorageClass names the default class in a claim that names none.
func defaultStorageClass(s *server) plugin {
	classes := listers.Metadata(s.API, storagev1.SchemeGroupVersion.WithResource("storageclasses"))
	return plugin{mutate: []step{onCreate(func(_ context.Context, claim *corev1.PersistentVolumeClaim) (err error) {
		if claim.Spec.StorageClassName == nil && !metav1.HasAnnotation(claim.ObjectMeta, corev1.BetaStorageClassAnnotation) {
			claim.Spec.StorageClassName, err = newestDefault(classes, kind.DefaultStorageClassKeys...)
		}
		return err
	})}}
}

// defaultIngressClass names the default class in an Ingress that names none.
func defaultIngressClass(s *server) plugin {
	classes := listers.Metadata(s.API, networkingv1.SchemeGroupVersion.WithResource("ingressclasses"))
	return plugin{mutate: []step{onCreate(func(_ context.Context, ingress *networkingv1.Ingress) (err error) {
		if ingress.Spec.IngressClassName == nil && !metav1.HasAnnotation(ingress.ObjectMeta, "kubernetes.io/ingress.class") {
			ingress.Spec.IngressClassName, err = newestDefault(classes, networkingv1.AnnotationIsDefaultIngressClass)
		}
		return err
	})}}
}

func newestDefault(classes *listers.Lister[*metav1.ObjectMeta], annotations ...string) (*string, error) {
	all, err := classes.List("")
	if name := kind.DefaultClass(all, annotations...); name != "" {
		return &name, nil
	}
	return nil, err
}
