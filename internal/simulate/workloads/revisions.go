package workloads

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

type revision = appsv1.ControllerRevision

// A history is the ControllerRevisions of a StatefulSet or a DaemonSet, the lowest first.
type history []*revision

func historyOf[O cluster.Object](ctx context.Context, c *controller, owners *cluster.Store[O], owner O, selector *metav1.LabelSelector) (history, error) {
	h, err := cluster.Claim(ctx, owners, owner, c.Revisions, cluster.Selects[*revision](cluster.Selector(selector)))
	slices.SortFunc(h, func(a, b *revision) int { return cmp.Or(cmp.Compare(a.Revision, b.Revision), oldestFirst(a, b)) })
	return h, err
}

// revisionData is the patch by which `kubectl rollout undo` brings a template back. Its keys are sorted, since its bytes are hashed.
func revisionData(template *corev1.PodTemplateSpec) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(template)
	if err != nil {
		return nil, err
	}
	fields["$patch"] = "replace"
	return json.Marshal(map[string]map[string]any{"spec": {"template": fields}})
}

func templateIn(r *revision) (*corev1.PodTemplateSpec, error) {
	var patch struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	return &patch.Spec.Template, json.Unmarshal(r.Data.Raw, &patch)
}

// record returns the revision that has a template, which it makes the highest. If there is none it
// creates one, under the hash that hashOf gives for so many collisions, and counts a collision if that name is taken.
func (c *controller) record(ctx context.Context, owner kind.Object, h history, template *corev1.PodTemplateSpec,
	hashLabel string, collisions **int32, hashOf func(data []byte) string,
) (*revision, error) {
	data, err := revisionData(template)
	if err != nil {
		return nil, err
	}
	next := int64(1)
	if len(h) > 0 {
		next = h[len(h)-1].Revision + 1
	}
	for i, r := range slices.Backward(h) {
		if !bytes.Equal(r.Data.Raw, data) {
			continue
		}
		if i == len(h)-1 {
			return r, nil
		}
		return c.Revisions.Update(ctx, r, func(r *revision) { r.Revision = next })
	}
	const maxPrefix = 223
	for {
		hash := hashOf(data)
		name := owner.GetName()[:min(len(owner.GetName()), maxPrefix)] + "-" + hash
		taken, found := c.Revisions.Get(owner.GetNamespace(), name)
		if !found {
			return c.Revisions.Create(ctx, &revision{Revision: next, Data: runtime.RawExtension{Raw: data}, ObjectMeta: metav1.ObjectMeta{
				Namespace: owner.GetNamespace(), Name: name, OwnerReferences: cluster.ControlledBy(owner),
				Labels: cluster.Merged(template.Labels, map[string]string{hashLabel: hash}), Annotations: owner.GetAnnotations(),
			}})
		}
		if bytes.Equal(taken.Data.Raw, data) { // An earlier owner of this name left it. When it has been collected, we make our own.
			return taken, nil
		}
		*collisions = new(*cmp.Or(*collisions, new(int32)) + 1)
	}
}

// prune deletes the lowest revisions that are not in use, beyond limit.
func (c *controller) prune(ctx context.Context, h history, limit int32, inUse func(*revision) bool) error {
	unused := cluster.Filter(h, func(r *revision) bool { return !inUse(r) })
	if limit < 0 {
		return nil
	}
	return cluster.ForEach(unused[:max(0, len(unused)-int(limit))], func(r *revision) error { return c.Revisions.Delete(ctx, r) })
}

// wakeOnLeftovers queues the owner that a dependent names when that goes, even if it was an earlier owner's and so in the way.
func wakeOnLeftovers[D cluster.Object](dependents *cluster.Store[D], ownerKind string, q cluster.Queue) {
	dependents.OnChange(func(before, after D) {
		var none D
		if after == none {
			if ref := metav1.GetControllerOfNoCopy(before); ref != nil && ref.Kind == ownerKind {
				q.Add(cluster.Key{Namespace: before.GetNamespace(), Name: ref.Name})
			}
		}
	})
}
