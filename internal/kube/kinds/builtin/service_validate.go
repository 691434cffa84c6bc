package builtin

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

const maxAffinitySeconds = 86400

func validateService(e *kind.Errors, s, old *service) {
	if old != nil {
		validateServiceUpdate(e, s, old)
	}
	spec := &s.Spec
	mode, hasMode := s.Annotations[corev1.AnnotationTopologyMode]
	if hints, ok := s.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]; ok && hasMode && hints != mode {
		e.Invalid(metadataPath.Child("annotations").Key(corev1.AnnotationTopologyMode), mode,
			fmt.Sprintf("must match annotations[%s] when both are specified", corev1.DeprecatedAnnotationTopologyAwareHints))
	}
	if len(spec.Ports) == 0 && !isHeadless(s) && !isExternalName(s) {
		e.Required(specPath.Child("ports"), "")
	}
	if isExternalName(s) {
		validateExternalName(e, spec)
	} else if isHeadless(s) && mayHaveNodePorts(s) {
		e.Invalid(specPath.Child("clusterIPs").Index(0), corev1.ClusterIPNone, fmt.Sprintf("may not be set to 'None' for %s services", spec.Type))
	}
	validateServicePorts(e, spec.Ports)
	checkLabels(e, specPath.Child("selector"), spec.Selector)
	validateSessionAffinity(e, spec)
	validateClusterIPs(e, s, old)
	for i, ip := range spec.ExternalIPs {
		checkIP(e, specPath.Child("externalIPs").Index(i), ip, formerSpec(old).ExternalIPs...)
		checkRoutable(e, specPath.Child("externalIPs").Index(i), ip)
	}
	kind.OneOf(e, specPath.Child("type"), spec.Type,
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	validateServicePortsUnique(e, spec)
	validateLoadBalancer(e, s, old)
	validateTrafficPolicies(e, s)
}

// formerSpec is empty for a create. The addresses in it may be older than their strict parsing.
func formerSpec(old *service) corev1.ServiceSpec {
	if old == nil {
		return corev1.ServiceSpec{}
	}
	return old.Spec
}

func validateExternalName(e *kind.Errors, spec *corev1.ServiceSpec) {
	forbid := func(name string, set bool) {
		if set {
			e.Forbidden(specPath.Child(name), "may not be set for ExternalName services")
		}
	}
	forbid("clusterIPs", len(spec.ClusterIPs) > 0)
	forbid("ipFamilies", len(spec.IPFamilies) > 0)
	forbid("ipFamilyPolicy", spec.IPFamilyPolicy != nil)
	requireFormat(e, specPath.Child("externalName"), strings.TrimSuffix(spec.ExternalName, "."), validation.IsDNS1123Subdomain)
}

func validateServicePorts(e *kind.Errors, ports []corev1.ServicePort) {
	names := sets.New[string]()
	for i, port := range ports {
		at := specPath.Child("ports").Index(i)
		if port.Name != "" {
			checkFormat(e, at.Child("name"), port.Name, validation.IsDNS1123Label)
			checkUnique(e, at.Child("name"), port.Name, names)
		} else if len(ports) > 1 {
			e.Required(at.Child("name"), "")
		}
		checkPort(e, at.Child("port"), port.Port)
		checkProtocol(e, at.Child("protocol"), port.Protocol)
		checkPortOrName(e, at.Child("targetPort"), port.TargetPort)
		checkAppProtocol(e, at, port.AppProtocol)
	}
}

func checkPortOrName(e *kind.Errors, at *field.Path, port intstr.IntOrString) {
	if port.Type == intstr.Int {
		checkPort(e, at, port.IntVal)
	} else {
		checkFormat(e, at, port.StrVal, validation.IsValidPortName)
	}
}

