package builtin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Bootstrap makes the objects that every cluster has, where they are missing: the system namespaces
// and PriorityClasses, the default ServiceCIDR and the kubernetes Service. Servers may run it at once.
func Bootstrap(ctx context.Context, api kind.API, cfg Config) error {
	cfg = cfg.withDefaults()
	if err := ensureSystemObjects(ctx, api, cfg); err != nil {
		return err
	}
	if err := extendServiceCIDR(ctx, api, cfg); err != nil {
		return err
	}
	_, err := kind.Update(ctx, api, kubernetesServiceRef(), func(s *service) error {
		if s.Spec.Type == corev1.ServiceTypeClusterIP {
			s.Spec.Ports = kubernetesServicePorts(cfg) // The server may have moved to another port.
		}
		return nil
	})
	return ignoring(err, apierrors.IsNotFound)
}

func ensureSystemObjects(ctx context.Context, api kind.API, cfg Config) error {
	var group errgroup.Group // Writes that are made together share a sync.
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		group.Go(func() error {
			return ensure(ctx, api, corev1.SchemeGroupVersion.WithResource("namespaces"), &namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		})
	}
	for _, class := range systemPriorityClasses() {
		group.Go(func() error {
			return ensure(ctx, api, schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"), class)
		})
	}
	portMapMade := sync.OnceValue(func() error { return createPortMap(ctx, api) })
	group.Go(portMapMade)
	group.Go(func() error {
		if err := ensure(ctx, api, serviceCIDRRef("").Resource, defaultServiceCIDR(cfg)); err != nil {
			return err
		}
		if err := portMapMade(); err != nil { // The Service may need a node port.
			return err
		}
		return ensureKubernetesService(ctx, api, cfg)
	})
	return group.Wait()
}

// ensure creates obj unless there is one of that name.
func ensure(ctx context.Context, api kind.API, resource schema.GroupVersionResource, obj kind.Object) error {
	ref := kind.Ref{Resource: resource, Namespace: obj.GetNamespace(), Name: obj.GetName()}
	_, err := api.Get(ctx, ref)
	if apierrors.IsNotFound(err) {
		_, err = api.Create(ctx, ref, obj)
	}
	if ignoring(err, apierrors.IsAlreadyExists) != nil {
		return fmt.Errorf("create %s %q: %w", resource.Resource, ref.Name, err)
	}
	return nil
}

func defaultServiceCIDR(cfg Config) *serviceCIDR {
	c := &serviceCIDR{
		ObjectMeta: metav1.ObjectMeta{Name: "kubernetes"},
		Spec:       networkingv1.ServiceCIDRSpec{CIDRs: mapped(cfg.ServiceCIDRs, func(p netip.Prefix) string { return p.Masked().String() })},
	}
	meta.SetStatusCondition(&c.Status.Conditions, metav1.Condition{
		Type: networkingv1.ServiceCIDRConditionReady, Status: metav1.ConditionTrue, Message: "Kubernetes default Service CIDR is ready",
	})
	return c
}

// extendServiceCIDR adds the second IP family when a cluster becomes dual-stack. No other change of the range is made from here.
func extendServiceCIDR(ctx context.Context, api kind.API, cfg Config) error {
	want := defaultServiceCIDR(cfg)
	ref := serviceCIDRRef(want.Name)
	current, err := kind.Get[*serviceCIDR](ctx, api, ref)
	if err != nil || slices.Equal(current.Spec.CIDRs, want.Spec.CIDRs) {
		return ignoring(err, apierrors.IsNotFound)
	}
	if !slices.Equal(current.Spec.CIDRs, want.Spec.CIDRs[:1]) {
		slog.Warn("the ServiceCIDR named kubernetes differs from this server's range, and stays as it is", "stored", current.Spec.CIDRs, "given", want.Spec.CIDRs)
		return nil
	}
	_, err = kind.Update(ctx, api, ref, func(c *serviceCIDR) error {
		c.Spec.CIDRs = want.Spec.CIDRs
		return nil
	})
	return err
}

func kubernetesServiceRef() kind.Ref { return serviceRef(metav1.NamespaceDefault, "kubernetes") }

func kubernetesServicePorts(cfg Config) []corev1.ServicePort {
	return []corev1.ServicePort{{Name: "https", Protocol: corev1.ProtocolTCP, Port: 443, TargetPort: intstr.FromInt(cfg.SecurePort)}}
}

// ensureKubernetesService makes the Service through which Pods reach the API, at the range's first address.
func ensureKubernetesService(ctx context.Context, api kind.API, cfg Config) (err error) {
	ref, addr := kubernetesServiceRef(), cfg.ServiceCIDRs[0].Masked().Addr().Next()
	for attempt := range 5 {
		s := &service{
			ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, Labels: map[string]string{"component": "apiserver", "provider": "kubernetes"}},
			Spec:       corev1.ServiceSpec{ClusterIP: addr.String(), IPFamilyPolicy: new(corev1.IPFamilyPolicySingleStack), Ports: kubernetesServicePorts(cfg)},
		}
		if cfg.KubernetesNodePort != 0 {
			s.Spec.Type, s.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, cfg.KubernetesNodePort
		}
		err = ensure(ctx, api, ref.Resource, s)
		if err == nil && attempt > 0 {
			// The claim that was released may have belonged to the Service that won.
			return ignoring(createIPAddress(ctx, api, addr, s), func(err error) bool { return errors.Is(err, errIPTaken) })
		}
		if !apierrors.IsInvalid(err) {
			return err
		}
		// Another server is making the Service, or one crashed with the address claimed. Either way
		// the claim can be taken over: it names the same Service, and a loser keeps the winner's claim.
		if err := api.Sync(ctx); err != nil {
			return err
		}
		if _, err := api.Get(ctx, ref); err == nil {
			continue
		}
		if err := releaseIP(ctx, api, addr, s); err != nil {
			return err
		}
	}
	// The server must still start, or no one could free the address.
	slog.Warn("the kubernetes Service is missing until its address can be had", "error", err)
	return nil
}
