package level

import (
	_ "embed"
	"strings"

	"k8s.io/apiserver/pkg/util/feature"
)

// gates has a line for each feature gate, sorted: its name, on or off by default, and its Reach, with tabs between.
//
//go:embed gates.tsv
var gates string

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

// A FeatureGate is one of the level's gates.
type FeatureGate struct {
	On    bool
	Reach Reach
}

// Gate looks a feature gate up.
func Gate(name string) (gate FeatureGate, known bool) {
	line, known := lookUp(gates, name)
	state, reach, _ := strings.Cut(line, "\t")
	return FeatureGate{On: state == "on", Reach: Reach(reach)}, known
}

// EnableLibraryGate turns on a gate that the libraries read, for the whole process.
func EnableLibraryGate(name string) error {
	Apply()
	return feature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{name: true})
}
