package admission

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/model/listers"
)

type priorityClasses struct {
	*listers.Lister[*schedulingv1.PriorityClass]
	globalDefault *derived[uint64, *schedulingv1.PriorityClass]
}

// priority gives each Pod the priority of its class, and allows one default class.
func priority(s *server) plugin {
	classes := priorityClasses{
		listers.Objects[*schedulingv1.PriorityClass](s.API, schedulingv1.SchemeGroupVersion.WithResource("priorityclasses")),
		&derived[uint64, *schedulingv1.PriorityClass]{},
	}
	return plugin{mutate: []step{onCreate(classes.assign), onUpdate("", keepPriority)}, validate: onWrite(classes.checkSoleDefault)}
}

// fallback returns the default class, or nil. If a race has left several, the lowest counts.
func (classes priorityClasses) fallback() (*schedulingv1.PriorityClass, error) {
	version, err := classes.Version()
	if err != nil {
		return nil, err
	}
	return classes.globalDefault.at(version, func() (lowest *schedulingv1.PriorityClass, err error) {
		all, err := classes.List("")
		for _, class := range all {
			if class.GlobalDefault && (lowest == nil || class.Value < lowest.Value) {
				lowest = class
			}
		}
		return lowest, err
	})
}

func (classes priorityClasses) assign(ctx context.Context, pod *corev1.Pod) error {
	spec := &pod.Spec
	class, err := classes.fallback()
	if spec.PriorityClassName != "" {
		class, err = classes.Get(ctx, "", spec.PriorityClassName)
	}
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("no PriorityClass with name %v was found", spec.PriorityClassName)
	} else if err != nil {
		return err
	}
	value, preemption := int32(0), corev1.PreemptLowerPriority
	if class != nil {
		spec.PriorityClassName, value, preemption = class.Name, class.Value, *cmp.Or(class.PreemptionPolicy, &preemption)
	}
	const mismatch = "the %s (%v) must not be provided in pod spec; priority admission controller computed %v from the given PriorityClass name"
	if spec.Priority != nil && *spec.Priority != value {
		return fmt.Errorf(mismatch, "integer value of priority", *spec.Priority, value)
	}
	if spec.PreemptionPolicy != nil && *spec.PreemptionPolicy != preemption {
		return fmt.Errorf(mismatch, "string value of PreemptionPolicy", *spec.PreemptionPolicy, preemption)
	}
	spec.Priority, spec.PreemptionPolicy = &value, &preemption
	return nil
}

// keepPriority lets a Pod be replaced by the manifest that it was created from.
func keepPriority(_ context.Context, _ admission.Attributes, pod, old *corev1.Pod) error {
	if pod.Spec.Priority == nil && old.Spec.Priority != nil {
		pod.Spec.Priority = new(*old.Spec.Priority)
	}
	if pod.Spec.PreemptionPolicy == nil && old.Spec.PreemptionPolicy != nil {
		pod.Spec.PreemptionPolicy = new(*old.Spec.PreemptionPolicy)
	}
	return nil
}

func (classes priorityClasses) checkSoleDefault(_ context.Context, class *schedulingv1.PriorityClass) error {
	if !class.GlobalDefault {
		return nil
	}
	other, err := classes.fallback()
	if err != nil || other == nil || other.Name == class.Name {
		return err
	}
	return fmt.Errorf("PriorityClass %v is already marked as default. Only one default can exist", other.Name)
}
