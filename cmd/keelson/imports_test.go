package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/must"
)

const module = "github.com/keelson/keelson/"

// Each name in a rule stands for a package and all below it.
var importRules = []struct {
	why string
	// from is empty for a rule that binds every package, libraries included.
	from, except, never []string
}{
	{
		why:   "Keelson replaces these; the references live in compat/",
		never: []string{"k8s.io/kubernetes", "go.etcd.io/etcd/server"},
	},
	{
		why:   "the store knows nothing of Kubernetes",
		from:  []string{"internal/store", "internal/etcdapi", "internal/snapshot"},
		never: []string{"internal/kube", "internal/operator", "k8s.io", "sigs.k8s.io/controller-runtime"},
	},
	{
		why:    "the API server reaches a store only through pipeline/storage",
		from:   []string{"internal/kube"},
		except: []string{"internal/kube/pipeline/storage", "internal/kube/pipeline/registry/registrytest"},
		never:  []string{"internal/store", "internal/etcdapi", "internal/operator", "go.etcd.io/etcd/client"},
	},
	{
		why:   "the operator knows stores only through the etcd client",
		from:  []string{"internal/operator"},
		never: []string{"internal/store", "internal/etcdapi", "internal/kube"},
	},
	{
		why:   "kinds and controllers reach objects through kind.API, and don't know the pipeline",
		from:  []string{"internal/kube/kinds", "internal/kube/housekeeping", "internal/simulate"},
		never: []string{"internal/kube/pipeline"},
	},
	{
		why:    "the server doesn't know the simulation",
		from:   []string{"internal/kube"},
		except: []string{"internal/kube/server/servertest"},
		never:  []string{"internal/simulate"},
	},
	{
		why:    "only tests may panic on an error",
		from:   []string{"internal", "cmd", "tools"},
		except: []string{"internal/kube/guard/auth/authtest"},
		never:  []string{"internal/must"},
	},
	{
		why:   "the generic server's registry and watch cache are the cost that Keelson removes",
		from:  []string{"internal", "cmd"},
		never: []string{"k8s.io/apiserver/pkg/registry/generic/registry", "k8s.io/apiserver/pkg/storage/cacher"},
	},
}

// layers orders the folders of internal/kube. A package imports only its own folder and those after it.
var layers = []string{"server", "kinds", "housekeeping", "publish", "pipeline", "proxy", "guard", "model"}

// layer returns the index of a package's folder, or -1 for a package outside them.
func layer(path string) int {
	return slices.IndexFunc(layers, func(folder string) bool { return within(path, []string{"internal/kube/" + folder}) })
}

func within(path string, roots []string) bool {
	path = strings.TrimPrefix(path, module) + "/"
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path, root+"/") })
}

func TestImportDirections(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../../...")
	list.Stderr = t.Output()
	for line := range strings.Lines(string(must.Get(list.Output()))) {
		fields := strings.Fields(line)
		importer, imports := fields[0], fields[1:]
		if within(importer, []string{"internal/kube"}) && layer(importer) < 0 {
			t.Errorf("%s is in none of the folders %v", importer, layers)
		}
		for _, imported := range imports {
			if above := layer(imported); above >= 0 && above < layer(importer) {
				t.Errorf("%s imports %s, but imports run down the folders %v", importer, imported, layers)
			}
		}
		for _, rule := range importRules {
			if rule.from != nil && !within(importer, rule.from) || within(importer, rule.except) {
				continue
			}
			for _, imported := range imports {
				if within(imported, rule.never) {
					t.Errorf("%s imports %s, but %s", importer, imported, rule.why)
				}
			}
		}
	}
}
