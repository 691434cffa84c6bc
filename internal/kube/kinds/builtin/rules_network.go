package builtin

import (
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

// parseIP reads an address as the older fields do, which allow leading zeros and IPv4 in IPv6 form.
func parseIP(text string) (netip.Addr, bool) {
	addr, ok := netip.AddrFromSlice(netutils.ParseIPSloppy(text))
	return addr.Unmap(), ok
}

func familyOf(addr netip.Addr) corev1.IPFamily {
	if addr.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// checkIP reports a text that parseIP can't read or, from 1.36, that is ambiguous. The addresses that the field had before pass.
func checkIP(e *kind.Errors, at *field.Path, text string, before ...string) (netip.Addr, bool) {
	podspec.LegacyIP(e, at, text, before...)
	return parseIP(text)
}

// checkCIDR is checkIP for a prefix.
func checkCIDR(e *kind.Errors, at *field.Path, text string, before ...string) {
	e.Add(validation.IsValidCIDRForLegacyField(at, text, level.Enabled("StrictIPCIDRValidation"), before)...)
}

// checkRoutable reports an address that would lead traffic to the node itself or its link.
func checkRoutable(e *kind.Errors, at *field.Path, text string) {
	addr, ok := parseIP(text)
	switch {
	case !ok:
	case addr.IsUnspecified():
		e.Invalid(at, text, fmt.Sprintf("may not be unspecified (%s)", text))
	case addr.IsLoopback():
		e.Invalid(at, text, "may not be in the loopback range (127.0.0.0/8, ::1/128)")
	case addr.IsLinkLocalUnicast():
		e.Invalid(at, text, "may not be in the link-local range (169.254.0.0/16, fe80::/10)")
	case addr.IsLinkLocalMulticast():
		e.Invalid(at, text, "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)")
	}
}

// warnIP warns of an address that isn't in its standard form.
func warnIP(at *field.Path, text string) []string {
	if _, ok := parseIP(text); !ok {
		return nil
	}
	return podspec.AddressWarnings(validation.GetWarningsForIP(at, text))
}

// warnCIDR is warnIP for a prefix.
func warnCIDR(at *field.Path, text string) []string {
	if _, _, err := netutils.ParseCIDRSloppy(text); err != nil {
		return nil
	}
	return podspec.AddressWarnings(validation.GetWarningsForCIDR(at, text))
}

// checkProtocol reports a missing or unknown protocol.
func checkProtocol(e *kind.Errors, at *field.Path, protocol corev1.Protocol) {
	requireOneOf(e, at, protocol, protocols...)
}

var protocols = []corev1.Protocol{corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP}

// checkAppProtocol reports a bad name of an application's protocol.
func checkAppProtocol(e *kind.Errors, at *field.Path, name *string) {
	checkOptional(e, at.Child("appProtocol"), name, content.IsLabelKey)
}

// serviceNameFormat checks a Service's name, which from 1.36 may start with a digit.
func serviceNameFormat(name string, prefix bool) []string {
	if level.Enabled("RelaxedServiceNameValidation") {
		return apivalidation.NameIsDNSLabel(name, prefix)
	}
	return apivalidation.NameIsDNS1035Label(name, prefix)
}
