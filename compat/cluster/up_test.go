//go:build rig

package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/compat/harness"
)

const (
	startPlane       = "cluster.md#Start the plane"
	startControllers = "cluster.md#Start the controller manager and the scheduler"
	openPlane        = "growing.md#Open the first machine to others"
	joinPlane        = "growing.md#Join each new machine"
)

var controllers = []string{"kube-controller-manager", "kube-scheduler"}

// TestUp is the life of a small site. Each scenario goes on from the one before.
func TestUp(t *testing.T) {
	if *reference {
		t.Skip("the references have nothing like keelson up")
	}
	r := newRig(t)
	r.run("bare")
	for _, scenario := range []struct {
		name string
		run  func(site)
	}{
		{"nodes", site.addNodes}, {"restore", site.restore}, {"growth", site.grow}, {"failures", site.loseEachMachine}, {"rotation", site.rotate},
	} {
		passed := t.Run(scenario.name, func(t *testing.T) {
			s := site{r.in(t)}
			if scenario.name != "nodes" {
				s.connect()
			}
			scenario.run(s)
		})
		if !passed {
			return
		}
	}
}

func (s site) addNodes() {
	s.wantText(s.follow("1", startPlane), "kube-system")
	s.follow("1", startControllers)
	s.follow("1", "cluster.md#Add kube-proxy and DNS")
	s.connect()
	s.run("adapt")
	join := s.follow("1", "cluster.md#Join the workers")
	for _, node := range workers {
		s.wantText(s.shell(node, join), "This node has joined the cluster")
	}
	out := s.follow("1", "cluster.md#Run a Deployment")
	for _, want := range []string{" n4 ", " n5 ", "started\n", "hello from web-"} {
		s.wantText(out, want)
	}
}

func (s site) restore() {
	early := s.startLoad()
	s.awaitProgress(early)
	during := s.startLoad()
	early.stop()
	s.follow("1", "up.md#Backing it up")
	s.awaitProgress(during)
	if during.stop(); during.failure != nil {
		s.Errorf("a write failed during the backup: %v", during.failure)
	}
	s.do("1", `kubectl create deployment late --image busybox:1.37 -- sleep 600
kubectl rollout status deployment/late
kubectl delete deployment,service web
kubectl wait --for=delete pods -l app=web --timeout=2m`)

	restore, _, _ := strings.Cut(harness.Shown(s, "up.md", "Restoring it"), "\n")
	s.wantText(s.do("1", "! "+restore+" 2>&1"), "in use")
	s.stop("1", "TERM", "keelson")
	s.wantText(s.do("1", "head -c 50000 plane.db > cut.db\n! "+strings.Replace(restore, "plane.db", "cut.db", 1)+" 2>&1"), "not a usable snapshot")
	s.do("1", restore)
	s.follow("1", startPlane)
	s.checkNothingLost(early)
	s.checkWorks("after-restore")
	s.wantText(s.do("1", "kubectl exec deployment/web -- timeout 10 wget -qO- http://web"), "hello from web-")
	harness.Eventually(s, "only the Pods of the backup to be left", func() error {
		pods, err := s.client.CoreV1().Pods("default").List(s.Context(), metav1.ListOptions{LabelSelector: "app!=after-restore"})
		if err != nil || len(pods.Items) != 2 || pods.Items[0].Labels["app"] != "web" || pods.Items[1].Labels["app"] != "web" {
			return fmt.Errorf("there are %d, and the error is %v", len(pods.Items), err)
		}
		for _, node := range workers {
			if running := s.shell(node, `cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' ' ' || true`); strings.Contains(running, "sleep 600") {
				return fmt.Errorf("node %s still runs the lost Deployment", node)
			}
		}
		return nil
	})
	s.shell("1", "cd "+s.home("1")+`; kill -0 "$(cat kube-controller-manager.pid)" && kill -0 "$(cat kube-scheduler.pid)" || exit 1`) // They are the first ones.
}

func (s site) grow() {
	l := s.startLoad()
	s.awaitProgress(l)
	s.stop("1", "TERM", "keelson")
	s.follow("1", openPlane)
	s.follow("1", "growing.md#Invite the others")
	for _, node := range controlMachines[1:] {
		s.copy("invitation.json", "1", node)
		s.follow(node, joinPlane)
		s.do(node, "kubectl get namespaces")
		s.follow(node, startControllers)
	}
	s.awaitThree("1")
	s.awaitProgress(l)
	s.checkNothingLost(l)
	s.checkPause(l)
	s.awaitOutput("10.200.0.11 10.200.0.12 10.200.0.13", "kubectl", "get", "endpointslice/kubernetes", "-o", "jsonpath={.endpoints[*].addresses[0]}")
}

func (s site) awaitThree(node string) {
	s.do(node, strings.TrimSpace(harness.Shown(s, "growing.md", "Check it"))+" | grep 'can take 1 more failure'")
}

func (s site) checkPause(l *load) {
	if s.Logf("the longest time without a write was %v", l.longestPause); l.longestPause >= 10*time.Second {
		s.Error("that is too long")
	}
}

// loseEachMachine also cuts the machine off, so that no one is told that its connections have ended.
func (s site) loseEachMachine() {
	l := s.startLoad()
	for _, node := range controlMachines {
		s.awaitProgress(l)
		s.run("x", "ip", "link", "set", "n"+node, "nomaster")
		s.stop(node, "KILL", append([]string{"keelson"}, controllers...)...)
		s.awaitProgress(l)
		s.run("x", "ip", "link", "set", "n"+node, "master", "lan")
		if node == "1" {
			s.follow(node, openPlane)
		} else {
			s.follow(node, joinPlane)
		}
		s.awaitThree(node)
		s.follow(node, startControllers)
	}
	s.checkNothingLost(l)
	s.checkPause(l)
	s.checkWorks("after-failures")
}

func (s site) rotate() {
	s.do("1", "keelson kubeconfig ann > ann.kubeconfig")
	for i, stage := range []string{"Begin", "Switch", "Finish"} {
		l := s.startLoad()
		s.awaitProgress(l)
		s.follow(controlMachines[i], "keys.md#"+stage)
		s.handOut()
		s.checkWorks("after-" + strings.ToLower(stage))
		s.awaitProgress(l)
		if s.checkNothingLost(l); l.failure != nil {
			s.Errorf("a write failed at the stage %s: %v", stage, l.failure)
		}
		s.connect()
	}
	s.wantText(s.do("1", "kubectl --kubeconfig ann.kubeconfig --insecure-skip-tls-verify get --raw /api 2>&1 || true"), "must be logged in")
}

func (s site) handOut() {
	for _, node := range controlMachines {
		s.stop(node, "TERM", controllers...)
		s.follow(node, startControllers)
	}
	for _, node := range workers {
		s.follow("1", "keys.md#A pass for each worker", "NODE=n"+node)
		s.copy("ca.crt", "1", node)
		s.copy("bootstrap-kubelet.conf", "1", node)
		s.follow(node, "keys.md#On each worker")
		s.do(node, "test -s /var/lib/kubelet/pki/kubelet-client-current.pem")
	}
	s.follow("1", "keys.md#Pods")
}
