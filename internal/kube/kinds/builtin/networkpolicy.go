package builtin

import (
	corev1 "k8s.io/api/core/v1"
	extensions "k8s.io/api/extensions/v1beta1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type networkPolicy = networkingv1.NetworkPolicy

func networkPolicies() *kind.Resource {
	return kind.Single(kind.Spec[*networkPolicy]{
		GroupVersion: networkingv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "networkpolicies", Short: []string{"netpol"}, Namespaced: true},
		Default:      defaultNetworkPolicy,
		Generation:   specChanged[*networkPolicy],
		Rules:        kind.Rules[*networkPolicy]{Validate: validateNetworkPolicy, Warn: warnNetworkPolicy},
		Table: kind.Columns(
			kind.Name[*networkPolicy](),
			kind.Text("Pod-Selector", func(p *networkPolicy) string { return metav1.FormatLabelSelector(&p.Spec.PodSelector) }).
				About(lateDoc[extensions.NetworkPolicySpec, networkingv1.NetworkPolicySpec]("podSelector")),
			kind.Age[*networkPolicy](),
		),
	})
}

// A trafficRule is an ingress or an egress rule, which differ only in their fields' names.
type trafficRule struct {
	portsAt, peersAt *field.Path
	ports            []networkingv1.NetworkPolicyPort
	peers            []networkingv1.NetworkPolicyPeer
}

func trafficRules(p *networkPolicy) (rules []trafficRule) {
	for i, rule := range p.Spec.Ingress {
		at := specPath.Child("ingress").Index(i)
		rules = append(rules, trafficRule{at.Child("ports"), at.Child("from"), rule.Ports, rule.From})
	}
	for i, rule := range p.Spec.Egress {
		at := specPath.Child("egress").Index(i)
		rules = append(rules, trafficRule{at.Child("ports"), at.Child("to"), rule.Ports, rule.To})
	}
	return rules
}

func defaultNetworkPolicy(p *networkPolicy) {
	for _, rule := range trafficRules(p) {
		for i := range rule.ports {
			kind.Fill(&rule.ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	if len(p.Spec.PolicyTypes) == 0 {
		p.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(p.Spec.Egress) > 0 {
			p.Spec.PolicyTypes = append(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
}

func validateNetworkPolicy(e *kind.Errors, p, old *networkPolicy) {
	checkSelector(e, specPath.Child("podSelector"), &p.Spec.PodSelector)
	stored := blockCIDRs(old)
	for _, rule := range trafficRules(p) {
		for i, port := range rule.ports {
			checkTrafficPort(e, rule.portsAt.Index(i), port)
		}
		for i, peer := range rule.peers {
			checkTrafficPeer(e, rule.peersAt.Index(i), peer, stored)
		}
	}
	at := specPath.Child("policyTypes")
	if len(p.Spec.PolicyTypes) > 2 {
		e.Invalid(at, p.Spec.PolicyTypes, "may not specify more than two policyTypes")
		return
	}
	for i, policyType := range p.Spec.PolicyTypes {
		kind.OneOf(e, at.Index(i), policyType, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
	}
}

// blockCIDRs returns the prefixes of a stored policy, which may be older than their strict parsing. p may be nil.
func blockCIDRs(p *networkPolicy) sets.Set[string] {
	if p == nil {
		return nil
	}
	cidrs := sets.New[string]()
	for _, rule := range trafficRules(p) {
		for _, peer := range rule.peers {
			if block := peer.IPBlock; block != nil {
				cidrs.Insert(block.CIDR).Insert(block.Except...)
			}
		}
	}
	return cidrs
}

func checkTrafficPort(e *kind.Errors, at *field.Path, port networkingv1.NetworkPolicyPort) {
	kind.OneOf(e, at.Child("protocol"), *port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
	if port.Port != nil {
		checkPortOrName(e, at.Child("port"), *port.Port)
	}
	switch at, end := at.Child("endPort"), port.EndPort; {
	case end == nil:
	case port.Port == nil:
		e.Invalid(at, *end, "may not be specified when `port` is not specified")
	case port.Port.Type == intstr.String:
		e.Invalid(at, *end, "may not be specified when `port` is non-numeric")
	default:
		if *end < port.Port.IntVal {
			e.Invalid(at, port.Port.IntVal, "must be greater than or equal to `port`")
		}
		checkPort(e, at, *end)
	}
}

func checkTrafficPeer(e *kind.Errors, at *field.Path, peer networkingv1.NetworkPolicyPeer, stored sets.Set[string]) {
	checkSelector(e, at.Child("podSelector"), peer.PodSelector)
	checkSelector(e, at.Child("namespaceSelector"), peer.NamespaceSelector)
	selects := peer.PodSelector != nil || peer.NamespaceSelector != nil
	if peer.IPBlock == nil {
		if !selects {
			e.Required(at, "must specify a peer")
		}
		return
	}
	checkIPBlock(e, at.Child("ipBlock"), peer.IPBlock, stored)
	if selects {
		e.Forbidden(at, "may not specify both ipBlock and another peer")
	}
}

func checkIPBlock(e *kind.Errors, at *field.Path, block *networkingv1.IPBlock, stored sets.Set[string]) {
	if block.CIDR == "" {
		e.Required(at.Child("cidr"), "")
		return
	}
	if !stored.Has(block.CIDR) {
		checkCIDR(e, at.Child("cidr"), block.CIDR)
	}
	_, outer, err := netutils.ParseCIDRSloppy(block.CIDR)
	if err != nil {
		return
	}
	outerBits, _ := outer.Mask.Size()
	for i, except := range block.Except {
		at := at.Child("except").Index(i)
		if !stored.Has(except) {
			checkCIDR(e, at, except)
		}
		if _, inner, err := netutils.ParseCIDRSloppy(except); err == nil {
			if bits, _ := inner.Mask.Size(); !outer.Contains(inner.IP) || bits <= outerBits {
				e.Invalid(at, except, "must be a strict subset of `cidr`")
			}
		}
	}
}

func warnNetworkPolicy(p, _ *networkPolicy) (warnings []string) {
	for _, rule := range trafficRules(p) {
		for i, peer := range rule.peers {
			if peer.IPBlock == nil {
				continue
			}
			at := rule.peersAt.Index(i).Child("ipBlock")
			warnings = append(warnings, warnCIDR(at.Child("cidr"), peer.IPBlock.CIDR)...)
			for j, except := range peer.IPBlock.Except {
				warnings = append(warnings, warnCIDR(at.Child("except").Index(j), except)...)
			}
		}
	}
	return warnings
}
