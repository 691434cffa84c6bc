package simulate_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/must"
)

// deploy returns when a watch has shown the Deployment to be available in full.
func deploy(b *testing.B, client kubernetes.Interface, name string, replicas int32) {
	labels, deployments := map[string]string{"app": name}, client.AppsV1().Deployments(metav1.NamespaceDefault)
	created := must.Get(deployments.Create(b.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}},
	}, metav1.CreateOptions{}))
	changes := must.Get(deployments.Watch(b.Context(), metav1.SingleObject(created.ObjectMeta)))
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if d, ok := change.Object.(*appsv1.Deployment); ok && d.Status.AvailableReplicas == replicas {
			return
		}
	}
	b.Fatal("the watch has ended")
}

// processorTime is the whole process's: the plane's and its client's.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAvailable times a Deployment from its create to its being available, and reports the slowest round too.
func BenchmarkAvailable(b *testing.B) {
	for _, replicas := range []int32{3, 10_000} {
		b.Run(fmt.Sprint(replicas), func(b *testing.B) {
			client := kubernetes.NewForConfigOrDie(start(b))
			rounds, used, slowest := 0, processorTime(b), time.Duration(0)
			for b.Loop() {
				rounds++
				began := time.Now()
				deploy(b, client, fmt.Sprint("round-", rounds), replicas)
				slowest = max(slowest, time.Since(began))
			}
			b.ReportMetric(1000*slowest.Seconds(), "slowest-ms")
			b.ReportMetric(1000*(processorTime(b)-used).Seconds()/float64(rounds), "cpu-ms/op")
		})
	}
}

// BenchmarkIdle reports the share of a core that a plane with 300 running Pods takes while nothing changes.
func BenchmarkIdle(b *testing.B) {
	deploy(b, kubernetes.NewForConfigOrDie(start(b)), "idle", 300)
	time.Sleep(3 * time.Second) // For the last Events.
	used := processorTime(b)
	for b.Loop() {
		time.Sleep(20 * time.Second)
	}
	b.ReportMetric(100*(processorTime(b)-used).Seconds()/b.Elapsed().Seconds(), "%core")
}
