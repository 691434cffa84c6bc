package level

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"

	"github.com/keelson/keelson/internal/must"
)

// gatesRead returns the gates that the API server's code names in a string. The second result has those that it passes to Enabled.
func gatesRead() (named, asked map[string]bool) {
	named, asked = map[string]bool{}, map[string]bool{}
	word := regexp.MustCompile(`(level\.Enabled\()?"([A-Z]\w+)"`)
	must.Do(filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && filepath.Base(filepath.Dir(path)) != "level" {
			source := string(must.Get(os.ReadFile(path)))
			for _, match := range word.FindAllStringSubmatch(source, -1) {
				asked[match[2]] = asked[match[2]] || match[1] != ""
				// Package gated keeps its gates in tables.
				named[match[2]] = named[match[2]] || match[1] != "" || strings.Contains(source, "gated.") || strings.Contains(source, "package gated")
			}
		}
		return err
	}))
	return named, asked
}

func TestEveryGateThatDiffersIsReadOrListed(t *testing.T) {
	named, asked := gatesRead()
	known := Newest.defaults()
	for _, name := range GateNames() {
		moves := false
		for _, l := range All() {
			gate, _ := l.Gate(name)
			moves = moves || gate.On != known[name]
		}
		switch {
		case listed(name, "library"):
			if _, has := feature.DefaultMutableFeatureGate.GetAllVersioned()[featuregate.Feature(name)]; !has {
				t.Errorf("reach.txt says that a library reads %s, but none has it", name)
			}
		case listed(name, "idle") && asked[name]:
			t.Errorf("%s is read, but reach.txt lists it as idle", name)
		case moves && !named[name] && !listed(name, "idle") && !listed(name, "fixed"):
			t.Errorf("the default of %s differs between the levels: read it with level.Enabled, or list it in reach.txt", name)
		}
	}
	for name, isAsked := range asked {
		if _, has := known[name]; isAsked && !has {
			t.Errorf("the code asks for %s, which is no gate", name)
		}
	}
	for line := range strings.Lines(reach) {
		if _, has := known[strings.TrimSpace(line)]; !has && !strings.ContainsAny(line[:1], "#[\n") {
			t.Errorf("reach.txt lists %q, which is no gate", line)
		}
	}
}

func TestGates(t *testing.T) {
	for _, c := range []struct {
		level Level
		name  string
		on    bool
		reach Reach
	}{
		{34, "ImageVolume", false, Honoured},
		{35, "ImageVolume", true, Honoured},
		{36, "ImageVolume", true, Fixed},
		{34, "EnvFiles", false, Fixed},
		{37, "WatchList", true, Fixed},
		{36, "MemoryQoS", false, Idle},
	} {
		if gate, known := c.level.Gate(c.name); !known || gate.On != c.on || gate.Reach != c.reach || c.level.defaults()[c.name] != c.on {
			t.Errorf("%s at %s is %+v", c.name, c.level, gate)
		}
	}
	// 1.37 has dropped this gate, and has its feature for good.
	if _, known := Level(37).Gate("StatefulSetAutoDeletePVC"); known || !Level(37).defaults()["StatefulSetAutoDeletePVC"] {
		t.Error("a dropped gate is known, or off")
	}
}

func TestEveryLevelHasARelease(t *testing.T) {
	if got := len(strings.Fields(releases)); got != len(All()) {
		t.Fatalf("releases.txt has %d lines for %d levels", got, len(All()))
	}
	for _, l := range All() {
		if !strings.HasPrefix(l.Release(), l.String()+".") {
			t.Errorf("%s follows the release %s", l, l.Release())
		}
	}
}
