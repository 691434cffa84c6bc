package builtin

import (
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// bindings is the older route to a Pod's binding subresource.
func bindings() *kind.Resource {
	spec := bindingSpec()
	spec.Names = kind.Names{Plural: "bindings", Namespaced: true}
	return kind.Single(spec)
}

func bindingSpec() kind.Spec[*corev1.Binding] {
	return kind.Spec[*corev1.Binding]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Namespaced: true},
		Answer:       bindPod,
	}
}

// checkBindingTarget returns a plain error, for the reference answers 500 here and not 422.
func checkBindingTarget(b *corev1.Binding) error {
	e, at := &kind.Errors{}, field.NewPath("target")
	if b.Target.Kind != "" && b.Target.Kind != "Node" {
		e.Add(field.NotSupported(at.Child("kind"), b.Target.Kind, []string{"Node", "<empty>"}))
	}
	requireText(e, at.Child("name"), b.Target.Name)
	if len(e.List) == 0 && level.AtLeast(37) {
		checkFormat(e, at.Child("name"), b.Target.Name, validation.IsDNS1123Subdomain)
	}
	return e.List.ToAggregate()
}

func podRef(r *kind.Request, name string) kind.Ref {
	return kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("pods"), Namespace: r.Namespace, Name: name, DryRun: r.DryRun}
}

// podActionDone is the answer to a binding or an eviction.
func podActionDone() *metav1.Status {
	return &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}
}

// bindPod assigns a Pod to a node, which no update may do.
func bindPod(r *kind.Request, b *corev1.Binding) (runtime.Object, error) {
	if r.Subresource != "" && r.Name != b.Name {
		return nil, apierrors.NewBadRequest("name in URL does not match name in Binding object")
	}
	if err := checkBindingTarget(b); err != nil {
		return nil, err
	}
	_, err := r.API.Rewrite(r, podRef(r, b.Name), func(obj kind.Object) error {
		p := obj.(*corev1.Pod)
		if err := checkPodPreconditions(p, &metav1.Preconditions{UID: nonZero(b.UID), ResourceVersion: nonZero(b.ResourceVersion)}); err != nil {
			return err
		}
		if err := whyUnbindable(p); err != nil {
			return apierrors.NewConflict(corev1.Resource("pods/binding"), p.Name, err)
		}
		p.Spec.NodeName = b.Target.Name
		for key, value := range b.Annotations {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value)
		}
		if level.Enabled("PodTopologyLabelsAdmission") {
			for key, value := range b.Labels {
				metav1.SetMetaDataLabel(&p.ObjectMeta, key, value)
			}
		}
		if level.Enabled("ClearingNominatedNodeNameAfterBinding") {
			p.Status.NominatedNodeName = ""
		}
		setPodCondition(p, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return podActionDone(), nil
}

func nonZero[S ~string](s S) *S {
	if s == "" {
		return nil
	}
	return &s
}

func whyUnbindable(p *corev1.Pod) error {
	switch {
	case p.DeletionTimestamp != nil:
		return fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", p.Name)
	case p.Spec.NodeName != "":
		return fmt.Errorf("pod %s is already assigned to node %q", p.Name, p.Spec.NodeName)
	case len(p.Spec.SchedulingGates) > 0:
		return fmt.Errorf("pod %s has non-empty .spec.schedulingGates", p.Name)
	}
	return nil
}

// checkPodPreconditions makes sure that an action hits the Pod that its sender saw.
func checkPodPreconditions(p *corev1.Pod, want *metav1.Preconditions) error {
	var mismatch string
	switch {
	case want == nil:
		return nil
	case want.UID != nil && *want.UID != p.UID:
		mismatch = fmt.Sprintf("UID in precondition: %s, UID in object meta: %s", *want.UID, p.UID)
	case want.ResourceVersion != nil && *want.ResourceVersion != p.ResourceVersion:
		mismatch = fmt.Sprintf("ResourceVersion in precondition: %s, ResourceVersion in object meta: %s", *want.ResourceVersion, p.ResourceVersion)
	default:
		return nil
	}
	return apierrors.NewConflict(corev1.Resource("pods"), p.Name, errors.New("Precondition failed: "+mismatch))
}
