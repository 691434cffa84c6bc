//go:build rig

package cluster

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/must"
)

func TestKubeadm(t *testing.T) {
	r := startKubeadm(t, "1")
	r.run("image", "localhost/kubectl:1", "kubectl")
	r.kubectl("apply -f testdata/web.yaml -f testdata/workloads.yaml")
	r.kubectl("rollout status deployment/web --timeout=5m")
	for _, scenario := range []struct {
		name string
		run  func(*rig)
	}{
		{"bootstrap", (*rig).bootstrap}, {"workloads", (*rig).workloads}, {"traffic", (*rig).traffic}, {"streams", (*rig).streams},
		{"rollout", (*rig).rollout}, {"helm", (*rig).helm}, {"drain", (*rig).drain}, {"logs", (*rig).checkLogs},
	} {
		t.Run(scenario.name, func(t *testing.T) { scenario.run(r.in(t)) })
	}
}

func (r *rig) bootstrap() {
	r.wantText(r.kubectl("get csr -o", "jsonpath={range .items[*]}{.spec.username} {.status.conditions[0].type}{'\\n'}{end}"), "system:bootstrap:")
	if !*reference {
		r.wantText(r.kubectl("version"), "+keelson")
		r.wantText(r.kubectl("-n kube-system exec etcd-n1 -- keelson version"), "keelson")
	}
	if statuses := r.kubectl("get componentstatuses"); strings.Count(statuses, " Healthy") != 3 {
		r.Errorf("not all components are healthy:\n%s", statuses)
	}
}

func (r *rig) workloads() {
	r.kubectl("wait job/once --for=condition=Complete --timeout=5m")
	r.kubectl("wait daemonset/everywhere --for=jsonpath={.status.numberReady}=2 --timeout=5m")
	r.kubectl("wait pod/whoami --for=jsonpath={.status.phase}=Succeeded --timeout=5m")
	r.wantText(r.kubectl("logs whoami"), "system:serviceaccount:default:default")

	r.kubectl("rollout status statefulset/db --timeout=5m")
	r.kubectl("exec db-0 -- sh -c", "echo kept >/data/file")
	r.kubectl("delete pod db-0")
	r.awaitOutput("kept", "kubectl", "exec", "db-0", "--", "cat", "/data/file")
}

func (r *rig) traffic() {
	r.awaitOutput("red", "kubectl", "exec", "db-0", "--", "timeout", "10", "wget", "-qO-", "http://web.default.svc.cluster.local")
	r.wantText(r.kubectl("get --raw /api/v1/namespaces/default/services/web:80/proxy/"), "red")
	r.wantText(r.kubectl("get --raw /api/v1/nodes/n2/proxy/healthz"), "ok")
}

func (r *rig) streams() {
	r.wantText(r.kubectl("logs deployment/web"), "serving red")
	r.wantText(r.kubectl("logs --follow job/once"), "done")
	for _, webSockets := range []string{"true", "false"} {
		r := r.in(r.T)
		r.env = append([]string{"KUBECTL_REMOTE_COMMAND_WEBSOCKETS=" + webSockets, "KUBECTL_PORT_FORWARD_WEBSOCKETS=" + webSockets}, r.env...)
		failing := r.command("x", "kubectl", "exec", "db-0", "--", "sh", "-c", "exit 3")
		if out, _ := failing.CombinedOutput(); failing.ProcessState.ExitCode() != 3 {
			r.Errorf("exec lost the exit code: %s", out)
		}

		content := make([]byte, 1<<20)
		must.Get(rand.Read(content))
		there, back := filepath.Join(r.TempDir(), "there"), filepath.Join(r.TempDir(), "back")
		if err := os.WriteFile(there, content, 0o600); err != nil {
			r.Fatal(err)
		}
		r.kubectl("cp", there, "db-0:/tmp/copy")
		r.kubectl("cp db-0:/tmp/copy", back)
		if !bytes.Equal(must.Get(os.ReadFile(back)), content) {
			r.Error("cp changed the file")
		}

		r.awaitOutput("red", "sh", "-c", `kubectl port-forward service/web 18080:80 & trap 'kill $!' EXIT
			for _ in $(seq 60); do busybox wget -qO- http://127.0.0.1:18080 && exit; sleep 0.5; done`)
		r.awaitOutput("heard hello", "sh", "-c", `while echo hello; do sleep 0.5; done | timeout 30 kubectl attach -i daemonset/everywhere | head -1`)
	}
}

func (r *rig) rollout() {
	for _, step := range [][2]string{{"set env deployment/web COLOUR=blue", "blue"}, {"rollout undo deployment/web", "red"}} {
		r.kubectl(step[0])
		r.kubectl("rollout status deployment/web --timeout=5m")
		r.awaitOutput(step[1], "timeout", "10", "busybox", "wget", "-qO-", "http://web.default.svc.cluster.local")
	}
}

func (r *rig) helm() {
	r.run("x", "helm", "install", "shop", "testdata/chart", "--wait")
	r.wantText(r.kubectl("get deployment/shop -o jsonpath={.status.readyReplicas}"), "1")
	r.run("x", "helm", "uninstall", "shop", "--wait")
}

func (r *rig) drain() {
	node := r.kubectl("get pods -l app=web --field-selector=status.phase=Running -o jsonpath={.items[0].spec.nodeName}")
	drain := []string{"x", "kubectl", "drain", node, "--pod-selector=app=web"}
	r.kubectl("create poddisruptionbudget web --selector=app=web --min-available=2")
	r.kubectl("wait poddisruptionbudget/web --for=jsonpath={.status.currentHealthy}=2 --timeout=5m")
	out, err := r.command(append(drain, "--timeout=8s")...).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "disruption budget") {
		r.Errorf("the drain ignored the budget: %v\n%s", err, out)
	}
	r.kubectl("patch poddisruptionbudget/web -p", `{"spec":{"minAvailable":1}}`)
	r.run(append(drain, "--timeout=5m")...)
	r.kubectl("rollout status deployment/web --timeout=5m")
	if left := r.kubectl("get pods -l app=web -o name --field-selector=spec.nodeName=" + node); left != "" {
		r.Errorf("the drain left %s", left)
	}
}