func validateServicePortsUnique(e *kind.Errors, spec *corev1.ServiceSpec) {
	seen := sets.New[corev1.ServicePort]()
	for i, port := range spec.Ports {
		at := specPath.Child("ports").Index(i)
		if port.NodePort != 0 {
			if spec.Type == corev1.ServiceTypeClusterIP {
				e.Forbidden(at.Child("nodePort"), "may not be used when `type` is 'ClusterIP'")
			}
			onNode := corev1.ServicePort{Protocol: port.Protocol, NodePort: port.NodePort}
			if seen.Has(onNode) {
				e.Duplicate(at.Child("nodePort"), port.NodePort)
			}
			seen.Insert(onNode)
		}
		checkUnique(e, at, corev1.ServicePort{Protocol: port.Protocol, Port: port.Port}, seen)
	}
}

func validateSessionAffinity(e *kind.Errors, spec *corev1.ServiceSpec) {
	kind.OneOf(e, specPath.Child("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	if spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return
	}
	if seconds := *spec.SessionAffinityConfig.ClientIP.TimeoutSeconds; seconds <= 0 || seconds > maxAffinitySeconds {
		e.Invalid(specPath.Child("sessionAffinityConfig", "clientIP", "timeoutSeconds"), seconds,
			fmt.Sprintf("must be greater than 0 and less than %d", maxAffinitySeconds))
	}
}

func validateLoadBalancer(e *kind.Errors, s, old *service) {
	spec := &s.Spec
	onlyHere := func(at *field.Path) {
		if !isLoadBalancer(s) {
			e.Forbidden(at, "may only be used when `type` is 'LoadBalancer'")
		}
	}
	if len(spec.LoadBalancerSourceRanges) > 0 {
		at := specPath.Child("LoadBalancerSourceRanges")
		onlyHere(at)
		before := mapped(formerSpec(old).LoadBalancerSourceRanges, strings.TrimSpace)
		for i, cidr := range spec.LoadBalancerSourceRanges {
			checkCIDR(e, at.Index(i), strings.TrimSpace(cidr), before...)
		}
	} else if list, ok := s.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]; ok {
		at := metadataPath.Child("annotations").Key(corev1.AnnotationLoadBalancerSourceRangesKey)
		onlyHere(at)
		if list = strings.TrimSpace(list); list != "" {
			for cidr := range strings.SplitSeq(list, ",") {
				checkCIDR(e, at, strings.TrimSpace(cidr))
			}
		}
	}
	if spec.AllocateLoadBalancerNodePorts != nil {
		onlyHere(specPath.Child("allocateLoadBalancerNodePorts"))
	}
	if at := specPath.Child("loadBalancerClass"); isLoadBalancer(s) {
		checkOptional(e, at, spec.LoadBalancerClass, content.IsLabelKey)
	} else if spec.LoadBalancerClass != nil {
		onlyHere(at)
	}
}

func validateTrafficPolicies(e *kind.Errors, s *service) {
	spec := &s.Spec
	if at := specPath.Child("externalTrafficPolicy"); takesExternalTraffic(s) {
		kind.OneOf(e, at, spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	} else if spec.ExternalTrafficPolicy != "" {
		e.Invalid(at, spec.ExternalTrafficPolicy, "may only be set for externally-accessible services")
	}
	switch at, port := specPath.Child("healthCheckNodePort"), spec.HealthCheckNodePort; {
	case needsHealthCheckPort(s) && port == 0:
		e.Required(at, "")
	case needsHealthCheckPort(s):
		checkPort(e, at, port)
	case port != 0:
		e.Invalid(at, port, "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'")
	}
	if policy := spec.InternalTrafficPolicy; policy != nil {
		kind.OneOf(e, specPath.Child("internalTrafficPolicy"), *policy, corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal)
	}
	if distribution := spec.TrafficDistribution; distribution != nil {
		kind.OneOf(e, specPath.Child("trafficDistribution"), *distribution, "PreferClose", "PreferSameZone", "PreferSameNode")
	}
}

func validateServiceUpdate(e *kind.Errors, s, old *service) {
	validateClusterIPsUpdate(e, s, old)
	if isLoadBalancer(s) && isLoadBalancer(old) && !same(s.Spec.LoadBalancerClass, old.Spec.LoadBalancerClass) {
		e.Invalid(specPath.Child("loadBalancerClass"), s.Spec.LoadBalancerClass, "may not change once set")
	}
	if needsHealthCheckPort(s) && needsHealthCheckPort(old) && s.Spec.HealthCheckNodePort != old.Spec.HealthCheckNodePort {
		e.Forbidden(specPath.Child("healthCheckNodePort"), "field is immutable")
	}
}

func validateServiceStatus(e *kind.Errors, s, old *service) {
	at := statusPath.Child("loadBalancer", "ingress")
	if !isLoadBalancer(s) && len(s.Status.LoadBalancer.Ingress) > 0 {
		e.Forbidden(at, "may only be used when `spec.type` is 'LoadBalancer'")
		return
	}
	before := mapped(old.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) string { return i.IP })
	for i, ingress := range s.Status.LoadBalancer.Ingress {
		at := at.Index(i)
		checkBalancerAddress(e, at, ingress.IP, ingress.Hostname, before)
		switch mode := ingress.IPMode; {
		case mode == nil:
		case ingress.IP == "":
			e.Forbidden(at.Child("ipMode"), "may not be specified when `ip` is not set")
		default:
			kind.OneOf(e, at.Child("ipMode"), *mode, corev1.LoadBalancerIPModeProxy, corev1.LoadBalancerIPModeVIP)
		}
	}
}

