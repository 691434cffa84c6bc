package harness

import (
	"os"
	"slices"
	"testing"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// Every Keelson that a test starts inherits the variable, and so serves the level of the kube-apiserver beside it.
// Unless a test or its caller says otherwise, that is the oldest, whose kubectl and controllers are installed.
func init() {
	if os.Getenv(level.Variable) == "" {
		_ = os.Setenv(level.Variable, level.Oldest.String()) // The name is valid.
	}
}

// Level returns the API level of the planes that are started now.
func Level() level.Level {
	l, err := level.FromEnvironment()
	if err != nil {
		panic(err)
	}
	return l
}

// UseLevel sets the level of the planes, Keelson and the reference alike, that the test starts from now on.
func UseLevel(t testing.TB, l level.Level) { t.Setenv(level.Variable, l.String()) }

// AtLiveLevels runs a subtest at each level whose kube-apiserver CI builds, the oldest and the newest.
// With the variable KEELSON_ALL_LEVELS set, it runs one at every level.
func AtLiveLevels(t *testing.T, test func(*testing.T)) {
	levels := []level.Level{level.Oldest, level.Newest}
	if os.Getenv("KEELSON_ALL_LEVELS") != "" {
		levels = level.All()
	}
	for _, l := range levels {
		t.Run(l.String(), func(t *testing.T) {
			UseLevel(t, l)
			test(t)
		})
	}
}

// installedName gives kube-apiserver the suffix of the level, which the oldest goes without.
func installedName(program string) string {
	if l := Level(); program == "kube-apiserver" && l > level.Oldest {
		return program + "-" + l.String()
	}
	return program
}

// Args returns the command line of the plane's API server.
func (p *Plane) Args() []string { return slices.Clone(p.argv) }
