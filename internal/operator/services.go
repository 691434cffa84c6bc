package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/keelson/keelson/internal/operator/plan"
)

// ensureServices keeps the Services and the disruption budget. Fields that it does not set are the user's.
func (r *round) ensureServices(ctx context.Context, summary plan.Summary) error {
	c := r.cluster
	port := func(name string, number int32) corev1.ServicePort {
		return corev1.ServicePort{Name: name, Port: number, TargetPort: intstr.FromInt32(number), Protocol: corev1.ProtocolTCP}
	}
	named := func(name string) metav1.ObjectMeta {
		meta := ownedMeta(c, name, partSupport)
		maps.Copy(meta.Labels, publicLabels(c))
		return meta
	}
	peers := &corev1.Service{ObjectMeta: named(c.Name), Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{port("client", clientPort), port("peer", peerPort)},
	}}
	clients := &corev1.Service{ObjectMeta: named(clientService(c)), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{port("client", clientPort)}}}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: named(c.Name)}
	return errors.Join(
		r.ensure(ctx, "Service", peers, func() {
			// Members have to find each other before they can be ready.
			peers.Spec.Selector, peers.Spec.PublishNotReadyAddresses = map[string]string{clusterLabel: c.Name, partLabel: partMember}, true
		}),
		r.ensure(ctx, "Service", clients, func() { clients.Spec.Selector = servingSelector(c) }),
		r.ensure(ctx, "PodDisruptionBudget", budget, func() {
			budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: publicLabels(c)}
			budget.Spec.MinAvailable = new(intstr.FromInt(max(summary.Voters/2+1, summary.Voters-1)))
		}),
	)
}

func (r *round) ensure(ctx context.Context, kind string, object client.Object, fill func()) error {
	taken := fmt.Errorf("the %s %s is not this cluster's: delete it, or choose another name", kind, object.GetName())
	_, err := controllerutil.CreateOrUpdate(ctx, r.client, object, func() error {
		if !metav1.IsControlledBy(object, r.cluster) {
			return taken
		}
		fill()
		return nil
	})
	if apierrors.IsAlreadyExists(err) { // The cache is behind, or the object lacks the operator's label.
		object.SetOwnerReferences(nil)
		if err = r.live.Get(ctx, client.ObjectKeyFromObject(object), object); err == nil && !metav1.IsControlledBy(object, r.cluster) {
			return taken
		}
	}
	return err
}
