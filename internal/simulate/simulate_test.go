package simulate_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/housekeeping/housetest"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/simulate"
	"github.com/keelson/keelson/internal/up"
)

func start(t testing.TB, arguments ...string) *rest.Config {
	return servertest.StartWithControllers(t, housekeeping.All(), append(arguments, "--simulate")...)
}

// The scripts are in housetest's language. Those in testdata/stock are also played on the stock
// controller manager and scheduler, by compat/simulate, which compares all objects at each "# compare".
func TestScripts(t *testing.T) {
	config := start(t)
	var playing sync.WaitGroup
	defer playing.Wait()
	for _, file := range must.Get(filepath.Glob("testdata/*/*")) {
		playing.Go(func() {
			t.Run(filepath.Base(file), func(t *testing.T) {
				housetest.Play(t, config, filepath.Base(file), "create namespaces/$ns\nwant serviceaccounts/default\n"+string(must.Get(os.ReadFile(file))))
			})
		})
	}
}

func TestNodes(t *testing.T) {
	t.Parallel()
	housetest.Play(t, start(t, "--simulated-nodes=2"), "default", `
		count nodes?kubernetes.io/os=linux 2 {spec: {taints: null}}
		create daemonsets/d {spec: {selector: {matchLabels: {app: d}}, template: {metadata: {labels: {app: d}}, spec: {containers: [{name: c, image: i}]}}}}
		want daemonsets/d {status: {numberReady: 2}}

		patch nodes/simulated-1 {spec: {unschedulable: true}}
		want nodes/simulated-1 {spec: {taints: [{key: node.kubernetes.io/unschedulable}]}}
		patch nodes/simulated-2 {spec: {taints: [{key: own, effect: NoSchedule}]}}
		create pods/plain {spec: {containers: [{name: c, image: i}]}}
		want pods/plain {status: {conditions: [{message: "0/2 nodes are available: 1 node(s) had untolerated taint(s), 1 node(s) were unschedulable."}]}}
		create pods/tolerant {spec: {tolerations: [{key: own, operator: Exists}], containers: [{name: c, image: i, resources: {requests: {cpu: 40}}}]}}
		want pods/tolerant {spec: {nodeName: simulated-2}, status: {phase: Running}}
		create pods/next {spec: {tolerations: [{key: own, operator: Exists}], containers: [{name: c, image: i, resources: {requests: {cpu: 40}}}]}}
		want pods/next {status: {conditions: [{message: "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) were unschedulable."}]}}
		delete pods/tolerant
		want pods/next {status: {phase: Running}}
		patch nodes/simulated-1 {spec: {unschedulable: false}}
		want pods/plain {spec: {nodeName: simulated-1}, status: {phase: Running}}

		patch nodes/simulated-1 {spec: {taints: [{key: away, effect: NoExecute}]}}
		gone pods/plain
		delete nodes/simulated-2
		gone pods/next
		count pods?app=d 0`)
}

func TestOtherNodesAreLeftAlone(t *testing.T) {
	t.Parallel()
	housetest.Play(t, start(t), "default", `
		create nodes/simulated-9 {metadata: {labels: {real: "yes"}, annotations: {keelson/simulated: simulated-1}}, spec: {unschedulable: true}}
		create nodes/real {metadata: {labels: {real: "yes"}}, status: {allocatable: {pods: 10}}}
		patch nodes?real {spec: {taints: null}}
		create pods/a {metadata: {labels: {app: a}}, spec: {nodeName: real, containers: [{name: c, image: i}]}}
		create pods/b {spec: {nodeName: simulated-9, containers: [{name: c, image: i}]}}
		create pods/c {spec: {nodeSelector: {real: "yes"}, containers: [{name: c, image: i}]}}
		delete pods/b
		create replicasets/a {spec: {replicas: 0, selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}}
		create daemonsets/d {spec: {selector: {matchLabels: {app: d}}, template: {metadata: {labels: {app: d}}, spec: {containers: [{name: c, image: i}]}}}}
		want daemonsets/d {status: {desiredNumberScheduled: 3, numberReady: 3}}
		want pods/c {status: {conditions: [{reason: Unschedulable}]}}
		keep pods/a {metadata: {ownerReferences: null, deletionTimestamp: null}, status: {phase: Pending, conditions: null}}
		want pods/b {status: {phase: Pending, conditions: null}}
		count nodes?real 2 {spec: {taints: null}}`)
}

