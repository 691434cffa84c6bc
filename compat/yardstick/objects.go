//go:build linux

package main

import (
	_ "embed"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	corePath        = "/api/v1/namespaces/" + namespace
	podsPath        = corePath + "/pods"
	deploymentsPath = "/apis/apps/v1/namespaces/" + namespace + "/deployments"
	leasesPath      = "/apis/coordination.k8s.io/v1/namespaces/" + namespace + "/leases"
	crdsPath        = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	databasesPath   = "/apis/yardstick.test/v1/namespaces/" + namespace + "/databases"

	apps = 100 // distinct values of the Pods' app label
)

type object = map[string]any

var (
	//go:embed objects/pod.yaml
	podYAML []byte
	//go:embed objects/crd.yaml
	crdYAML []byte

	podTemplate = parse[corev1.PodTemplateSpec](podYAML)
	crd         = parse[object](crdYAML)
)

func parse[T any](text []byte) (v T) {
	utilruntime.Must(yaml.UnmarshalStrict(text, &v))
	return v
}

// nameOf sorts in the order of i.
func nameOf(i int) string { return fmt.Sprintf("web-%06d", i) }

func appOf(i int) string { return fmt.Sprint("app-", i%apps) }

func newPod(i int) *corev1.Pod {
	t := podTemplate.DeepCopy()
	t.Name, t.Labels["app"] = nameOf(i), appOf(i)
	return &corev1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}
}

func podIP(i int) string { return fmt.Sprintf("10.244.%d.%d", i/250, 1+i%250) }

// runningStatus is the patch a kubelet sends once Pod i has started.
func runningStatus(i int) object {
	now := metav1.Now()
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, StartTime: &now, PodIP: podIP(i), PodIPs: []corev1.PodIP{{IP: podIP(i)}},
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: "True", LastTransitionTime: now})
	}
	for n, c := range podTemplate.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true, Started: new(true),
			ImageID:     fmt.Sprintf("%s@sha256:%s", c.Image, valueOf(n, 0)[:32]),
			ContainerID: fmt.Sprintf("containerd://%s", valueOf(i, int64(n))[:32]),
			State:       corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return object{"status": status}
}

// newDeployment is what is applied to Deployment i to bring it to a generation.
func newDeployment(i, generation int) object {
	t := podTemplate.DeepCopy()
	t.Labels["app"], t.Spec.Containers[0].Image = appOf(i), imageOf(generation)
	return object{
		"apiVersion": appsv1.SchemeGroupVersion.String(), "kind": "Deployment", "metadata": object{"name": nameOf(i)},
		"spec": object{"replicas": 0, "selector": object{"matchLabels": object{"app": appOf(i)}}, "template": t},
	}
}

func imageOf(generation int) string {
	return fmt.Sprint("registry.test/storefront/web:1.28.", generation)
}

func newLease(i int) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: nameOf(i)},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new(nameOf(i)), LeaseDurationSeconds: new(int32(40)), RenewTime: renewTime(),
		},
	}
}

// renewTime is the time now, as finely as a Lease keeps it.
func renewTime() *metav1.MicroTime {
	return &metav1.MicroTime{Time: time.Now().Truncate(time.Microsecond)}
}

func newDatabase(i, minReplicas, maxReplicas int) object {
	return object{
		"apiVersion": "yardstick.test/v1", "kind": "Database",
		"metadata": object{"name": nameOf(i), "labels": object{"app": appOf(i)}},
		"spec": object{
			"engine": "postgres", "version": "17.2", "minReplicas": minReplicas, "maxReplicas": maxReplicas,
			"parameters": object{"max_connections": "200", "shared_buffers": "1GB", "wal_level": "replica"},
			"storage":    object{"size": "100Gi", "className": "fast"},
			"users": []object{
				{"name": "owner", "grants": []string{"all"}},
				{"name": "reports", "grants": []string{"connect", "select"}},
			},
		},
	}
}
