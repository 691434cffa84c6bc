package flags

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/kube/model/level"
)

func parseGates(settings []string) (wanted map[string]bool, err error) {
	wanted = map[string]bool{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(setting), "kube:"), "=")
		if name == "" {
			continue
		}
		if wanted[strings.TrimSpace(name)], err = strconv.ParseBool(strings.TrimSpace(value)); err != nil {
			return nil, fmt.Errorf("%q is not of the form Name=true or Name=false", setting)
		}
	}
	return wanted, nil
}

// changedGates returns the gates that are set against the level's defaults, and that Keelson honours.
// The error is a noEffect if the only other changes are to gates that no API server reads.
func changedGates(l level.Level, settings []string) (changed map[string]bool, err error) {
	wanted, err := parseGates(settings)
	if err != nil {
		return nil, err
	}
	changed = map[string]bool{}
	var refused, idle []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		switch gate, known := l.Gate(name); {
		case name == "AllAlpha" && !wanted[name]:
		case name == "AllAlpha" || name == "AllBeta": // Either value of AllBeta changes some gates.
			refused = append(refused, fmt.Sprintf("%s can't be %t in Keelson: name single gates", name, wanted[name]))
		case !known:
			refused = append(refused, noSuchGate(l, name))
		case gate.On == wanted[name]:
		case gate.Reach == level.Fixed:
			refused = append(refused, fmt.Sprintf("%s can't be %t in Keelson at %s%s", name, wanted[name], l, whyFixed(name, gate)))
		case gate.Reach == level.Honoured:
			changed[name] = wanted[name]
		default:
			idle = append(idle, name)
		}
	}
	if len(refused) == 0 {
		refused = unmetNeeds(l, wanted)
	}
	if len(refused) > 0 {
		return changed, errors.New(strings.Join(refused, "; "))
	}
	if len(idle) > 0 {
		return changed, noEffect("these gates change nothing that an API server answers: " + strings.Join(idle, ", "))
	}
	return changed, nil
}

// noSuchGate says where a gate that one level lacks can be had.
func noSuchGate(l level.Level, name string) string {
	if having := levelsWhere(name, func(level.FeatureGate) bool { return true }); having != "" {
		return fmt.Sprintf("%s is no gate of Kubernetes %s, only of %s", name, l, having)
	}
	return fmt.Sprintf("%s is no gate of Kubernetes %s to %s: check its spelling", name, level.Oldest, level.Newest)
}

func whyFixed(name string, gate level.FeatureGate) (reason string) {
	if gate.Stage == "alpha" || gate.Stage == "locked" {
		reason = ", where it is " + gate.Stage
	}
	reason += ": leave it out"
	if others := levelsWhere(name, func(other level.FeatureGate) bool { return other.On != gate.On || other.Reach == level.Honoured }); others != "" {
		reason += ", or serve one of " + others
	}
	return reason
}

func levelsWhere(name string, holds func(level.FeatureGate) bool) string {
	return level.Where(func(l level.Level) bool {
		gate, known := l.Gate(name)
		return known && holds(gate)
	})
}

// unmetNeeds finds the gates that the flag would leave on without one that they need.
func unmetNeeds(l level.Level, wanted map[string]bool) (unmet []string) {
	if len(wanted) == 0 || l == 34 { // Gates have had needs since 1.35.
		return nil
	}
	isOn := func(name string) bool {
		if on, given := wanted[name]; given {
			return on
		}
		gate, _ := l.Gate(name)
		return gate.On
	}
	for _, name := range level.GateNames() {
		gate, known := l.Gate(name)
		if !known || gate.Reach == level.Idle || !isOn(name) {
			continue
		}
		for _, needed := range gate.Needs {
			_, given := wanted[name]
			if _, neededGiven := wanted[needed]; (given && !gate.On || neededGiven) && !isOn(needed) {
				unmet = append(unmet, fmt.Sprintf("%s needs %s: switch both on or both off", name, needed))
			}
		}
	}
	return unmet
}
