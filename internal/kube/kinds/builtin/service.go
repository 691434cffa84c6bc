package builtin

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/proxy"
)

type service = corev1.Service

func services(cfg Config, into *proxy.Proxy) *kind.Resource {
	pools := newServicePools(cfg)
	serviceType := func(s *service) string { return string(s.Spec.Type) }
	about := doc[corev1.ServiceSpec]
	resource := storedUnder("services/specs", kind.Spec[*service]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "services", Short: []string{"svc"}, Categories: []string{"all"}, Namespaced: true},
		Traits:       kind.Traits{ValidName: serviceNameFormat, CreateOnUpdate: true, ReturnDeleted: true},
		Default:      defaultService,
		Reserve:      pools.reserve,
		Rules:        kind.Rules[*service]{Prepare: prepareService, Validate: validateService, Warn: warnService, Ignores: []string{"status"}},
		Deletion: kind.Deletion[*service]{Release: func(r *kind.Request, s *service) {
			pools.release(r, s, holdingsOf(s))
			deleteEndpointsOf(r, s)
		}},
		Fields: map[string]func(*service) string{
			"spec.clusterIP": func(s *service) string { return s.Spec.ClusterIP },
			"spec.type":      serviceType,
		},
		Table: kind.Columns(
			kind.Name[*service](),
			kind.Text("Type", serviceType).About(about("type")),
			kind.Text("Cluster-IP", func(s *service) string { return orNone(s.Spec.ClusterIP) }).About(about("clusterIP")),
			kind.Text("External-IP", serviceExternalAddresses).About(about("externalIPs")),
			kind.Text("Port(s)", func(s *service) string { return orNone(strings.Join(mapped(s.Spec.Ports, servicePortText), ",")) }).About(about("ports")),
			kind.Age[*service](),
			kind.Text("Selector", func(s *service) string { return labels.FormatLabels(s.Spec.Selector) }).Wide().About(about("selector")),
		),
		Subresources: []kind.Subresource{into.ToService(), kind.View("status", kind.Rules[*service]{
			Prepare: keepSpec[*service], Validate: validateServiceStatus, Warn: warnServiceStatus, Ignores: []string{"spec"},
		})},
	})
	resource.AfterRead = func(obj kind.Object) {
		if s := obj.(*service); isExternalName(s) {
			s.Spec.InternalTrafficPolicy = nil
		}
	}
	return resource
}

func isExternalName(s *service) bool { return s.Spec.Type == corev1.ServiceTypeExternalName }
func isLoadBalancer(s *service) bool { return s.Spec.Type == corev1.ServiceTypeLoadBalancer }
func isHeadless(s *service) bool {
	return slices.Equal(s.Spec.ClusterIPs, []string{corev1.ClusterIPNone})
}
func mayHaveNodePorts(s *service) bool {
	return s.Spec.Type == corev1.ServiceTypeNodePort || isLoadBalancer(s)
}

func takesExternalTraffic(s *service) bool {
	return mayHaveNodePorts(s) || s.Spec.Type == corev1.ServiceTypeClusterIP && len(s.Spec.ExternalIPs) > 0
}

