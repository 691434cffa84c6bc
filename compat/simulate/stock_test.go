package simulate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/housekeeping/housetest"
	"github.com/keelson/keelson/internal/kube/model/level"
)

var compared = []string{
	"deployments", "replicasets", "replicationcontrollers", "statefulsets", "daemonsets", "controllerrevisions", "jobs", "cronjobs",
	"poddisruptionbudgets", "pods", "persistentvolumeclaims", "endpoints", "endpointslices",
}

// startStock runs the stock controller manager and scheduler on a plane that simulates only the kubelets, which they can't do without.
func startStock(t *testing.T) *harness.Plane {
	plane := harness.StartKeelson(t, "--simulate=kubelets", "--controllers=all")
	common := []string{"--kubeconfig=" + plane.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"}
	harness.Start(t, exec.Command(harness.Reference(t, "kube-scheduler"), common...))
	harness.Start(t, exec.Command(harness.Reference(t, "kube-controller-manager"), append(common, "--controllers="+strings.Join([]string{
		"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "cronjob", "ttl-after-finished",
		"disruption", "endpoint", "endpointslice", "endpointslicemirroring", "persistentvolume-binder",
	}, ","), "--pvclaimbinder-sync-period=1s")...))
	return plane
}

func TestScriptsGiveTheStockControllersObjects(t *testing.T) {
	harness.UseLevel(t, level.Oldest) // That of the references.
	stock, simulated := startStock(t), start(t)
	var playing sync.WaitGroup
	defer playing.Wait()
	for _, file := range harness.Must(filepath.Glob("../../internal/simulate/testdata/stock/*"))(t) {
		name := filepath.Base(file)
		playing.Go(func() {
			t.Run(name, func(t *testing.T) {
				acts := strings.Split("create namespaces/$ns\nwant serviceaccounts/default\n"+string(harness.Must(os.ReadFile(file))(t)), "# compare\n")
				for i, act := range acts {
					housetest.Play(t, stock.Config, name, act)
					housetest.Play(t, simulated.Config, name, act)
					if i < len(acts)-1 {
						harness.Eventually(t, fmt.Sprint("equal objects at comparison ", i+1), func() error {
							if diff := gocmp.Diff(asText(t, namingTheNewest(objectsOf(t, stock, name))), asText(t, objectsOf(t, simulated, name))); diff != "" {
								return errors.New("-stock +simulated:\n" + diff)
							}
							return nil
						})
					}
				}
			})
		})
	}
}

// chance has what differs between two runs of the same controllers, with what stands for it.
var chance = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "UID"},
	{regexp.MustCompile(`("\w+(Time|Timestamp)":)"[^"]*"`), `$1"TIME"`},
	{regexp.MustCompile(`"resourceVersion":"\d+"`), `"resourceVersion":"N"`},
	{regexp.MustCompile(`10\.1\d\d\.\d+\.\d+`), "IP"},
	{regexp.MustCompile(`kube-api-access-\w{5}`), "kube-api-access"},
	// The name of a Pod that was refused, or that a message blames.
	{regexp.MustCompile(`(pods \\"[\w-]+-|for pod [\w/-]+-)\w{5}`), "$1"},
	// The scheduler goes on to say why preemption, which the simulation lacks, is of no help, or that it failed.
	{regexp.MustCompile(`\.(( no new claims to deallocate,)? preemption: [^"]*| not found)`), "."},
}

func objectsOf(t *testing.T, plane *harness.Plane, namespace string) (all []unstructured.Unstructured) {
	config := rest.CopyConfig(plane.Config)
	config.WarningHandler = rest.NoWarnings{} // Endpoints are deprecated.
	client := dynamic.NewForConfigOrDie(config)
	for _, resource := range compared {
		all = append(all, harness.Must(housetest.Collection(client, namespace, resource).List(t.Context(), metav1.ListOptions{}))(t).Items...)
	}
	return all
}

// namingTheNewest undoes a race in the stock controller. If its note of a new ReplicaSet meets a conflict during a Recreate,
// it takes the rollout for the last one, and goes on naming that one's ReplicaSet. The simulation must name the newest.
func namingTheNewest(objects []unstructured.Unstructured) []unstructured.Unstructured {
	const revision = "deployment.kubernetes.io/revision"
	for _, owner := range objects {
		newest := slices.IndexFunc(objects, func(set unstructured.Unstructured) bool {
			return metav1.IsControlledBy(&set, &owner) && set.GetAnnotations()[revision] == owner.GetAnnotations()[revision]
		})
		if owner.GetKind() != "Deployment" || newest < 0 {
			continue
		}
		list, _, _ := unstructured.NestedFieldNoCopy(owner.Object, "status", "conditions")
		conditions, _ := list.([]any)
		for _, item := range conditions {
			if condition := item.(map[string]any); condition["reason"] == "NewReplicaSetAvailable" {
				condition["message"] = setName.ReplaceAllLiteralString(condition["message"].(string), fmt.Sprintf("ReplicaSet %q", objects[newest].GetName()))
			}
		}
	}
	return objects
}

var setName = regexp.MustCompile(`ReplicaSet "[^"]*"`)

// asText returns objects as YAML, in an order and a form that chance has no part in.
func asText(t *testing.T, objects []unstructured.Unstructured) string {
	var all []string
	for _, obj := range objects {
		simplify(&obj)
		text := harness.Must(json.Marshal(obj.Object))(t)
		for _, c := range chance {
			text = c.pattern.ReplaceAll(text, []byte(c.with))
		}
		all = append(all, fmt.Sprintf("--- %s/%s\n%s", obj.GetKind(), obj.GetName(), harness.Must(yaml.JSONToYAML(text))(t)))
	}
	slices.Sort(all)
	return strings.Join(all, "")
}

func simplify(obj *unstructured.Unstructured) {
	drop := func(path ...string) { unstructured.RemoveNestedField(obj.Object, path...) }
	sortBy := func(key func(map[string]any) string, path ...string) {
		list, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
		items, _ := list.([]any)
		slices.SortFunc(items, func(a, b any) int { return cmp.Compare(key(a.(map[string]any)), key(b.(map[string]any))) })
	}
	drop("metadata", "managedFields")
	if prefix := obj.GetGenerateName(); prefix != "" && len(obj.GetName()) == len(prefix)+5 {
		obj.SetName(prefix + "?????")
	}
	switch obj.GetKind() {
	case "Pod":
		// The kubelet is the same on both sides, and the stock scheduler picks among equal Nodes at random.
		if node, _, _ := unstructured.NestedString(obj.Object, "spec", "nodeName"); node != "" {
			phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase")
			obj.Object["status"] = phase
			drop("spec", "nodeName")
		}
	case "Deployment":
		// Their order is that of their last changes, which depends on which states a controller happened to see.
		sortBy(func(c map[string]any) string { return c["type"].(string) }, "status", "conditions")
	case "ReplicaSet", "EndpointSlice":
		// So does the number of steps in which these were changed.
		if observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration"); observed == obj.GetGeneration() {
			drop("status", "observedGeneration")
		}
		drop("metadata", "generation")
		sortBy(func(e map[string]any) string { return fmt.Sprint(e["addresses"]) }, "endpoints")
	case "Endpoints":
		sortBy(func(s map[string]any) string { return fmt.Sprint(s["ports"]) }, "subsets")
	}
	// The simulation doesn't write this, which is for measuring kube-proxy's delay.
	if drop("metadata", "annotations", "endpoints.kubernetes.io/last-change-trigger-time"); len(obj.GetAnnotations()) == 0 {
		drop("metadata", "annotations")
	}
}
