//go:build rig

package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

var (
	reference = flag.Bool("reference", false, "run on etcd and kube-apiserver")
	keepLogs  = flag.String("logs", "", "a folder that gets each scenario's logs")
)

// keelsonImage is the name that tools/image gives by default, at the level of the rig's kubeadm.
const keelsonImage = "localhost/keelson:dev-k8s1.34"

// A rig is one cluster, which ends with its test.
type rig struct {
	*testing.T
	dir    string
	env    []string
	config *rest.Config
	client kubernetes.Interface
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, dir: filepath.Join(t.TempDir(), "rig")}
	references := filepath.Dir(harness.Reference(t, "kubectl"))
	r.env = append(os.Environ(), "RIG_DIR="+r.dir, "RIG_VOLUMES=1", "RIG_TIMEOUT=300", "PATH="+references+":"+os.Getenv("PATH"))
	t.Cleanup(func() {
		if *keepLogs != "" {
			r.copyLogs(filepath.Join(*keepLogs, t.Name()))
		}
		r.run("down")
	})
	return r
}

// buildImage returns the path of Keelson's archive.
func (r *rig) buildImage() string {
	archive := filepath.Join(r.TempDir(), "keelson.tar")
	harness.Run(r, exec.Command("go", "run", "-C", "../..", "./tools/image", "-binary", harness.Keelson(r), "-o", archive))
	return archive
}

// startKubeadm puts Keelson's image in the places of etcd's and kube-apiserver's.
func startKubeadm(t *testing.T, controlPlanes string) *rig {
	r := newRig(t)
	if !*reference {
		r.env = append(r.env, "KEELSON_IMAGE="+r.buildImage())
	}
	r.start("kubeadm", controlPlanes)
	return r
}

func (r *rig) start(args ...string) {
	r.run(args...)
	r.config = must.Get(clientcmd.BuildConfigFromFlags("", filepath.Join(r.dir, "kubeconfig")))
	r.config.Dial, r.config.QPS, r.config.WarningHandler = r.dial, -1, rest.NoWarnings{}
	r.client = must.Get(kubernetes.NewForConfig(r.config))
}

// in is the same rig, for a subtest.
func (r *rig) in(t *testing.T) *rig {
	same := *r
	same.T = t
	return &same
}

// dial connects from the hub's network.
func (r *rig) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	pid, err := os.ReadFile(filepath.Join(r.dir, "hub", "pid"))
	if err != nil {
		return nil, err
	}
	hub, err := os.Open("/proc/" + strings.TrimSpace(string(pid)) + "/ns/net")
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // Never unlocked, so the thread ends rather than serve others from the hub.
		if err = unix.Setns(int(hub.Fd()), unix.CLONE_NEWNET); err == nil {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
		}
	}()
	<-done
	return conn, errors.Join(err, hub.Close())
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.Command("../rig/rig", args...)
	cmd.Env = r.env
	return cmd
}

func (r *rig) run(args ...string) string {
	r.Helper()
	return harness.Run(r, r.command(args...))
}

// shell runs a script on a node.
func (r *rig) shell(node, script string) string {
	r.Helper()
	return r.run("node", node, "sh", "-ec", script)
}

// kubectl takes arguments that are separated by spaces, and then any that contain some.
func (r *rig) kubectl(words string, more ...string) string {
	r.Helper()
	return r.run(append(strings.Fields("x kubectl "+words), more...)...)
}

// awaitOutput runs a command in the hub until it prints want.
func (r *rig) awaitOutput(want string, args ...string) {
	r.Helper()
	harness.Eventually(r, strings.Join(args, " "), func() error {
		if out, err := r.command(append([]string{"x"}, args...)...).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			return fmt.Errorf("got %q and %v, want %q", out, err, want)
		}
		return nil
	})
}

func (r *rig) wantText(got, want string) {
	r.Helper()
	if !strings.Contains(got, want) {
		r.Errorf("got %q, want %q in it", got, want)
	}
}
