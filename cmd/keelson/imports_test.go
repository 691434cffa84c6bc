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
		why:    "the API server reaches a store only through kube/storage",
		from:   []string{"internal/kube"},
		except: []string{"internal/kube/storage", "internal/kube/registry/registrytest"},
		never:  []string{"internal/store", "internal/etcdapi", "internal/operator", "go.etcd.io/etcd/client"},
	},
	{
		why:   "the operator knows stores only through the etcd client",
		from:  []string{"internal/operator"},
		never: []string{"internal/store", "internal/etcdapi", "internal/kube"},
	},
	{
		why:   "kinds and guards reach objects through kind.API, and don't know the pipeline",
		from:  []string{"internal/kube/kind", "internal/kube/builtin", "internal/kube/crd", "internal/kube/auth", "internal/kube/admission", "internal/kube/housekeeping"},
		never: []string{"internal/kube/registry", "internal/kube/rest", "internal/kube/cache", "internal/kube/storage", "internal/kube/server"},
	},
	{
		why:    "only tests may panic on an error",
		from:   []string{"internal", "cmd", "tools"},
		except: []string{"internal/kube/auth/authtest"},
		never:  []string{"internal/must"},
	},
	{
		why:   "the generic server's registry and watch cache are the cost that Keelson removes",
		from:  []string{"internal", "cmd"},
		never: []string{"k8s.io/apiserver/pkg/registry/generic/registry", "k8s.io/apiserver/pkg/storage/cacher"},
	},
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
