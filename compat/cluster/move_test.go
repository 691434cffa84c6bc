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
	"github.com/keelson/keelson/internal/must"
)

// restless matches the objects that running components and the move itself change.
var restless = regexp.MustCompile(`/(leases|events|nodes|componentstatuses) |/pods kube-system/|/(endpoints|endpointslices) default/kubernetes$`)

// objects reads everything that discovery lists.
func (r *rig) objects() map[string]map[string]any {
	all := map[string]map[string]any{}
	lists := must.Get(r.client.Discovery().ServerPreferredResources())
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists) {
		root := "/apis/"
		if list.GroupVersion == "v1" {
			root = "/api/"
		}
		for _, resource := range list.APIResources {
			path := root + list.GroupVersion + "/" + resource.Name
			var found unstructured.UnstructuredList
			if err := found.UnmarshalJSON(must.Get(r.client.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(r.Context()))); err != nil {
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

func TestMoveOverAndBack(t *testing.T) {
	r := newRig(t)
	r.start("kubeadm")
	r.startWeb()
	// With the controllers at rest, whatever changes was changed by the move. The platform's images aren't here anyway.
	r.stopStatic("1", "kube-controller-manager")
	r.stopStatic("1", "kube-scheduler")
	for _, m := range harness.Platform(t) {
		apply := r.command("x", "kubectl", "apply", "--server-side", "-f", "-")
		apply.Stdin = strings.NewReader(m.YAML)
		harness.Run(t, apply)
		if strings.HasSuffix(m.Name, "-crds") {
			wait := r.command("x", "kubectl", "wait", "--for=condition=Established", "--timeout=5m", "-f", "-")
			wait.Stdin = strings.NewReader(m.YAML)
			harness.Run(t, wait)
		}
	}

	running, objects := r.containers(), r.objects()
	for i, step := range r.planMove("1").steps() {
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
	r.checkNoRestarts(running)
}

func TestThreeControlPlanesMoveUnderLoad(t *testing.T) {
	r := newRig(t)
	r.start("kubeadm", "3")
	r.startWeb()
	running, l := r.containers(), r.startLoad()
	for i, step := range r.planMove("1", "2", "3").steps() {
		step.do()
		r.awaitProgress(l)
		// The controller manager, the scheduler and a kubelet must all have followed.
		name := fmt.Sprint("after-", i)
		r.kubectl("create job " + name + " --image=localhost/busybox:1 -- true")
		r.kubectl("wait job/" + name + " --for=condition=Complete --timeout=5m")
		r.kubectl("delete job " + name + " --cascade=foreground")
	}
	r.checkNothingLost(l)
	r.checkNoRestarts(running)
}