// checkBalancerAddress checks one address in the status of a Service or an Ingress.
func checkBalancerAddress(e *kind.Errors, at *field.Path, ip, hostname string, before []string) {
	if ip != "" {
		checkIP(e, at.Child("ip"), ip, before...)
	}
	checkIfSet(e, at.Child("hostname"), hostname, validation.IsDNS1123Subdomain)
	if _, isIP := parseIP(hostname); isIP {
		e.Invalid(at.Child("hostname"), hostname, "must be a DNS name, not an IP address")
	}
}

func warnService(s, old *service) (warnings []string) {
	spec := &s.Spec
	warn := func(holds bool, text string) {
		if holds {
			warnings = append(warnings, text)
		}
	}
	_, hinted := s.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	warn(hinted, "annotation "+corev1.DeprecatedAnnotationTopologyAwareHints+" is deprecated, please use "+corev1.AnnotationTopologyMode+" instead")
	for i, ip := range spec.ClusterIPs {
		warnings = append(warnings, warnIP(specPath.Child("clusterIPs").Index(i), ip)...)
	}
	if isHeadless(s) {
		warn(spec.LoadBalancerIP != "", "spec.loadBalancerIP is ignored for headless services")
		warn(len(spec.ExternalIPs) > 0, "spec.externalIPs is ignored for headless services")
		warn(spec.SessionAffinity != corev1.ServiceAffinityNone, "spec.SessionAffinity is ignored for headless services")
	}
	for i, ip := range spec.ExternalIPs {
		warnings = append(warnings, warnIP(specPath.Child("externalIPs").Index(i), ip)...)
	}
	warn(len(spec.ExternalIPs) > 0 && !isHeadless(s) && !isExternalName(s) && level.AtLeast(36), "spec.externalIPs is deprecated and may no longer be implemented in some clusters")
	warnings = append(warnings, warnIP(specPath.Child("loadBalancerIP"), spec.LoadBalancerIP)...)
	for i, cidr := range spec.LoadBalancerSourceRanges {
		warnings = append(warnings, warnCIDR(specPath.Child("loadBalancerSourceRanges").Index(i), cidr)...)
	}
	warn(isExternalName(s) && len(spec.ExternalIPs) > 0, `spec.externalIPs is ignored when spec.type is "ExternalName"`)
	warn(!isExternalName(s) && spec.ExternalName != "", `spec.externalName is ignored when spec.type is not "ExternalName"`)
	warn(ptr.Deref(spec.TrafficDistribution, "") == "PreferClose" && level.AtLeast(35), `spec.trafficDistribution: "PreferClose" is deprecated; use "PreferSameZone"`)
	return append(warnings, warnSharedPorts(s, old)...)
}

func warnServiceStatus(s, _ *service) (warnings []string) {
	for i, ingress := range s.Status.LoadBalancer.Ingress {
		warnings = append(warnings, warnIP(statusPath.Child("loadBalancer", "ingress").Index(i), ingress.IP)...)
	}
	return warnings
}
