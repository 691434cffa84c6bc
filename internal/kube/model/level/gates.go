package level

import (
	_ "embed"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/util/feature"
)

// gates has a line for each feature gate, sorted, with tabs between: its name, its stage and default at
// each level, such as beta:on, and the gates that it needs.
//
//go:embed gates.tsv
var gates string

// reach lists, under a heading each, the gates that are idle and those that only the libraries read.
//
//go:embed reach.txt
var reach string

// A Reach says what changing a gate would do in Keelson.
type Reach string

const (
	// Fixed gates shape what an API server answers, and Keelson has only their defaults.
	Fixed Reach = "fixed"
	// Honoured gates can be changed.
	Honoured Reach = "honoured"
	// Idle gates are for other components, or for inner workings of kube-apiserver that Keelson lacks.
	Idle Reach = "idle"
)

// A FeatureGate is a gate as one level has it.
type FeatureGate struct {
	On bool
	// Stage is alpha, beta, ga, deprecated or locked.
	Stage string
	Reach Reach
	// Needs are the gates that must be on if this one is.
	Needs []string
}

// Gate looks a feature gate up.
func (l Level) Gate(name string) (gate FeatureGate, known bool) {
	line, _, _ := strings.Cut(from(gates, name), "\n")
	line, known = strings.CutPrefix(line, name+"\t")
	if !known {
		return gate, false
	}
	cells := strings.Split(line, "\t")
	states, needs := cells[:len(All())], cells[len(All()):]
	stage, state, _ := strings.Cut(states[l-Oldest], ":")
	gate = FeatureGate{On: state == "on", Stage: stage, Reach: Fixed, Needs: needs}
	switch {
	case listed(name, "idle"):
		gate.Reach = Idle
	case stage == "locked" || stage == "alpha" || listed(name, "fixed") || !gate.On && listed(name, "one-way"):
	case differs(states) || listed(name, "honoured"):
		// Where the levels differ, the code for both values is there.
		gate.Reach = Honoured
	}
	return gate, stage != "absent"
}

func differs(states []string) bool {
	isOn := func(state string) bool { return strings.HasSuffix(state, ":on") }
	return slices.ContainsFunc(states, func(state string) bool { return isOn(state) != isOn(states[0]) })
}

// listed reports whether reach.txt has a gate under a heading.
func listed(name, heading string) bool {
	_, section, _ := strings.Cut(reach, "["+heading+"]")
	section, _, _ = strings.Cut(section, "\n[")
	return strings.Contains(section, "\n"+name+"\n")
}

// defaults says of every gate of every level whether its feature is on at this one.
func (l Level) defaults() map[string]bool {
	on := make(map[string]bool, strings.Count(gates, "\n"))
	for line := range strings.Lines(gates) {
		name, states, _ := strings.Cut(line, "\t")
		for range l - Oldest {
			_, states, _ = strings.Cut(states, "\t")
		}
		_, state, _ := strings.Cut(states, ":")
		on[name] = strings.HasPrefix(state, "on")
	}
	return on
}

// EnableLibraryGate turns on a gate for library code that must run before the level is known.
func EnableLibraryGate(name string) error {
	return feature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{name: true})
}

// GateNames returns the gates of all levels, sorted.
func GateNames() []string { return keys(gates) }
