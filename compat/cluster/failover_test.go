//go:build rig

package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/compat/harness"
)

// A load creates ConfigMaps, and remembers those that were acknowledged.
type load struct {
	stop         func()
	acknowledged sync.Map
	count        atomic.Int64

	mu sync.Mutex
	// failure is the first, and longestPause the longest time in which no write was acknowledged.
	failure      error
	last         time.Time
	longestPause time.Duration
}

func (l *load) note(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure = cmp.Or(l.failure, err); err == nil {
		l.longestPause, l.last = max(l.longestPause, time.Since(l.last)), time.Now()
	}
}

func (r *rig) startLoad() *load {
	const writers, pause = 4, 100 * time.Millisecond
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	l := &load{stop: func() { cancel(); running.Wait() }, last: time.Now()}
	for range writers {
		running.Go(func() {
			for ctx.Err() == nil {
				attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
				made, err := r.client.CoreV1().ConfigMaps("default").Create(attempt,
					&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "load-"}}, metav1.CreateOptions{})
				if cancel(); err == nil {
					l.acknowledged.Store(made.Name, made.UID)
					l.count.Add(1)
				}
				if ctx.Err() == nil {
					l.note(err)
				}
				time.Sleep(pause)
			}
		})
	}
	return l
}

func (r *rig) awaitProgress(l *load) {
	goal := l.count.Load() + 20
	harness.Eventually(r, "writes to succeed", func() error {
		if count := l.count.Load(); count < goal {
			return fmt.Errorf("%d of %d", count, goal)
		}
		return nil
	})
}

// checkNothingLost ends the load.
func (r *rig) checkNothingLost(l *load) {
	l.stop()
	harness.Eventually(r, "the ConfigMaps", func() error {
		stored, err := r.client.CoreV1().ConfigMaps("default").List(r.Context(), metav1.ListOptions{})
		for _, c := range stored.Items {
			l.acknowledged.CompareAndDelete(c.Name, c.UID)
		}
		return err
	})
	for name := range l.acknowledged.Range {
		r.Errorf("the acknowledged %s is lost", name)
	}
	r.Logf("%d writes were acknowledged", l.count.Load())
}

// containers identifies every container that isn't part of the control plane.
func (r *rig) containers() map[string]string {
	found := map[string]string{}
	harness.Eventually(r, "the Pods", func() error {
		pods, err := r.client.CoreV1().Pods("").List(r.Context(), metav1.ListOptions{LabelSelector: "tier!=control-plane"})
		for _, p := range pods.Items {
			for _, c := range p.Status.ContainerStatuses {
				found[p.Name+"/"+c.Name] = fmt.Sprint(c.ContainerID, " restarts: ", c.RestartCount)
			}
		}
		return err
	})
	return found
}

func (r *rig) checkNoRestarts(before map[string]string) {
	if after := r.containers(); !maps.Equal(before, after) {
		r.Errorf("Pods restarted:\nbefore %v\n after %v", before, after)
	}
}

// startWeb returns once every Pod of the cluster runs, and none is on its way out.
func (r *rig) startWeb() {
	r.kubectl("apply -f testdata/web.yaml")
	r.kubectl("rollout status deployment/web --timeout=5m")
	harness.Eventually(r, "the Pods to settle", func() error {
		pods, err := r.client.CoreV1().Pods("").List(r.Context(), metav1.ListOptions{})
		for _, p := range pods.Items {
			if p.DeletionTimestamp != nil || p.Status.Phase != corev1.PodRunning {
				return fmt.Errorf("%s hasn't", p.Name)
			}
		}
		return err
	})
}

func TestFailover(t *testing.T) {
	r := startKubeadm(t, "3")
	r.startWeb()
	before, l := r.containers(), r.startLoad()
	for _, node := range []string{"1", "2", "3"} {
		for _, victim := range []string{"etcd", "kube-apiserver"} {
			r.awaitProgress(l)
			r.killContainer(node, victim)
			r.awaitProgress(l)
			r.awaitReady(node, victim)
		}
	}
	r.checkNothingLost(l)
	r.checkNoRestarts(before)
}
