package volumes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// addEphemeralClaims makes the claims of Pods' ephemeral volumes.
func addEphemeralClaims(c *cluster.Cluster) {
	q := c.Control("ephemeral-volume-controller", func(ctx context.Context, key cluster.Key) error {
		pod, found := c.Pods.Get(key.Namespace, key.Name)
		if !found || !cluster.Alive(pod) || c.Pods.Spares(pod) {
			return nil
		}
		for _, v := range cluster.Filter(pod.Spec.Volumes, isEphemeral) {
			name, template := cluster.ClaimName(pod, &v), v.Ephemeral.VolumeClaimTemplate
			if _, found := c.Claims.Get(pod.Namespace, name); found {
				continue
			}
			_, err := c.Claims.Create(ctx, &claim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: pod.Namespace, Name: name, Labels: template.Labels, Annotations: template.Annotations, OwnerReferences: cluster.ControlledBy(pod),
			}})
			if err != nil {
				c.Warn(ctx, pod, "FailedBinding", "ephemeral volume %s: create PVC %s: %v", v.Name, name, err)
				return err
			}
		}
		return nil
	})
	queue := func(pod *corev1.Pod) {
		if slices.ContainsFunc(pod.Spec.Volumes, isEphemeral) {
			q.Add(cluster.KeyOf(pod))
		}
	}
	c.Pods.OnEach(queue)
	// A Pod may be waiting for the claim of an earlier one of its name to go.
	c.Claims.OnChange(func(before, after *claim) {
		if after == nil {
			if ref := metav1.GetControllerOfNoCopy(before); ref != nil && ref.Kind == "Pod" {
				q.Add(cluster.Key{Namespace: before.Namespace, Name: ref.Name})
			}
		}
	})
}

func isEphemeral(v corev1.Volume) bool { return v.Ephemeral != nil }
