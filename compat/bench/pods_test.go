package bench

import (
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// The replicas of a workload have one shape, which no other workload has.
	replicas         = 10
	podsPerNamespace = 3000
)

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

func namespaceOf(pod int) string { return fmt.Sprint("team-", pod/podsPerNamespace) }

func podsPath(pod int) string { return "/api/v1/namespaces/" + namespaceOf(pod) + "/pods" }

func podName(pod int) string { return fmt.Sprintf("app-%d-%d", pod/replicas, pod%replicas) }

func word(random *rand.Rand, length int) string {
	letters := make([]byte, length)
	for i := range letters {
		letters[i] = 'a' + byte(random.IntN(26))
	}
	return string(letters)
}

// newPod gives Pod i of a cluster with so many nodes: 1 to 3 containers, up to 11 variables each, and up to 3 volumes of its own.
func newPod(i, nodes int) *corev1.Pod {
	random := rand.New(rand.NewPCG(2, uint64(i/replicas)))
	app := fmt.Sprint("app-", i/replicas)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: podName(i), Labels: map[string]string{"app": app, "pod-template-hash": word(random, 10)}, Annotations: map[string]string{},
		},
		Spec: corev1.PodSpec{NodeName: nodeName(i % nodes)},
	}
	for range random.IntN(4) {
		pod.Labels["example.com/"+word(random, 8)] = word(random, 12)
		pod.Annotations["example.com/"+word(random, 12)] = word(random, 64)
	}
	var mounts []corev1.VolumeMount
	for range random.IntN(4) {
		volume := corev1.Volume{Name: word(random, 8)}
		if source := word(random, 12); random.IntN(2) == 0 {
			volume.Secret = &corev1.SecretVolumeSource{SecretName: source}
		} else {
			volume.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: source}}
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		mounts = append(mounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/etc/" + volume.Name})
	}
	for range []int{1, 1, 1, 2, 2, 3}[random.IntN(6)] {
		pod.Spec.Containers = append(pod.Spec.Containers, newContainer(random, mounts))
	}
	return pod
}

func newContainer(random *rand.Rand, mounts []corev1.VolumeMount) corev1.Container {
	c := corev1.Container{
		Name: word(random, 8), Image: "registry.example/" + word(random, 16) + ":1.0", VolumeMounts: mounts,
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(10+random.Int64N(500), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity((16+random.Int64N(500))*mebibyte, resource.BinarySI),
		}},
	}
	for range random.IntN(12) {
		c.Env = append(c.Env, corev1.EnvVar{Name: word(random, 12), Value: word(random, 24)})
	}
	if port := 1024 + random.Int32N(9000); random.IntN(3) > 0 {
		c.Ports = []corev1.ContainerPort{{ContainerPort: port}}
		c.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromInt32(port)}}}
	}
	return c
}

// runningStatus is what a kubelet reports once a Pod's containers have started, and been restarted so many times.
func runningStatus(pod *corev1.Pod, i int, restarts int32) corev1.PodStatus {
	now := metav1.NewTime(time.Date(2026, 1, 1, 0, 0, int(restarts), 0, time.UTC))
	ip := fmt.Sprintf("10.%d.%d.%d", 128+i>>16, i>>8&255, i&255)
	status := corev1.PodStatus{Phase: corev1.PodRunning, PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}}, HostIP: "192.0.2.1", StartTime: &now}
	for _, condition := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.PodReadyToStartContainers, corev1.ContainersReady, corev1.PodReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	random := rand.New(rand.NewPCG(uint64(restarts), uint64(i)))
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Ready: true, Started: new(true), RestartCount: restarts, Image: c.Image,
			ImageID: c.Image + "@sha256:" + word(random, 64), ContainerID: "containerd://" + word(random, 64),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return status
}
