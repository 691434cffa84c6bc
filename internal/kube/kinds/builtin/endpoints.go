package builtin

import (
	"iter"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type endpointSet = corev1.Endpoints //nolint:staticcheck // Deprecated, and still served.

func endpointSets() *kind.Resource {
	return storedUnder("services/endpoints", kind.Spec[*endpointSet]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "endpoints", Short: []string{"ep"}, Namespaced: true},
		Traits:       kind.Traits{CreateOnUpdate: true, Deprecation: "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"},
		Default: func(set *endpointSet) {
			for _, subset := range set.Subsets {
				for i := range subset.Ports {
					kind.FillZero(&subset.Ports[i].Protocol, corev1.ProtocolTCP)
				}
			}
		},
		Rules: kind.Rules[*endpointSet]{Validate: validateEndpoints, Warn: warnEndpoints},
		Table: kind.Columns(
			kind.Name[*endpointSet](),
			kind.Text("Endpoints", endpointsText).About(doc[endpointSet]("subsets")),
			kind.Age[*endpointSet](),
		),
	})
}

// endpointAddresses yields every address, ready or not.
func endpointAddresses(set *endpointSet) iter.Seq2[*field.Path, corev1.EndpointAddress] {
	return func(yield func(*field.Path, corev1.EndpointAddress) bool) {
		for i, subset := range set.Subsets {
			for j, address := range slices.Concat(subset.Addresses, subset.NotReadyAddresses) {
				name := "addresses"
				if j >= len(subset.Addresses) {
					name, j = "notReadyAddresses", j-len(subset.Addresses)
				}
				if !yield(field.NewPath("subsets").Index(i).Child(name).Index(j), address) {
					return
				}
			}
		}
	}
}

func validateEndpoints(e *kind.Errors, set, old *endpointSet) {
	if old != nil && same(set.Subsets, old.Subsets) { // They may be older than the strict parsing of addresses.
		return
	}
	for at, address := range endpointAddresses(set) {
		if _, ok := checkIP(e, at.Child("ip"), address.IP); !ok {
			e.Invalid(at.Child("ip"), address.IP, "must be a valid IP address")
		}
		checkRoutable(e, at.Child("ip"), address.IP)
		checkIfSet(e, at.Child("hostname"), address.Hostname, validation.IsDNS1123Label)
		checkOptional(e, at.Child("nodeName"), address.NodeName, validation.IsDNS1123Subdomain)
	}
	for i, subset := range set.Subsets {
		at := field.NewPath("subsets").Index(i)
		if len(subset.Addresses)+len(subset.NotReadyAddresses) == 0 {
			e.Required(at, "must specify `addresses` or `notReadyAddresses`")
		}
		for j, port := range subset.Ports {
			at := at.Child("ports").Index(j)
			if len(subset.Ports) > 1 {
				requireText(e, at.Child("name"), port.Name)
			}
			checkIfSet(e, at.Child("name"), port.Name, validation.IsDNS1123Label)
			checkPort(e, at.Child("port"), port.Port)
			checkProtocol(e, at.Child("protocol"), port.Protocol)
			checkAppProtocol(e, at, port.AppProtocol)
		}
	}
}

func warnEndpoints(set, _ *endpointSet) (warnings []string) {
	if set.Labels["endpoints.kubernetes.io/managed-by"] == "endpoint-controller" {
		return nil
	}
	for at, address := range endpointAddresses(set) {
		warnings = append(warnings, warnIP(at.Child("ip"), address.IP)...)
	}
	return warnings
}

func endpointsText(set *endpointSet) string {
	if len(set.Subsets) == 0 {
		return "<none>"
	}
	// Every address is paired with every port, so only those shown are put into words.
	var shown []string
	total := 0
	for _, subset := range set.Subsets {
		pairs := len(subset.Addresses) * max(len(subset.Ports), 1)
		total += pairs
		for i := range min(pairs, shownInCell-len(shown)) {
			text := subset.Addresses[i%len(subset.Addresses)].IP
			if len(subset.Ports) > 0 {
				text = net.JoinHostPort(text, strconv.Itoa(int(subset.Ports[i/len(subset.Addresses)].Port)))
			}
			shown = append(shown, text)
		}
	}
	return joinSome(shown, total)
}
