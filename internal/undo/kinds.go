package undo

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/history"
)

var volumes = corev1.SchemeGroupVersion.WithResource("persistentvolumes")

// foresee notes what a creation can't bring back, and finds a claim's volume.
func (p *Plan) foresee(ctx context.Context, s *step) error {
	switch s.GroupResource.String() {
	case "persistentvolumeclaims":
		return p.findVolume(ctx, s)
	case "customresourcedefinitions.apiextensions.k8s.io":
		s.note("its objects don't come with it: undo each of them, or their namespaces, with --at %d", p.Moment.Revision)
	case "secrets":
		if isToken(s.Unstructured) {
			s.note("it gets a new token, and the old one no longer works")
		}
	case "services":
		if kind, _, _ := unstructured.NestedString(s.Object.Object, "spec", "type"); kind == string(corev1.ServiceTypeLoadBalancer) {
			s.note("its load balancer may get another address")
		}
	}
	return nil
}

func isToken(secret *unstructured.Unstructured) bool {
	return secret.Object["type"] == string(corev1.SecretTypeServiceAccountToken)
}

func (p *Plan) findVolume(ctx context.Context, s *step) error {
	name, _, _ := unstructured.NestedString(s.Object.Object, "spec", "volumeName")
	if name == "" {
		return nil
	}
	volume, err := p.cluster.Resource(volumes).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.note("the data of its volume %s is gone, and it gets an empty one", name)
		return nil
	} else if err != nil {
		return fmt.Errorf("read the volume of %s: %w", s.Ref, err)
	}
	holder, _, _ := unstructured.NestedStringMap(volume.Object, "spec", "claimRef")
	policy, _, _ := unstructured.NestedString(volume.Object, "spec", "persistentVolumeReclaimPolicy")
	switch {
	case holder != nil && (holder["namespace"] != s.Namespace || holder["name"] != s.Name):
		s.note("its volume %s belongs to another claim now, and it gets an empty one", name)
	case volume.GetDeletionTimestamp() != nil || policy != string(corev1.PersistentVolumeReclaimRetain) && holder["uid"] != "":
		s.note("its volume %s is being deleted, and it gets an empty one. To save the data, set the volume's reclaim policy to Retain at once", name)
	default:
		s.volume = volume
		s.note("it is bound to its volume %s again, whose data is as it is now", name)
	}
	return nil
}

// reserveVolume keeps a released volume for the claim's name, so that the new claim and no other can bind to it.
func (p *Plan) reserveVolume(ctx context.Context, s *step) error {
	patch, _ := json.Marshal(map[string]any{ // Strings always encode.
		"metadata": map[string]any{"resourceVersion": s.volume.GetResourceVersion()},
		"spec": map[string]any{"claimRef": map[string]any{
			"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": s.Namespace, "name": s.Name, "uid": nil, "resourceVersion": nil,
		}},
	})
	_, err := p.cluster.Resource(volumes).Patch(ctx, s.volume.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return err
}

// afresh returns an object without what tied it to its former life.
func afresh(s *step) *unstructured.Unstructured {
	obj := history.Content(s.Unstructured)
	remove := func(path ...string) { unstructured.RemoveNestedField(obj.Object, path...) }
	switch s.GroupResource.String() {
	case "pods":
		remove("spec", "nodeName")
		remove("spec", "ephemeralContainers")
	case "deployments.apps":
		remove("metadata", "annotations", "deployment.kubernetes.io/revision")
	case "persistentvolumes":
		remove("spec", "claimRef", "resourceVersion")
	case "persistentvolumeclaims":
		remove("metadata", "annotations", "pv.kubernetes.io/bind-completed")
		if s.volume == nil {
			remove("spec", "volumeName")
			remove("metadata", "annotations", "pv.kubernetes.io/bound-by-controller")
			remove("metadata", "annotations", "volume.kubernetes.io/selected-node")
		}
	case "secrets":
		if isToken(obj) {
			remove("data", corev1.ServiceAccountTokenKey)
			remove("metadata", "annotations", corev1.ServiceAccountUIDKey)
		}
	case "jobs.batch":
		if manual, _, _ := unstructured.NestedBool(obj.Object, "spec", "manualSelector"); !manual {
			remove("spec", "selector")
			for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
				remove("metadata", "labels", label)
				remove("spec", "template", "metadata", "labels", label)
			}
		}
	}
	return obj
}

// yieldAddresses gives up the addresses and ports of a Service that a refusal names. It reports whether there were any.
func yieldAddresses(s *step, service *unstructured.Unstructured, refusal error) (yielded bool) {
	status, ok := refusal.(apierrors.APIStatus)
	if !ok || !apierrors.IsInvalid(refusal) || s.GroupResource.String() != "services" || status.Status().Details == nil {
		return false
	}
	spec, _ := service.Object["spec"].(map[string]any)
	ports, _ := spec["ports"].([]any)
	yield := func(from map[string]any, field string) {
		if was, has := from[field]; has {
			s.note("its %s %v is taken, so it gets another", field, was)
			yielded = true
			delete(from, field)
		}
	}
	for _, cause := range status.Status().Details.Causes {
		var port int
		if _, err := fmt.Sscanf(cause.Field, "spec.ports[%d].nodePort", &port); err == nil && port >= 0 && port < len(ports) {
			yield(ports[port].(map[string]any), "nodePort")
		} else if strings.HasPrefix(cause.Field, "spec.clusterIP") {
			yield(spec, "clusterIP")
			delete(spec, "clusterIPs")
		} else if cause.Field == "spec.healthCheckNodePort" {
			yield(spec, "healthCheckNodePort")
		}
	}
	return yielded
}
