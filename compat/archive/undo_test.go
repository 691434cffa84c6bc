//go:build slow

package archive

import (
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/history"
)

func TestUndoTheLargestNamespaceOnTheReferences(t *testing.T) {
	etcd, location := harness.StartEtcd(t, "--unsafe-no-fsync"), t.TempDir()
	plane := harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, etcd.URL)
	harness.Start(t, keelson(t, "archive", "follow", location, "--endpoints", etcd.URL))
	manifests := harness.Platform(t)
	plane.Install(manifests[:len(manifests)-1]...) // The last one's webhooks have no backends.
	harness.Start(t, exec.Command(harness.Reference(t, "kube-controller-manager"), "--kubeconfig="+plane.Kubeconfig,
		"--root-ca-file="+filepath.Join(plane.Dir, "pki", "ca.crt"), "--service-account-private-key-file="+filepath.Join(plane.Dir, "pki", "sa.key"),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"))
	kinds := slices.DeleteFunc(strings.Fields(plane.Kubectl("api-resources", "--verbs=list", "--namespaced", "-o", "name")), func(name string) bool {
		return strings.HasPrefix(name, "events")
	})
	list := func(where ...string) []unstructured.Unstructured {
		var all unstructured.UnstructuredList
		harness.Check(t, json.Unmarshal([]byte(plane.Kubectl(append([]string{"get", strings.Join(kinds, ","), "-o", "json"}, where...)...)), &all))
		return all.Items
	}
	sizes, largest := map[string]int{}, ""
	for _, obj := range list("--all-namespaces") {
		if sizes[obj.GetNamespace()]++; sizes[obj.GetNamespace()] > sizes[largest] {
			largest = obj.GetNamespace()
		}
	}
	var before map[string]any
	harness.Eventually(t, "the controllers to settle", func() error {
		earlier := before
		if before = describe(list("-n", largest)); before["ConfigMap/kube-root-ca.crt"] == nil || !cmp.Equal(earlier, before) {
			return errors.New("they are at work")
		}
		return nil
	})

	plane.Kubectl("delete", "namespace", largest, "--timeout=10m")
	awaitArchive(t, location)
	out := harness.Run(t, keelson(t, "undo", "namespace/"+largest, "--archive", location, "--kubeconfig", plane.Kubeconfig, "--yes"))
	t.Logf("%s had %d objects, of which undo created %d", largest, len(before), strings.Count(out, "\ncreated "))
	harness.Eventually(t, "every object to be as it was", func() error {
		if diff := cmp.Diff(before, describe(list("-n", largest))); diff != "" {
			return errors.New(diff[:min(len(diff), 6000)])
		}
		return nil
	})
}

// describe keeps each object's content and its owners' names. Objects with generated names are counted.
func describe(objects []unstructured.Unstructured) map[string]any {
	described, exists := map[string]any{}, map[string]bool{}
	for _, obj := range objects {
		exists[string(obj.GetUID())] = true
	}
	for _, obj := range objects {
		if generated := obj.GetKind() + "/" + obj.GetGenerateName() + "*"; obj.GetGenerateName() != "" {
			count, _ := described[generated].(int)
			described[generated] = count + 1
			continue
		}
		content, owners := history.Content(&obj), obj.GetOwnerReferences()
		for i := range owners {
			if exists[string(owners[i].UID)] {
				owners[i].UID = "a live object's"
			}
		}
		content.SetOwnerReferences(owners)
		unstructured.RemoveNestedField(content.Object, "metadata", "annotations", "endpoints.kubernetes.io/last-change-trigger-time")
		text, _ := json.Marshal(content) // It was read from JSON.
		described[obj.GetKind()+"/"+obj.GetName()] = strings.ReplaceAll(string(text), string(obj.GetUID()), "its own UID")
	}
	return described
}
