package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type ingress = networkingv1.Ingress

const ingressClassAnnotation = "kubernetes.io/ingress.class"

func ingresses() *kind.Resource {
	return storedUnder("ingress", kind.Spec[*ingress]{
		GroupVersion: networkingv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "ingresses", Short: []string{"ing"}, Namespaced: true},
		Generation:   specChanged[*ingress],
		Rules:        rulesWithStatus(validateIngress, warnIngress),
		Table: kind.Columns(
			kind.Name[*ingress](),
			kind.Text("Class", func(i *ingress) string { return ptr.Deref(i.Spec.IngressClassName, "<none>") }).
				About("The name of the IngressClass resource that should be used for additional configuration"),
			kind.Text("Hosts", ingressHosts).About("Hosts that incoming requests are matched against before the ingress rule"),
			kind.Text("Address", ingressAddresses).About("Address is a list containing ingress points for the load-balancer"),
			kind.Text("Ports", ingressPorts).About("Ports of TLS configurations that open"),
			kind.Age[*ingress](),
		),
		Subresources: []kind.Subresource{kind.View("status", kind.Rules[*ingress]{
			Prepare: keepSpec[*ingress], Validate: validateIngressStatus, Warn: warnIngressStatus, Ignores: []string{"spec"},
		})},
	})
}

func validateIngress(e *kind.Errors, ing, old *ingress) {
	spec := &ing.Spec
	if len(spec.Rules) == 0 && spec.DefaultBackend == nil {
		e.Invalid(specPath, spec.Rules, "either `defaultBackend` or `rules` must be specified")
	}
	if spec.DefaultBackend != nil {
		checkIngressBackend(e, specPath.Child("defaultBackend"), spec.DefaultBackend)
	}
	for i, rule := range spec.Rules {
		checkIngressRule(e, specPath.Child("rules").Index(i), rule)
	}
	// Early versions took any name for a Secret, and such an Ingress must stay editable.
	lax := old != nil && slices.ContainsFunc(old.Spec.TLS, func(t networkingv1.IngressTLS) bool {
		return t.SecretName != "" && len(validation.IsDNS1123Subdomain(t.SecretName)) > 0
	})
	for i, tls := range spec.TLS {
		at := specPath.Child("tls").Index(i)
		for j, host := range tls.Hosts {
			checkFormat(e, at.Child("hosts").Index(j), host, isIngressHost)
		}
		if !lax {
			checkIfSet(e, at.Child("secretName"), tls.SecretName, validation.IsDNS1123Subdomain)
		}
	}
	checkOptional(e, specPath.Child("ingressClassName"), spec.IngressClassName, validation.IsDNS1123Subdomain)
	if class, ok := ing.Annotations[ingressClassAnnotation]; ok && old == nil && class != ptr.Deref(spec.IngressClassName, class) {
		e.Invalid(field.NewPath("annotations", ingressClassAnnotation), class, "must match `ingressClassName` when both are specified")
	}
}

func isIngressHost(host string) []string {
	if strings.Contains(host, "*") {
		return validation.IsWildcardDNS1123Subdomain(host)
	}
	return validation.IsDNS1123Subdomain(host)
}

func checkIngressRule(e *kind.Errors, at *field.Path, rule networkingv1.IngressRule) {
	if _, isIP := parseIP(rule.Host); isIP {
		e.Invalid(at.Child("host"), rule.Host, "must be a DNS name, not an IP address")
	}
	checkIfSet(e, at.Child("host"), rule.Host, isIngressHost)
	if rule.HTTP == nil {
		return
	}
	at = at.Child("http", "paths")
	if len(rule.HTTP.Paths) == 0 {
		e.Required(at, "")
	}
	for i, path := range rule.HTTP.Paths {
		if path.PathType == nil {
			e.Required(at.Index(i).Child("pathType"), "pathType must be specified")
			continue
		}
		checkIngressPath(e, at.Index(i), path.Path, *path.PathType)
		checkIngressBackend(e, at.Index(i).Child("backend"), &path.Backend)
	}
}

