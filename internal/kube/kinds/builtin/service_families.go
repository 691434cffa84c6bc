package builtin

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Four fields say which addresses a Service has: clusterIP, clusterIPs, ipFamilies and
// ipFamilyPolicy. A client may set any of them, and this file makes the others agree.

var (
	clusterIPsPath   = specPath.Child("clusterIPs")
	ipFamiliesPath   = specPath.Child("ipFamilies")
	familyPolicyPath = specPath.Child("ipFamilyPolicy")
)

func isSingleStack(s *service) bool {
	return ptr.Deref(s.Spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicySingleStack
}

// alignClusterIPs lets a client that knows only clusterIP speak for clusterIPs.
func alignClusterIPs(s, old *service) {
	spec := &s.Spec
	changedAlone := old != nil && spec.ClusterIP != old.Spec.ClusterIP && slices.Equal(spec.ClusterIPs, old.Spec.ClusterIPs)
	switch {
	case changedAlone && spec.ClusterIP == "":
		spec.ClusterIPs = nil
	case old != nil && len(spec.ClusterIPs) == 0 && spec.ClusterIP == old.Spec.ClusterIP:
		spec.ClusterIPs = slices.Clone(old.Spec.ClusterIPs)
	case spec.ClusterIP != "" && (changedAlone || len(spec.ClusterIPs) == 0):
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
}

// settleFamilies fills in ipFamilyPolicy and ipFamilies, given the cluster's families.
func settleFamilies(e *kind.Errors, s, old *service, configured []corev1.IPFamily) {
	spec := &s.Spec
	if isExternalName(s) || prefersSameStack(s, old) {
		return
	}
	// Such a Service is only a name for endpoints that someone else keeps, in any family.
	unbound := spec.ClusterIP == corev1.ClusterIPNone && len(spec.Selector) == 0
	switch {
	case old != nil && old.Spec.IPFamilyPolicy != nil:
		kind.Fill(&spec.IPFamilyPolicy, *old.Spec.IPFamilyPolicy)
	case unbound:
		kind.Fill(&spec.IPFamilyPolicy, corev1.IPFamilyPolicyRequireDualStack)
	default:
		kind.Fill(&spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	}
	if validateClusterIPs(e, s, old); len(e.List) > 0 {
		return
	}
	fitToPolicy(e, s, old)
	for i, text := range spec.ClusterIPs {
		if addr, ok := parseIP(text); ok && i >= len(spec.IPFamilies) {
			spec.IPFamilies = append(spec.IPFamilies, familyOf(addr))
			if !slices.Contains(configured, familyOf(addr)) {
				e.Invalid(clusterIPsPath.Index(i), spec.ClusterIPs, fmt.Sprintf("%s is not configured on this cluster", familyOf(addr)))
			}
		}
	}
	if len(e.List) > 0 {
		return
	}
	if !unbound {
		checkFamiliesConfigured(e, spec, configured)
	}
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{configured[0]}
	}
	if len(spec.IPFamilies) == 1 && !isSingleStack(s) && (unbound || len(configured) == 2) {
		spec.IPFamilies = append(spec.IPFamilies, otherFamily(spec.IPFamilies[0]))
	}
}

func otherFamily(family corev1.IPFamily) corev1.IPFamily {
	if family == corev1.IPv4Protocol {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

// prefersSameStack spots an update that mustn't gain or lose an address only because the cluster's families have changed.
func prefersSameStack(s, old *service) bool {
	prefers := func(s *service) bool {
		return ptr.Deref(s.Spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicyPreferDualStack
	}
	return old != nil && prefers(s) && prefers(old) && s.Spec.Type == old.Spec.Type &&
		slices.Equal(s.Spec.ClusterIPs, old.Spec.ClusterIPs) && slices.Equal(s.Spec.IPFamilies, old.Spec.IPFamilies)
}

// fitToPolicy drops the second address of a Service that goes to a single stack, and refuses any other way of losing it.
func fitToPolicy(e *kind.Errors, s, old *service) {
	spec := &s.Spec
	refuse := func(holds bool, detail string) {
		if holds {
			e.Invalid(familyPolicyPath, spec.IPFamilyPolicy, detail)
		}
	}
	if !isSingleStack(s) {
		if old != nil {
			refuse(len(spec.ClusterIPs) == 1 && len(old.Spec.ClusterIPs) == 2, "must be 'SingleStack' to release the secondary cluster IP")
			refuse(len(spec.IPFamilies) == 1 && len(old.Spec.IPFamilies) == 2, "must be 'SingleStack' to release the secondary IP family")
		}
		return
	}
	if old != nil && len(spec.ClusterIPs) == 2 && slices.Equal(spec.ClusterIPs, old.Spec.ClusterIPs) {
		spec.ClusterIPs = spec.ClusterIPs[:1]
	}
	if old != nil && len(spec.IPFamilies) == 2 && slices.Equal(spec.IPFamilies, old.Spec.IPFamilies) {
		spec.IPFamilies = spec.IPFamilies[:1]
	}
	refuse(len(spec.ClusterIPs) == 2, "must be 'RequireDualStack' or 'PreferDualStack' when multiple cluster IPs are specified")
	refuse(len(spec.IPFamilies) == 2, "must be 'RequireDualStack' or 'PreferDualStack' when multiple IP families are specified")
}

func checkFamiliesConfigured(e *kind.Errors, spec *corev1.ServiceSpec, configured []corev1.IPFamily) {
	if *spec.IPFamilyPolicy == corev1.IPFamilyPolicyRequireDualStack && len(configured) < 2 {
		e.Invalid(familyPolicyPath, spec.IPFamilyPolicy, "this cluster is not configured for dual-stack services")
	}
	for i, family := range spec.IPFamilies {
		if !slices.Contains(configured, family) {
			e.Invalid(ipFamiliesPath.Index(i), family, "not configured on this cluster")
		}
	}
}

func validateClusterIPs(e *kind.Errors, s, old *service) {
	spec := &s.Spec
	if isExternalName(s) {
		return
	}
	switch {
	case spec.ClusterIP == "" && len(spec.ClusterIPs) > 0:
		e.Invalid(clusterIPsPath, spec.ClusterIPs, "must be empty when `clusterIP` is not specified")
	case spec.ClusterIP != "" && len(spec.ClusterIPs) == 0:
		e.Required(clusterIPsPath, "")
	case spec.ClusterIP != "" && spec.ClusterIPs[0] != spec.ClusterIP:
		e.Invalid(clusterIPsPath, spec.ClusterIPs, "first value must match `clusterIP`")
	}
	families := sets.New[corev1.IPFamily]()
	for i, family := range spec.IPFamilies {
		kind.OneOf(e, ipFamiliesPath.Index(i), family, corev1.IPv4Protocol, corev1.IPv6Protocol)
		checkUnique(e, ipFamiliesPath.Index(i), family, families)
	}
	if policy := spec.IPFamilyPolicy; policy != nil {
		kind.OneOf(e, familyPolicyPath, *policy, corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack, corev1.IPFamilyPolicySingleStack)
	}
	if checkClusterIPsReadable(e, spec.ClusterIPs, formerSpec(old).ClusterIPs) {
		checkClusterIPFamilies(e, spec)
	}
}

func checkClusterIPsReadable(e *kind.Errors, ips, before []string) (readable bool) {
	faults := len(e.List)
	for i, ip := range ips {
		if i > 0 || ip != corev1.ClusterIPNone {
			checkIP(e, clusterIPsPath.Index(i), ip, before...)
		} else if len(ips) > 1 {
			e.Invalid(clusterIPsPath, ips, "'None' must be the first and only value")
		}
	}
	readable = len(e.List) == faults
	if len(ips) > 2 {
		e.Invalid(clusterIPsPath, ips, "may only hold up to 2 values")
	}
	return readable
}

func checkClusterIPFamilies(e *kind.Errors, spec *corev1.ServiceSpec) {
	if dual, _ := netutils.IsDualStackIPStrings(spec.ClusterIPs); len(spec.ClusterIPs) > 1 && !dual {
		e.Invalid(clusterIPsPath, spec.ClusterIPs, "may specify no more than one IP for each IP family")
	}
	for i := range min(len(spec.ClusterIPs), len(spec.IPFamilies)) {
		if addr, ok := parseIP(spec.ClusterIPs[i]); ok && spec.IPFamilies[i] == otherFamily(familyOf(addr)) {
			e.Invalid(clusterIPsPath.Index(i), spec.ClusterIPs[i], fmt.Sprintf("expected an %s value as indicated by `ipFamilies[%d]`", spec.IPFamilies[i], i))
		}
	}
}

// validateClusterIPsUpdate lets a Service gain or lose its second address and family, and change nothing else.
func validateClusterIPsUpdate(e *kind.Errors, s, old *service) {
	if isExternalName(s) || isExternalName(old) || isHeadless(s) && isHeadless(old) {
		return
	}
	checkStackChange(e, s, clusterIPsPath, s.Spec.ClusterIPs, old.Spec.ClusterIPs, "clusterIP")
	if isHeadless(s) == isHeadless(old) {
		checkStackChange(e, s, ipFamiliesPath, s.Spec.IPFamilies, old.Spec.IPFamilies, "ipFamily")
	}
}

func checkStackChange[S ~string](e *kind.Errors, s *service, at *field.Path, now, was []S, noun string) {
	if len(now) == 0 && len(was) > 0 {
		e.Invalid(at.Index(0), now, "primary "+noun+" can not be unset")
		return
	}
	for i := range min(len(now), len(was)) {
		if now[i] != was[i] {
			if at == ipFamiliesPath {
				i = 0 // A swap is one fault.
			}
			e.Invalid(at.Index(i), now, "may not change once set")
		}
	}
	if len(now) < len(was) && !isSingleStack(s) {
		e.Invalid(familyPolicyPath, s.Spec.IPFamilyPolicy, "must be set to 'SingleStack' when releasing the secondary "+noun)
	}
}
