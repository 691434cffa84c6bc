package registry

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// unsetReplicas shows whether a patch gave replicas to an object that had none.
const unsetReplicas = math.MinInt32

func (e *Endpoint) scaleOf(parent kind.Object) (*autoscalingv1.Scale, error) {
	spec, status, err := e.Subresource.Scale.Get(parent)
	scale := &autoscalingv1.Scale{Spec: spec, Status: status, ObjectMeta: metav1.ObjectMeta{
		Name: parent.GetName(), Namespace: parent.GetNamespace(), UID: parent.GetUID(),
		ResourceVersion: parent.GetResourceVersion(), CreationTimestamp: parent.GetCreationTimestamp(),
	}}
	scale.SetGroupVersionKind(e.Body.GVK())
	return scale, err
}

func (e *Endpoint) scaleItem(item codec.Item) (codec.Item, error) {
	parent, err := decoded(item, nil)
	if err != nil {
		return item, err
	}
	if scaling := e.Subresource.Scale; scaling.Unset(parent) {
		return item, apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", "."+scaling.ReplicasPath))
	}
	scale, err := e.scaleOf(parent)
	return codec.Item{Object: scale}, err
}

// admitScale is admit for the proposal of a Scale, and gives its parent. Mutating admission sees only the Scale.
func (e *Endpoint) admitScale(c *Call, p proposal, old kind.Object) (kind.Object, error) {
	oldScale, err := e.scaleOf(old)
	if err != nil {
		return nil, err
	}
	scaling := e.Subresource.Scale
	if scaling.Unset(old) {
		oldScale.Spec.Replicas = unsetReplicas
	}
	owners := managedfields.NewScaleHandler(old.GetManagedFields(), e.Kind.GroupVersion, e.replicasPaths())
	if oldScale.ManagedFields, err = owners.ToSubresource(); err != nil {
		return nil, err
	}
	proposed, err := e.admit(c, p, oldScale)
	if err != nil {
		return nil, err
	}
	scale := proposed.(*autoscalingv1.Scale)
	if scale.Spec.Replicas == unsetReplicas && e.Kind.Custom != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the spec replicas field %q cannot be empty", "."+scaling.ReplicasPath))
	}
	if e.Kind.Custom == nil { // A custom kind's own rules judge the replicas, under their own path.
		if err := e.checkScale(c, scale, old); err != nil {
			return nil, err
		}
	}
	entries, err := owners.ToParent(scale.ManagedFields)
	if err != nil {
		return nil, err
	}
	obj := kind.Copy(old)
	obj.SetManagedFields(entries)
	if scale.ResourceVersion != "" {
		obj.SetResourceVersion(scale.ResourceVersion)
	}
	return obj, scaling.Set(obj, scale.Spec.Replicas)
}

func (e *Endpoint) checkScale(c *Call, scale *autoscalingv1.Scale, parent kind.Object) error {
	if scale.UID != "" && scale.UID != parent.GetUID() {
		return apierrors.NewConflict(schema.GroupResource{Group: e.Kind.Group, Resource: e.Kind.Plural + "/scale"}, c.Name,
			fmt.Errorf("Precondition failed: UID in precondition: %s, UID in object meta: %s", scale.UID, parent.GetUID())) //nolint:staticcheck // Clients match this text.
	}
	errs := append(apivalidation.ValidateObjectMeta(&scale.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, metadataPath),
		apivalidation.ValidateNonnegativeField(int64(scale.Spec.Replicas), field.NewPath("spec", "replicas"))...)
	if len(errs) > 0 {
		return Invalid(e.Body, c.Name, errs)
	}
	return nil
}

// validateScaling shows validating admission the Scales of the parents, since the client's own may claim any status.
func (e *Endpoint) validateScaling(c *Call, parent, oldParent kind.Object) error {
	scale, err := e.scaleOf(parent)
	oldScale, oldErr := e.scaleOf(oldParent)
	if err := cmp.Or(err, oldErr); err != nil {
		return err
	}
	return e.validate(c, admission.Update, scale, oldScale)
}

// replicasPaths says where each version keeps its replicas, so that ownership carries over from all of them.
func (e *Endpoint) replicasPaths() managedfields.ResourcePathMappings {
	paths := managedfields.ResourcePathMappings{}
	for _, k := range e.served.Versions {
		var path fieldpath.Path
		if scale := k.Subresource(e.Subresource.Name); scale != nil {
			for name := range strings.SplitSeq(strings.TrimPrefix(scale.Scale.ReplicasPath, "."), ".") {
				path = append(path, fieldpath.PathElement{FieldName: &name})
			}
		}
		paths[k.APIVersion()] = path
	}
	return paths
}
