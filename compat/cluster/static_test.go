//go:build rig

package cluster

import (
	"fmt"
	"strings"

	"github.com/keelson/keelson/compat/harness"
)

const (
	manifests = "/etc/kubernetes/manifests/"
	// parked is on the same file system, so that the kubelet never sees half a manifest.
	parked = "/etc/kubernetes/"
)

// stopStatic takes a static Pod's manifest away, and waits until its process is gone.
func (r *rig) stopStatic(node, name string) {
	r.shell(node, "mv "+manifests+name+".yaml "+parked)
	harness.Eventually(r, name+" to stop", func() error {
		if r.command("node", node, "sh", "-c", `grep -qszx -- `+name+` /proc/[0-9]*/cmdline`).Run() == nil {
			return fmt.Errorf("%s runs", name)
		}
		return nil
	})
}

// startStatic puts the manifest back, with another image.
func (r *rig) startStatic(node, name, image string) {
	r.shell(node, "sed -i 's|image: .*|image: "+image+"|' "+parked+name+".yaml; mv "+parked+name+".yaml "+manifests)
}

func (r *rig) imageOf(name string) string {
	return strings.TrimSpace(r.shell("1", "sed -n 's/ *image: //p' "+manifests+name+".yaml"))
}

// awaitReady asks a node's own "etcd" or "kube-apiserver".
func (r *rig) awaitReady(node, name string) {
	probe := "busybox wget -qO- http://127.0.0.1:2381/readyz"
	if name == "kube-apiserver" {
		probe = "busybox nc 127.0.0.1 6443 </dev/null && kubectl --kubeconfig=/etc/kubernetes/admin.conf --server=https://10.200.0.1" + node + ":6443 get --raw /readyz"
	}
	harness.Eventually(r, name+" on node "+node, func() error { return r.command("node", node, "sh", "-c", probe).Run() })
}

// killContainer is kill -9 for the one running container of that name.
func (r *rig) killContainer(node, name string) {
	r.shell(node, `ctr() { command ctr --namespace k8s.io "$@"; }
		ctr containers list -q 'labels."io.kubernetes.container.name"==`+name+`' >/run/victims
		ctr tasks kill --signal KILL "$(ctr tasks list | grep RUNNING | grep -of /run/victims)"`)
}
