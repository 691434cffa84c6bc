//go:build slow

package flags

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

// Every program is named, so kwokctl downloads none.
const kwokctlTour = `set -e
ip link set lo up
ln -s "$1" kube-apiserver
ln -s "$1" etcd
kwokctl create cluster --runtime binary --kube-apiserver-binary "$PWD/kube-apiserver" --etcd-binary "$PWD/etcd" --wait 3m \
  --kube-controller-manager-binary "$2/kube-controller-manager" --kube-scheduler-binary "$2/kube-scheduler" --kwok-controller-binary "$(command -v kwok)"
kwokctl scale node --replicas 3
kubectl create deployment web --image web --replicas 5
kubectl rollout status deployment/web --timeout 3m
kwokctl stop cluster
kwokctl start cluster --wait 3m
kubectl version
kubectl get deployment web -o jsonpath='{.status.readyReplicas} are ready'
kwokctl delete cluster`

// kwokctl listens on every address and leaves its programs running, so it gets a network and a tree of processes of its own.
func TestKwokctl(t *testing.T) {
	references := filepath.Dir(harness.Reference(t, "kubectl"))
	cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc", "sh", "-c", kwokctlTour, "sh", harness.Keelson(t), references)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "HOME="+cmd.Dir, "KUBECONFIG="+cmd.Dir+"/kubeconfig", "PATH="+references+":"+os.Getenv("PATH"))
	if out := harness.Run(t, cmd); !strings.Contains(out, "+keelson") || !strings.Contains(out, "5 are ready") {
		t.Error(out)
	}
}
