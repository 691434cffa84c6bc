package schema

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

var rewrite = flag.Bool("rewrite", false, "record the references' documents; needs install-references --all-levels")

// defaultObjects are the collections that a server fills at its first start.
var defaultObjects = []string{
	"/apis/rbac.authorization.k8s.io/v1/clusterroles", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
	"/apis/rbac.authorization.k8s.io/v1/roles", "/apis/rbac.authorization.k8s.io/v1/rolebindings",
	"/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas", "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations",
	"/apis/apiregistration.k8s.io/v1/apiservices", "/apis/scheduling.k8s.io/v1/priorityclasses",
}

// describe returns all that a new server says of itself, by path.
func describe(t *testing.T, p *harness.Plane) object {
	documents := object{}
	for _, path := range []string{"/api", "/apis"} {
		documents[path+",aggregated"] = settle(fetch(t, p, path, aggregated))
	}
	paths := []string{"/openapi/v2"}
	for name := range fetch(t, p, "/openapi/v3", "application/json")["paths"].(object) {
		if paths = append(paths, "/openapi/v3/"+name); strings.HasPrefix(name, "api") {
			paths = append(paths, "/"+name)
		}
	}
	for _, path := range paths {
		documents[path] = settle(fetch(t, p, path, "application/json"))
	}
	for _, path := range defaultObjects {
		byName := object{}
		for _, item := range fetch(t, p, path, "application/json")["items"].([]any) {
			meta := item.(object)["metadata"].(object)
			maps.DeleteFunc(meta, func(key string, _ any) bool {
				return !slices.Contains([]string{"name", "namespace", "labels", "annotations"}, key)
			})
			delete(item.(object), "status")
			byName[fmt.Sprint(meta["namespace"], "/", meta["name"])] = item
		}
		documents[path] = byName
	}
	version := fetch(t, p, "/version", "application/json")
	version["gitVersion"] = strings.TrimSuffix(version["gitVersion"].(string), "+keelson")
	maps.DeleteFunc(version, func(key string, _ any) bool { return key != "gitVersion" && !strings.HasSuffix(key, "or") })
	documents["/version"] = version
	for _, path := range []string{"/healthz", "/livez", "/readyz"} {
		checks := object{}
		for line := range strings.Lines(p.Kubectl("get", "--raw", path+"?verbose")) {
			checks[line] = true
		}
		documents[path] = checks
	}
	return documents
}

func digests(t *testing.T, documents object) (lines []string) {
	for _, path := range slices.Sorted(maps.Keys(documents)) {
		lines = append(lines, fmt.Sprintf("%s %.12x", path, sha256.Sum256(harness.Must(json.Marshal(documents[path]))(t))))
	}
	return lines
}

// TestEveryLevelDescribesItselfAsRecorded needs no reference. With -rewrite it asks them, and shows where Keelson differs.
func TestEveryLevelDescribesItselfAsRecorded(t *testing.T) {
	for _, l := range level.All() {
		t.Run(l.String(), func(t *testing.T) {
			harness.UseLevel(t, l)
			file, ours := "testdata/"+l.String(), describe(t, harness.StartKeelson(t))
			if *rewrite {
				theirs := describe(t, harness.StartReference(t))
				harness.Check(t, os.WriteFile(file, []byte(strings.Join(digests(t, theirs), "\n")+"\n"), 0o644))
				if found := differences("", ours, theirs); found != nil {
					t.Fatalf("%d differences, the first of them:\n%s", len(found), strings.Join(found[:min(len(found), 20)], "\n"))
				}
			}
			got, want := digests(t, ours), strings.Split(strings.TrimSpace(string(harness.Must(os.ReadFile(file))(t))), "\n")
			for _, line := range slices.Concat(got, want) {
				if slices.Contains(got, line) != slices.Contains(want, line) {
					t.Errorf("only one side has %s: run this test with -rewrite to see the difference", line)
				}
			}
		})
	}
}
