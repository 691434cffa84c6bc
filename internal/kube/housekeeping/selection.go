package housekeeping

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// An offer is a controller that can be chosen. Both of its names are kube-controller-manager's, where long ends in "-controller".
type offer struct {
	name, long string
	// account is the ServiceAccount of the real controller.
	account string
	build   func(*house) controller
}

func catalog() []offer {
	return []offer{
		{"garbagecollector", "garbage-collector", "generic-garbage-collector", collectGarbage},
		{"namespace", "namespace", "namespace-controller", emptyNamespaces},
		{"serviceaccount", "serviceaccount", "service-account-controller", provideServiceAccounts},
		{"serviceaccount-token", "serviceaccount-token", "tokens-controller", fillTokenSecrets},
		{"root-ca-cert-publisher", "root-ca-certificate-publisher", "root-ca-cert-publisher", publishRootCA},
		{"clusterrole-aggregation", "clusterrole-aggregation", "clusterrole-aggregation-controller", aggregateRoles},
		{"resourcequota", "resourcequota", "resourcequota-controller", countQuotas},
		{"pvc-protection", "persistentvolumeclaim-protection", "pvc-protection-controller", protectClaims},
		{"pv-protection", "persistentvolume-protection", "pv-protection-controller", protectVolumes},
		{"vac-protection", "volumeattributesclass-protection", "volumeattributesclass-protection-controller", protectAttributesClasses},
	}
}

// Names returns the name of every controller.
func Names() (names []string) {
	for _, c := range catalog() {
		names = append(names, c.name)
	}
	return names
}

// A Selection is a choice of controllers, and the value of a flag. The zero value is none.
type Selection struct{ names sets.Set[string] }

// All selects every controller.
func All() Selection { return Selection{sets.New(Names()...)} }

// Set takes a list with commas: "all" or "*", "none", a name, or "-name" to leave one out.
// A list that only leaves out starts from all.
func (s *Selection) Set(list string) error {
	chosen, dropped, chooses := sets.New[string](), sets.New[string](), false
	for word := range strings.SplitSeq(list, ",") {
		word = strings.TrimSpace(word)
		name, drop := strings.CutPrefix(word, "-")
		chooses = chooses || !drop
		at := slices.IndexFunc(catalog(), func(c offer) bool { return name == c.name || strings.TrimSuffix(name, "-controller") == c.long })
		switch {
		case word == "all" || word == "*":
			chosen.Insert(Names()...)
		case word == "none" || word == "":
		case at < 0:
			return fmt.Errorf("there is no controller %q: choose all, none, or from %s", name, strings.Join(Names(), ", "))
		case drop:
			dropped.Insert(catalog()[at].name)
		default:
			chosen.Insert(catalog()[at].name)
		}
	}
	if !chooses {
		chosen = All().names
	}
	s.names = chosen.Difference(dropped)
	return nil
}

// String gives a list that Set takes.
func (s *Selection) String() string {
	switch len(s.names) {
	case 0:
		return "none"
	case len(catalog()):
		return "all"
	}
	return strings.Join(sets.List(s.names), ",")
}

// Type names the flag's value in help.
func (*Selection) Type() string { return "list" }
