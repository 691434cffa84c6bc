package admission

import (
	"testing"

	"github.com/keelson/keelson/internal/kube/model/level"
)

func TestThePluginsAreThoseOfTheLevels(t *testing.T) {
	used := map[string]bool{}
	for _, l := range level.All() {
		for _, p := range l.Plugins() {
			if used[p.Name] = true; builders[p.Name] == nil {
				t.Errorf("%s has the plugin %s: build it, or list it as inert", l, p.Name)
			}
		}
	}
	for name := range builders {
		if !used[name] {
			t.Errorf("no level has the plugin %s: remove it", name)
		}
	}
}
