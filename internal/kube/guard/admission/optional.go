package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podrefs"
)

// The small plugins that run only on request.

// alwaysPullImages keeps a Pod from using a private image that another has left on the node.
func alwaysPullImages(*server) plugin {
	return plugin{
		mutate: []step{func(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
			if pod := podWithNewImages(a); pod != nil {
				for c := range podrefs.Containers(&pod.Spec) {
					c.ImagePullPolicy = corev1.PullAlways
				}
			}
			return nil
		}},
		validate: []step{func(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
			pod := podWithNewImages(a)
			if pod == nil {
				return nil
			}
			var errs []error
			for c, sort := range podrefs.Containers(&pod.Spec) {
				if c.ImagePullPolicy != corev1.PullAlways {
					errs = append(errs, fmt.Errorf("%s %s: %w", sort, c.Name,
						field.NotSupported(field.NewPath("imagePullPolicy"), c.ImagePullPolicy, []corev1.PullPolicy{corev1.PullAlways})))
				}
			}
			return refusal(a, utilerrors.NewAggregate(errs))
		}},
	}
}

func podWithNewImages(a admission.Attributes) *corev1.Pod {
	pod, ok := a.GetObject().(*corev1.Pod)
	if !ok || a.GetSubresource() != "" {
		return nil
	}
	if old, ok := a.GetOldObject().(*corev1.Pod); ok && imagesOf(old).IsSuperset(imagesOf(pod)) {
		return nil
	}
	return pod
}

func imagesOf(pod *corev1.Pod) sets.Set[string] {
	images := sets.New[string]()
	for c := range podrefs.Containers(&pod.Spec) {
		images.Insert(c.Image)
	}
	return images
}

// denyServiceExternalIPs refuses new external IPs, with which a Service can take any address's traffic.
func denyServiceExternalIPs(*server) plugin {
	check := func(service *corev1.Service, had []string) error {
		if !sets.New(had...).HasAll(service.Spec.ExternalIPs...) {
			return errors.New("Use of external IPs is denied by admission control") //nolint:staticcheck // Clients match this text.
		}
		return nil
	}
	return plugin{validate: []step{
		onCreate(func(_ context.Context, service *corev1.Service) error { return check(service, nil) }),
		onUpdate("", func(_ context.Context, _ admission.Attributes, service, old *corev1.Service) error {
			return check(service, old.Spec.ExternalIPs)
		}),
	}}
}

// extendedResourceToleration lets a Pod onto the nodes that are tainted with the devices that it asks for.
func extendedResourceToleration(*server) plugin {
	return plugin{mutate: onWrite(func(_ context.Context, pod *corev1.Pod) error {
		wanted := sets.New[string]()
		for c := range podrefs.Containers(&pod.Spec) {
			for name := range c.Resources.Requests {
				if text := string(name); strings.Contains(text, "/") && !strings.Contains(text, corev1.ResourceDefaultNamespacePrefix) {
					wanted.Insert(text)
				}
			}
		}
		for _, key := range sets.List(wanted) {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
			if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
			}
		}
		return nil
	})}
}

// limitHardAntiAffinity keeps one Pod from barring others from a whole zone.
func limitHardAntiAffinity(*server) plugin {
	return plugin{validate: onWrite(func(_ context.Context, pod *corev1.Pod) error {
		if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
			return nil
		}
		for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			if term.TopologyKey != corev1.LabelHostname {
				return fmt.Errorf("affinity.PodAntiAffinity.RequiredDuringScheduling has TopologyKey %v but only key %v is allowed", term.TopologyKey, corev1.LabelHostname)
			}
		}
		return nil
	})}
}

func inNamespace(a admission.Attributes) bool {
	return a.GetNamespace() != "" && a.GetResource() != coreResource("namespaces")
}

func namespaceExists(s *server) plugin {
	return plugin{validate: []step{func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) (err error) {
		if inNamespace(a) && a.GetOperation() != admission.Connect {
			_, err = s.namespaces.Get(ctx, "", a.GetNamespace())
		}
		return err
	}}}
}

func namespaceAutoProvision(s *server) plugin {
	return plugin{mutate: []step{func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		if !inNamespace(a) || a.GetOperation() != admission.Create || a.IsDryRun() {
			return nil
		}
		_, err := s.namespaces.Get(ctx, "", a.GetNamespace())
		if apierrors.IsNotFound(err) {
			_, err = s.API.Create(ctx, kind.Ref{Resource: coreResource("namespaces"), Admit: true}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.GetNamespace()}})
		}
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	}}}
}

func alwaysDeny(*server) plugin {
	return plugin{mutate: []step{func(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		return refusal(a, errors.New("admission control is denying all modifications"))
	}}}
}