func needsHealthCheckPort(s *service) bool {
	return isLoadBalancer(s) && s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// nodePortsOf leaves out the health check's port.
func nodePortsOf(s *service) sets.Set[int32] {
	return sets.New(mapped(s.Spec.Ports, func(p corev1.ServicePort) int32 { return p.NodePort })...).Delete(0)
}

func defaultService(s *service) {
	spec := &s.Spec
	kind.FillZero(&spec.Type, corev1.ServiceTypeClusterIP)
	kind.FillZero(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	switch spec.SessionAffinity {
	case corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case corev1.ServiceAffinityClientIP:
		kind.Fill(&spec.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		kind.Fill(&spec.SessionAffinityConfig.ClientIP, corev1.ClientIPConfig{})
		kind.Fill(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		kind.FillZero(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if takesExternalTraffic(s) {
		kind.FillZero(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if spec.Type == corev1.ServiceTypeClusterIP || mayHaveNodePorts(s) {
		kind.Fill(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if isLoadBalancer(s) {
		kind.Fill(&spec.AllocateLoadBalancerNodePorts, true)
		for i := range s.Status.LoadBalancer.Ingress {
			if ingress := &s.Status.LoadBalancer.Ingress[i]; ingress.IP != "" {
				kind.Fill(&ingress.IPMode, corev1.LoadBalancerIPModeVIP)
			}
		}
	}
}

func prepareService(r *kind.Request, s, old *service) {
	keepStatus(r, s, old)
	if old != nil {
		dropFieldsOfOldType(s, old)
	}
	if isExternalName(s) { // A known policy is ignored, and any other refused.
		clearIfSame(&s.Spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
		clearIfSame(&s.Spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyLocal))
	}
}

// dropFieldsOfOldType clears what a Service's new type has no use for, unless
// the client changed it. So a change of type needs no other edit.
func dropFieldsOfOldType(s, old *service) {
	spec, was := &s.Spec, &old.Spec
	lost := func(need func(*service) bool) bool { return need(old) && !need(s) }
	if isExternalName(s) && !isExternalName(old) {
		if spec.ClusterIP == was.ClusterIP && slices.Equal(spec.ClusterIPs, was.ClusterIPs) {
			spec.ClusterIP, spec.ClusterIPs = "", nil
		}
		clearIfSame(&spec.IPFamilies, was.IPFamilies)
		clearIfSame(&spec.IPFamilyPolicy, was.IPFamilyPolicy)
		clearIfSame(&spec.InternalTrafficPolicy, was.InternalTrafficPolicy)
	}
	if lost(mayHaveNodePorts) && nodePortsOf(old).IsSuperset(nodePortsOf(s)) {
		for i := range spec.Ports {
			spec.Ports[i].NodePort = 0
		}
	}
	if lost(needsHealthCheckPort) {
		clearIfSame(&spec.HealthCheckNodePort, was.HealthCheckNodePort)
	}
	if lost(isLoadBalancer) {
		clearIfSame(&spec.AllocateLoadBalancerNodePorts, was.AllocateLoadBalancerNodePorts)
		clearIfSame(&spec.LoadBalancerClass, was.LoadBalancerClass)
	}
	if lost(takesExternalTraffic) {
		clearIfSame(&spec.ExternalTrafficPolicy, was.ExternalTrafficPolicy)
	}
	if !isLoadBalancer(s) {
		s.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}
}

func clearIfSame[V any](value *V, old V) {
	if same(*value, old) {
		var zero V
		*value = zero
	}
}

func servicePortText(p corev1.ServicePort) string {
	if p.NodePort > 0 {
		return fmt.Sprintf("%d:%d/%s", p.Port, p.NodePort, p.Protocol)
	}
	return fmt.Sprintf("%d/%s", p.Port, p.Protocol)
}

func serviceExternalAddresses(s *service) string {
	switch {
	case isExternalName(s):
		return s.Spec.ExternalName
	case isLoadBalancer(s):
		balancers := sets.New(mapped(s.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) string { return cmp.Or(i.IP, i.Hostname) })...)
		return cmp.Or(strings.Join(append(sets.List(balancers.Delete("")), s.Spec.ExternalIPs...), ","), "<pending>")
	}
	return orNone(strings.Join(s.Spec.ExternalIPs, ","))
}

// deleteEndpointsOf does what from 1.37 is left to the controller that keeps the Endpoints.
func deleteEndpointsOf(r *kind.Request, s *service) {
	if level.AtLeast(37) || r.DryRun {
		return
	}
	ref := kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("endpoints"), Namespace: s.Namespace, Name: s.Name}
	if _, err := r.API.Get(r, ref); err != nil { // The cache answers, so a Service without Endpoints costs no write.
		return
	}
	if err := r.API.Delete(r, ref, &metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		slog.Warn("couldn't delete the Endpoints of a deleted Service", "namespace", s.Namespace, "name", s.Name, "err", err)
	}
}
