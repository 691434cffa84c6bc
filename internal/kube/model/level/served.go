package level

import (
	"fmt"
	"maps"
	"os"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/feature"
	basecompatibility "k8s.io/component-base/compatibility"
	"k8s.io/component-base/featuregate"
)

// Variable names the environment variable that holds the default level.
const Variable = "KEELSON_API_LEVEL"

// A Choice is a level, and the gates that are set against its defaults.
type Choice struct {
	Level    Level
	Switched map[string]bool
}

// settled is a choice that is in force.
type settled struct {
	Choice
	enabled map[string]bool // Has every gate of every level.
}

var (
	inForce  atomic.Pointer[settled]
	applying sync.Mutex
)

// Served returns the level of this process.
func Served() Level { return current().Level }

// AtLeast reports whether the served level is l or a later one. It is for changes that came without a gate.
func AtLeast(l Level) bool { return Served() >= l }

// Enabled reports whether a feature gate is on. A gate that the level has yet to get is off, and one
// that it has dropped stays as it last was. It costs one look into a map, and panics on a name that no level has.
// Never call it while a package is initialized: the level hasn't been chosen then.
func Enabled(gate string) bool {
	on, known := current().enabled[gate]
	if !known {
		panic("no API level has the feature gate " + gate)
	}
	return on
}

// current gives a process that has applied no choice, such as a test, the level in the environment, or else the oldest.
func current() *settled {
	if s := inForce.Load(); s != nil {
		return s
	}
	l, err := FromEnvironment()
	if err == nil {
		err = Apply(Choice{Level: max(l, Oldest)})
	}
	if inForce.Load() == nil {
		panic(err)
	}
	return inForce.Load()
}

// FromEnvironment returns the level that Variable names, or zero if it is empty.
func FromEnvironment() (Level, error) {
	text := os.Getenv(Variable)
	if text == "" {
		return 0, nil
	}
	l, err := Parse(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", Variable, err)
	}
	return l, nil
}

// Apply puts a choice in force for the whole process, the libraries included, so call it before any of them is used.
// A second call can only repeat the first.
func Apply(choice Choice) error {
	applying.Lock()
	defer applying.Unlock()
	if s := inForce.Load(); s != nil {
		if s.Level != choice.Level || !maps.Equal(s.Switched, choice.Switched) {
			return fmt.Errorf("this process already serves API level %s with the gates %v", s.Level, s.Switched)
		}
		return nil
	}
	s := &settled{choice, choice.Level.defaults()}
	maps.Copy(s.enabled, choice.Switched)
	if err := s.setLibraries(); err != nil {
		return fmt.Errorf("set the libraries to API level %s: %w", choice.Level, err)
	}
	inForce.Store(s)
	return nil
}

// setLibraries gives the libraries the level's gates. New CEL expressions must be valid one level
// earlier, so that a server of that level can share the store.
func (s *settled) setLibraries() error {
	served := version.MajorMinor(1, uint(s.Level))
	oldestPeer := served.SubtractMinor(1)
	effective := compatibility.DefaultComponentGlobalsRegistry.EffectiveVersionFor(basecompatibility.DefaultKubeComponent).(basecompatibility.MutableEffectiveVersion)
	effective.SetEmulationVersion(served)
	effective.SetMinCompatibilityVersion(oldestPeer)
	gates := feature.DefaultMutableFeatureGate
	if err := gates.SetEmulationVersionAndMinCompatibilityVersion(served, oldestPeer); err != nil || len(s.Switched) == 0 {
		return err
	}
	known, switched := gates.GetAll(), maps.Clone(s.Switched)
	maps.DeleteFunc(switched, func(name string, _ bool) bool {
		_, read := known[featuregate.Feature(name)]
		return !read
	})
	return gates.SetFromMap(switched)
}
