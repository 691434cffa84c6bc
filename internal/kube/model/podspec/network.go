package podspec

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// The limits of resolv.conf.
const (
	maxNameservers = 3
	maxSearches    = 32
	maxSearchChars = 2048
)

func (c *checker) ports(container *field.Path, ports []corev1.ContainerPort) {
	names := seen[string]{}
	for i, port := range ports {
		at := container.Child("ports").Index(i)
		if port.Name != "" && formatted(c.Errors, at, "name", port.Name, validation.IsValidPortName) && names.again(port.Name) {
			c.Duplicate(at.Child("name"), port.Name)
		}
		if port.ContainerPort == 0 {
			c.Required(at.Child("containerPort"), "")
		} else {
			formatted(c.Errors, at, "containerPort", port.ContainerPort, portNumber)
		}
		if port.HostPort != 0 {
			formatted(c.Errors, at, "hostPort", port.HostPort, portNumber)
		}
		choice(c.Errors, at, "protocol", port.Protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
	}
}

// hostPorts reports a host port that is taken twice by containers that run at the same time.
func (c *checker) hostPorts(list *field.Path, containers []corev1.Container) {
	taken := seen[string]{}
	for i := range containers {
		for j, port := range containers[i].Ports {
			if port.HostPort == 0 {
				continue
			}
			if key := fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort); taken.again(key) {
				c.Duplicate(list.Index(i).Child("ports").Index(j).Child("hostPort"), key)
			}
		}
	}
}

func (c *checker) hostNetwork(spec *field.Path) {
	if !c.spec.HostNetwork {
		return
	}
	for i := range c.spec.Containers {
		for j, port := range c.spec.Containers[i].Ports {
			// A template may leave the host port for the Pod's defaults to fill.
			if port.HostPort != port.ContainerPort && (c.isPod || port.HostPort != 0) {
				c.Invalid(spec.Child("containers").Index(i).Child("ports").Index(j).Child("hostPort"), port.HostPort,
					"must match `containerPort` when `hostNetwork` is true")
			}
		}
	}
}

func (c *checker) dns(at *field.Path) {
	spec := c.spec
	choice(c.Errors, at, "dnsPolicy", spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)
	optional(c.Errors, at, "hostname", spec.Hostname, validation.IsDNS1123Label)
	optional(c.Errors, at, "subdomain", spec.Subdomain, validation.IsDNS1123Label)
	if name := spec.HostnameOverride; name != nil {
		hostnameOverride(c.Errors, at.Child("hostnameOverride"), *name, spec)
	}
	for i, alias := range spec.HostAliases {
		at := at.Child("hostAliases").Index(i)
		LegacyIP(c.Errors, at.Child("ip"), alias.IP)
		for j, name := range alias.Hostnames {
			c.Invalid(at.Child("hostnames").Index(j), name, validation.IsDNS1123Subdomain(name)...)
		}
	}
	switch {
	case spec.DNSPolicy == corev1.DNSNone && spec.DNSConfig == nil:
		c.Required(at.Child("dnsConfig"), "must provide `dnsConfig` when `dnsPolicy` is None")
	case spec.DNSPolicy == corev1.DNSNone && len(spec.DNSConfig.Nameservers) == 0:
		c.Required(at.Child("dnsConfig", "nameservers"), "must provide at least one DNS nameserver when `dnsPolicy` is None")
	case spec.DNSConfig != nil:
		c.dnsConfig(at.Child("dnsConfig"), spec.DNSConfig)
	}
}

func hostnameOverride(e *kind.Errors, at *field.Path, name string, spec *corev1.PodSpec) {
	const maxHostname = 64 // The kernel's limit.
	if isTrue(spec.SetHostnameAsFQDN) {
		e.Forbidden(at, "may not be specified when setHostnameAsFQDN is true")
	}
	if spec.HostNetwork {
		e.Forbidden(at, "may not be specified when hostNetwork is true")
	}
	atMostBytes(e, at, name, maxHostname)
	e.Invalid(at, name, validation.IsDNS1123Subdomain(name)...)
}

func (c *checker) dnsConfig(at *field.Path, config *corev1.PodDNSConfig) {
	servers, searches := at.Child("nameservers"), at.Child("searches")
	if len(config.Nameservers) > maxNameservers {
		c.Invalid(servers, config.Nameservers, fmt.Sprintf("must not have more than %d nameservers", maxNameservers))
	}
	for i, server := range config.Nameservers {
		LegacyIP(c.Errors, servers.Index(i), server)
	}
	if len(config.Searches) > maxSearches {
		c.Invalid(searches, config.Searches, fmt.Sprintf("must not have more than %d search paths", maxSearches))
	}
	if len(strings.Join(config.Searches, " ")) > maxSearchChars {
		c.Invalid(searches, config.Searches, fmt.Sprintf("must not have more than %d characters (including spaces) in the search list", maxSearchChars))
	}
	for i, search := range config.Searches {
		if search != "." {
			search = strings.TrimSuffix(search, ".")
			c.Invalid(searches.Index(i), search, validation.IsDNS1123SubdomainWithUnderscore(search)...)
		}
	}
	for i, option := range config.Options {
		if option.Name == "" {
			c.Required(at.Child("options").Index(i), "must not be empty")
		}
	}
}