func TestKubeletAnswers(t *testing.T) {
	t.Parallel()
	config := start(t)
	housetest.Play(t, config, "default", `
		create pods/server {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}
		create pods/task {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}
		create pods/held {spec: {containers: [{name: c, image: i, envFrom: [{secretRef: {name: s}}]}]}}
		want pods/server {status: {phase: Running}}
		want pods/task {status: {phase: Succeeded}}
		want pods/held {status: {containerStatuses: [{}]}}`)
	core := kubernetes.NewForConfigOrDie(config).CoreV1()
	pods := core.Pods(metav1.NamespaceDefault)
	for want, request := range map[string]*rest.Request{
		"simulated by Keelson: container c of Pod default/server": pods.GetLogs("server", &corev1.PodLogOptions{}),
		"simulated by Keelson: container c of Pod default/task":   pods.GetLogs("task", &corev1.PodLogOptions{Follow: true}),
		"is waiting to start: CreateContainerConfigError":         pods.GetLogs("held", &corev1.PodLogOptions{}),
		"ok":                         core.RESTClient().Get().Resource("nodes").Name("simulated-1").SubResource("proxy").Suffix("healthz"),
		"that is Pod default/server": core.RESTClient().Get().Namespace("default").Resource("pods").Name("server").SubResource("proxy"),
	} {
		if body, err := request.DoRaw(t.Context()); !strings.Contains(string(body), want) || want == "ok" && err != nil {
			t.Errorf("%s gives %q and %v, want %q", request.URL(), body, err, want)
		}
	}
}

func TestRestartChangesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// run plays a script on the plane in dir, and returns each Pod's address and version.
	run := func(nodes simulate.NodeCount, script string) map[string]string {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		policy, set := flags.Policy(), pflag.NewFlagSet("up", pflag.ContinueOnError)
		policy.AddTo(set)
		if err := set.Set("emulated-version", level.Served().String()); err != nil {
			t.Fatal(err)
		}
		kubeconfig, ended := make(chan string, 1), make(chan error)
		cfg := up.Config{
			DataDir: dir, Listen: "127.0.0.1:0", Policy: policy, Logger: slog.New(slog.DiscardHandler), Simulation: simulate.Config{Scope: simulate.Everything, Nodes: nodes},
		}
		go func() { ended <- up.Run(ctx, cfg, func(_, path string) { kubeconfig <- path }) }()
		var config *rest.Config
		select {
		case err := <-ended:
			t.Fatal(err)
		case path := <-kubeconfig:
			config = must.Get(clientcmd.BuildConfigFromFlags("", path))
		}
		defer func() {
			stop()
			<-ended
		}()
		config.QPS = -1
		housetest.Play(t, config, "default", script)
		pods := map[string]string{}
		for _, pod := range must.Get(kubernetes.NewForConfigOrDie(config).CoreV1().Pods("").List(ctx, metav1.ListOptions{})).Items {
			pods[pod.Status.PodIP] = pod.Name + "@" + pod.ResourceVersion
		}
		return pods
	}
	before := run(2, `
		create deployments/d {spec: {replicas: 2, selector: {matchLabels: {app: d}}, template: {metadata: {labels: {app: d}}, spec: {nodeName: simulated-1, containers: [{name: c, image: i}]}}}}
		want deployments/d {status: {availableReplicas: 2}}`)
	after := run(1, `
		gone nodes/simulated-2
		patch deployments/d {spec: {replicas: 4}}
		want deployments/d {status: {availableReplicas: 4}}`)
	for ip, pod := range before {
		if after[ip] != pod || len(after) != 4 {
			t.Fatalf("the Pods were %v, and are %v", before, after)
		}
	}
}
