//go:build rig

package cluster

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

// The stock components' images of 1.35 hold the programs of 1.34, which may be a level behind, so that only kubeadm is built.
func TestKubeadmUpgradeUnderLoad(t *testing.T) {
	const release = "1.35.4"
	if *reference {
		t.Skip("the manual's steps put Keelson's image in place")
	}
	next := t.TempDir()
	kubeadm := strings.TrimSpace(string(must.Get(exec.Command("../kube-tool", release, "kubeadm").Output())))
	if err := os.Symlink(kubeadm, filepath.Join(next, "kubeadm")); err != nil {
		t.Fatal(err)
	}
	r := startKubeadm(t, "3")
	r.startWeb()
	before, l := r.containers(), r.startLoad()

	r.env = append(r.env, "PATH="+next+":"+filepath.Dir(harness.Reference(t, "kubectl"))+":"+os.Getenv("PATH"))
	r.run("kubeadm-images")
	for _, step := range []struct{ node, heading string }{
		{"1", "On the first control plane"}, {"2", "On each further control plane"}, {"3", "On each further control plane"},
	} {
		r.awaitProgress(l)
		// The nodes share the folder of patches, and kubeadm must be told to accept the rig's cgroup v1.
		commands := strings.Replace(harness.Shown(t, "kubeadm.md", step.heading), "--patches", "--ignore-preflight-errors=SystemVerification --patches", 1)
		r.shell(step.node, "cd "+r.dir+"\n"+commands)
		version := r.shell(step.node, "kubectl --kubeconfig=/etc/kubernetes/admin.conf --server=https://10.200.0.1"+step.node+":6443 version")
		r.wantText(version, "v"+release+"+keelson")
		t.Log("upgraded node", step.node)
	}
	r.awaitProgress(l)
	r.kubectl("--namespace kube-system rollout status daemonset/kube-proxy --timeout=5m")
	r.kubectl("--namespace kube-system rollout status deployment/coredns --timeout=5m")
	r.checkNothingLost(l)

	after := r.containers()
	for _, containers := range []map[string]string{before, after} {
		maps.DeleteFunc(containers, func(name, _ string) bool {
			return strings.HasSuffix(name, "/kube-proxy") || strings.HasSuffix(name, "/coredns")
		})
	}
	if len(before) == 0 || !maps.Equal(before, after) {
		t.Errorf("Pods restarted:\nbefore %v\n after %v", before, after)
	}
	r.kubectl("create job upgraded --image=localhost/busybox:1 -- true")
	r.kubectl("wait job/upgraded --for=condition=Complete --timeout=5m")
}
