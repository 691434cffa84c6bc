//go:build rig

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

const (
	syncTime = 300 * time.Millisecond
	// watchedFor is longer than the 50 s after which a silent node counts as lost.
	watchedFor = 75 * time.Second
)

func TestSlowDisk(t *testing.T) {
	r := newRig(t)
	store, bin := harness.Reference(t, "etcd"), t.TempDir()
	if !*reference {
		store = harness.Keelson(t) + " store"
		r.env = append(r.env, "APISERVER_BIN="+r.script(bin, "kube-apiserver", harness.Keelson(t)+" apiserver"))
	}
	// Without gettid among the traced calls, strace slows each new thread down until its first sync.
	slowly := fmt.Sprintf("strace -f -qq -o /dev/null --seccomp-bpf -e trace=fsync,fdatasync,gettid -e signal=none -e inject=fsync,fdatasync:delay_enter=%v ", syncTime)
	r.env = append(r.env, "ETCD_BIN="+r.script(bin, "etcd", slowly+store), "RIG_LEADER_ELECT=true")
	r.start("up", "2")

	start, l := time.Now(), r.startLoad()
	r.kubectl("apply -f testdata/web.yaml")
	r.kubectl("rollout status deployment/web --timeout=5m")
	time.Sleep(watchedFor - time.Since(start))
	r.checkNothingLost(l)

	began := time.Now()
	if err := r.client.CoreV1().Services("default").Delete(t.Context(), "web", metav1.DeleteOptions{}); err != nil || time.Since(began) < syncTime {
		t.Errorf("a write took %v, with the error %v: the disk isn't slow", time.Since(began), err)
	}
	// A component that loses its Lease exits, and nothing here starts it again.
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		lease := must.Get(r.client.CoordinationV1().Leases("kube-system").Get(t.Context(), name, metav1.GetOptions{})).Spec
		if age := time.Since(lease.RenewTime.Time); *lease.LeaseTransitions > 0 || age > time.Duration(*lease.LeaseDurationSeconds)*time.Second {
			t.Errorf("%s lost its leadership: renewed %v ago, %d transitions", name, age, *lease.LeaseTransitions)
		}
	}
	for _, event := range must.Get(r.client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "reason=NodeNotReady"})).Items {
		if event.LastTimestamp.After(start) {
			t.Errorf("a node was lost: %s", event.Message)
		}
	}
	r.kubectl("wait nodes --all --for=condition=Ready --timeout=0")
}

// script makes a program that runs a command with its own arguments.
func (r *rig) script(dir, name, command string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\nexec "+command+` "$@"`+"\n"), 0o755); err != nil {
		r.Fatal(err)
	}
	return path
}
