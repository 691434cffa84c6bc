//go:build rig

package cluster

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"github.com/keelson/keelson/compat/harness"
)

const manifests = "/etc/kubernetes/manifests/"

// restless matches the objects that running components and the move itself change.
var restless = regexp.MustCompile(`/(leases|events|nodes|componentstatuses) |/pods kube-system/|/(endpoints|endpointslices) default/kubernetes$`)

// objects reads everything that discovery lists.
func (r *rig) objects() map[string]map[string]any {
	all := map[string]map[string]any{}
	lists := must(r.client.Discovery().ServerPreferredResources())
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists) {
		root := "/apis/"
		if list.GroupVersion == "v1" {
			root = "/api/"
		}
		for _, resource := range list.APIResources {
			path := root + list.GroupVersion + "/" + resource.Name
			var found unstructured.UnstructuredList
			if err := found.UnmarshalJSON(must(r.client.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(r.Context()))); err != nil {
				r.Fatal(err)
			}
			for _, item := range found.Items {
				if name := fmt.Sprintf("%s %s/%s", path, item.GetNamespace(), item.GetName()); !restless.MatchString(name) {
					all[name] = item.Object
				}
			}
		}
	}
	return all
}

// checkObjects compares every field, and returns what there is now.
func (r *rig) checkObjects(step string, want map[string]map[string]any) map[string]map[string]any {
	got := r.objects()
	for _, name := range slices.Sorted(maps.Keys(sets.KeySet(got).Union(sets.KeySet(want)))) {
		if !reflect.DeepEqual(got[name], want[name]) {
			r.Errorf("%s: %s changed:\n%.1500s", step, name, diff.Diff(want[name], got[name]))
		}
	}
	r.Logf("%s: compared %d objects", step, len(want))
	return got
}

// stopStatic takes a static Pod's manifest away, and waits until its process is gone.
func (r *rig) stopStatic(name string) {
	r.shell("1", "mv "+manifests+name+".yaml /run")
	harness.Eventually(r, name+" to stop", func() error {
		if r.command("node", "1", "sh", "-c", `grep -qszx -- `+name+` /proc/[0-9]*/cmdline`).Run() == nil {
			return fmt.Errorf("%s runs", name)
		}
		return nil
	})
}

// startStatic puts the manifest back, with another image.
func (r *rig) startStatic(name, image string) {
	r.shell("1", "sed -i 's|image: .*|image: "+image+"|' /run/"+name+".yaml; mv /run/"+name+".yaml "+manifests)
}

func (r *rig) imageOf(name string) string {
	return strings.TrimSpace(r.shell("1", "sed -n 's/ *image: //p' "+manifests+name+".yaml"))
}

func (r *rig) swapAPIServer(image string) {
	r.stopStatic("kube-apiserver")
	r.startStatic("kube-apiserver", image)
	r.awaitOutput("ok", "kubectl", "get", "--raw", "/readyz")
}

// swapStore goes through a snapshot, which restore, the new store's own program, turns into a data directory.
func (r *rig) swapStore(image, restore string) {
	const pki = "/etc/kubernetes/pki/etcd/"
	apiServer := r.imageOf("kube-apiserver")
	r.stopStatic("kube-apiserver")
	r.shell("1", harness.Keelson(r)+" snapshot save /var/lib/move.db --endpoints=https://127.0.0.1:2379"+
		" --cacert="+pki+"ca.crt --cert="+pki+"healthcheck-client.crt --key="+pki+"healthcheck-client.key")
	r.stopStatic("etcd")
	r.shell("1", `mv /var/lib/etcd "$(mktemp -d /var/lib/etcd-before.XXXX)"; `+restore+" snapshot restore /var/lib/move.db --data-dir=/var/lib/etcd"+
		" --name=n1 --initial-cluster=n1=https://10.200.0.11:2380 --initial-advertise-peer-urls=https://10.200.0.11:2380"+
		" --bump-revision=1000000000 --mark-compacted")
	r.startStatic("etcd", image)
	r.startStatic("kube-apiserver", apiServer)
	r.awaitOutput("ok", "kubectl", "get", "--raw", "/readyz")
}

func TestMoveOverAndBack(t *testing.T) {
	r := newRig(t)
	r.start("kubeadm")
	r.run("load", r.buildImage())
	r.kubectl("apply -f testdata/web.yaml")
	r.kubectl("rollout status deployment/web --timeout=5m")
	r.kubectl("-n kube-system rollout status deployment/coredns --timeout=5m")
	// With the controllers at rest, whatever changes was changed by the move. The platform's images aren't here anyway.
	r.stopStatic("kube-controller-manager")
	r.stopStatic("kube-scheduler")
	for _, m := range harness.Platform(t) {
		apply := r.command("x", "kubectl", "apply", "--server-side", "-f", "-")
		apply.Stdin = strings.NewReader(m.YAML)
		harness.Run(t, apply)
		if strings.HasSuffix(m.Name, "-crds") {
			r.kubectl("wait crds --all --for=condition=Established --timeout=5m")
		}
	}

	etcd, apiServer := r.imageOf("etcd"), r.imageOf("kube-apiserver")
	running, objects := r.containers(), r.objects()
	for i, step := range []struct {
		name string
		do   func()
	}{
		{"to Keelson's API server", func() { r.swapAPIServer(keelsonImage) }},
		{"to Keelson's store", func() { r.swapStore(keelsonImage, harness.Keelson(t)) }},
		{"back to kube-apiserver", func() { r.swapAPIServer(apiServer) }},
		{"back to etcd", func() { r.swapStore(etcd, "etcdutl") }},
	} {
		step.do()
		objects = r.checkObjects(step.name, objects)
		r.wantText(r.kubectl("logs deployment/web"), "serving red")
		name := fmt.Sprint("written-", i)
		r.kubectl("create configmap " + name)
		var written unstructured.Unstructured
		if err := written.UnmarshalJSON([]byte(r.kubectl("get -o json --show-managed-fields configmap " + name))); err != nil {
			t.Fatal(err)
		}
		objects["/api/v1/configmaps default/"+name] = written.Object
	}
	if after := r.containers(); !maps.Equal(running, after) {
		t.Errorf("Pods restarted:\nbefore %v\n after %v", running, after)
	}
}