func checkIngressPath(e *kind.Errors, at *field.Path, path string, pathType networkingv1.PathType) {
	kind.OneOf(e, at.Child("pathType"), pathType, networkingv1.PathTypeExact, networkingv1.PathTypeImplementationSpecific, networkingv1.PathTypePrefix)
	strict := pathType == networkingv1.PathTypeExact || pathType == networkingv1.PathTypePrefix
	at = at.Child("path")
	if (strict || pathType == networkingv1.PathTypeImplementationSpecific && path != "") && !strings.HasPrefix(path, "/") {
		e.Invalid(at, path, "must be an absolute path")
	}
	if !strict {
		return
	}
	for _, part := range []string{"//", "/./", "/../", "%2f", "%2F"} {
		if strings.Contains(path, part) {
			e.Invalid(at, path, fmt.Sprintf("must not contain '%s'", part))
		}
	}
	for _, suffix := range []string{"/..", "/."} {
		if strings.HasSuffix(path, suffix) {
			e.Invalid(at, path, fmt.Sprintf("cannot end with '%s'", suffix))
		}
	}
}

func checkIngressBackend(e *kind.Errors, at *field.Path, backend *networkingv1.IngressBackend) {
	switch service := backend.Service; {
	case service != nil && backend.Resource != nil:
		e.Invalid(at, "", "cannot set both resource and service backends")
	case backend.Resource != nil:
		checkTypedReference(e, at.Child("resource"), *backend.Resource)
	case service == nil:
		e.Invalid(at, "", "resource or service backend is required")
	default:
		requireFormat(e, at.Child("service", "name"), service.Name, func(name string) []string { return serviceNameFormat(name, false) })
		switch port := service.Port; {
		case port.Name != "" && port.Number != 0:
			e.Invalid(at, "", "cannot set both port name & port number")
		case port.Name != "":
			checkFormat(e, at.Child("service", "port", "name"), port.Name, validation.IsValidPortName)
		case port.Number != 0:
			checkPort(e, at.Child("service", "port", "number"), port.Number)
		default:
			e.Required(at, "port name or number is required")
		}
	}
}

func checkTypedReference(e *kind.Errors, at *field.Path, ref corev1.TypedLocalObjectReference) {
	checkOptional(e, at.Child("apiGroup"), ref.APIGroup, validation.IsDNS1123Subdomain)
	requireFormat(e, at.Child("kind"), ref.Kind, content.IsPathSegmentName)
	requireFormat(e, at.Child("name"), ref.Name, content.IsPathSegmentName)
}

func validateIngressStatus(e *kind.Errors, ing, old *ingress) {
	before := mapped(old.Status.LoadBalancer.Ingress, func(i networkingv1.IngressLoadBalancerIngress) string { return i.IP })
	for i, address := range ing.Status.LoadBalancer.Ingress {
		checkBalancerAddress(e, statusPath.Child("loadBalancer", "ingress").Index(i), address.IP, address.Hostname, before)
	}
}

func warnIngress(ing, old *ingress) []string {
	if _, annotated := ing.Annotations[ingressClassAnnotation]; annotated && old == nil && ing.Spec.IngressClassName == nil {
		return []string{fmt.Sprintf("annotation %q is deprecated, please use 'spec.ingressClassName' instead", ingressClassAnnotation)}
	}
	return nil
}

func warnIngressStatus(ing, _ *ingress) (warnings []string) {
	for i, address := range ing.Status.LoadBalancer.Ingress {
		warnings = append(warnings, warnIP(statusPath.Child("loadBalancer", "ingress").Index(i), address.IP)...)
	}
	return warnings
}

func ingressHosts(ing *ingress) string {
	var hosts []string
	for _, rule := range ing.Spec.Rules {
		if len(hosts) == shownInCell {
			return joinSome(hosts, len(ing.Spec.Rules))
		}
		if rule.Host != "" {
			hosts = append(hosts, rule.Host)
		}
	}
	return cmp.Or(strings.Join(hosts, ","), "*")
}

func ingressAddresses(ing *ingress) string {
	addresses := mapped(ing.Status.LoadBalancer.Ingress, func(a networkingv1.IngressLoadBalancerIngress) string { return cmp.Or(a.IP, a.Hostname) })
	return strings.Join(sets.List(sets.New(addresses...).Delete("")), ",")
}

func ingressPorts(ing *ingress) string {
	if len(ing.Spec.TLS) > 0 {
		return "80, 443"
	}
	return "80"
}
