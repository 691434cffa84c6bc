package flags

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// changedGates returns the gates that are set against their defaults, and that Keelson honours.
// The error is a noEffect if the only other changes are to gates that no API server reads.
func changedGates(settings []string) (changed map[string]bool, err error) {
	wanted := map[string]bool{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(setting), "kube:"), "=")
		if name == "" {
			continue
		}
		if wanted[strings.TrimSpace(name)], err = strconv.ParseBool(strings.TrimSpace(value)); err != nil {
			return nil, fmt.Errorf("%q is not of the form Name=true or Name=false", setting)
		}
	}
	changed = map[string]bool{}
	var refused, idle []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		switch gate, known := level.Gate(name); {
		case !known:
			refused = append(refused, fmt.Sprintf("%s is no gate of Kubernetes %s", name, level.Version))
		case name == "AllBeta" || gate.On != wanted[name] && gate.Reach == level.Fixed: // Either value of AllBeta changes some gates.
			refused = append(refused, fmt.Sprintf("%s can't be %t in Keelson", name, wanted[name]))
		case gate.On == wanted[name]:
		case gate.Reach == level.Honoured:
			changed[name] = true
		default:
			idle = append(idle, name)
		}
	}
	if len(refused) > 0 {
		return nil, fmt.Errorf("%s: leave out what isn't the default of %s", strings.Join(refused, "; "), level.Version)
	}
	if len(idle) > 0 {
		return changed, noEffect("these gates change nothing that an API server answers: " + strings.Join(idle, ", "))
	}
	return changed, nil
}
