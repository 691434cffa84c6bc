package admission

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	resources "k8s.io/component-helpers/resource"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// The plugins here look at the Node that a Pod runs on.

var topologyLabels = []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion}

// podTopologyLabels tells a Pod its Node's zone and region. A Binding passes its labels on to the Pod.
func podTopologyLabels(s *server) plugin {
	if !level.Enabled("PodTopologyLabelsAdmission") {
		return plugin{}
	}
	nodes := listers.New(s.API, coreResource("nodes"), func(c kind.Change) (map[string]string, error) {
		node, err := c.Metadata()
		if err != nil {
			return nil, err
		}
		topology := map[string]string{}
		for _, key := range topologyLabels {
			if value, ok := node.Labels[key]; ok {
				topology[key] = value
			}
		}
		return topology, nil
	})
	return plugin{mutate: []step{func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		if a.GetOperation() != admission.Create {
			return nil
		}
		var meta *metav1.ObjectMeta
		var node string
		switch obj := a.GetObject().(type) {
		case *corev1.Pod:
			meta, node = &obj.ObjectMeta, obj.Spec.NodeName
		case *corev1.Binding:
			if a.GetSubresource() == "binding" && obj.Target.Kind == "Node" {
				meta, node = &obj.ObjectMeta, obj.Target.Name
			}
		}
		if node == "" {
			return nil
		}
		topology, err := nodes.Get(ctx, "", node)
		if apierrors.IsNotFound(err) {
			return nil
		}
		for key, value := range topology {
			metav1.SetMetaDataLabel(meta, key, value)
		}
		return err
	}}}
}

// onRespec makes a step of a rule for the changes to a scheduled Pod's spec.
func onRespec(subresource string, rule func(ctx context.Context, a admission.Attributes, pod, old *corev1.Pod) error) step {
	return onUpdate(subresource, func(ctx context.Context, a admission.Attributes, pod, old *corev1.Pod) error {
		if pod.Spec.NodeName == "" || pod.Generation == old.Generation {
			return nil
		}
		return rule(ctx, a, pod, old)
	})
}

func (s *server) nodeOf(ctx context.Context, pod *corev1.Pod) (*corev1.Node, error) {
	node, err := lookUp[*corev1.Node](ctx, s.API, coreResource("nodes"), "", pod.Spec.NodeName)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("node %q not found", pod.Spec.NodeName)
	}
	return node, err
}

// nodeDeclaredFeatures refuses a change to a Pod that its kubelet hasn't declared that it can make.
func nodeDeclaredFeatures(s *server) plugin {
	if !level.Enabled("NodeDeclaredFeatures") {
		return plugin{}
	}
	check := func(ctx context.Context, _ admission.Attributes, pod, old *corev1.Pod) error {
		features := nodedeclaredfeatures.DefaultFramework
		needed, err := features.InferForPodUpdate(&nodedeclaredfeatures.PodInfo{Spec: &old.Spec, Status: &old.Status},
			&nodedeclaredfeatures.PodInfo{Spec: &pod.Spec, Status: &pod.Status}, version.MustParse(level.Served().Release()))
		if err != nil || needed.IsEmpty() {
			return err
		}
		node, err := s.nodeOf(ctx, pod)
		if err != nil {
			return err
		}
		match, err := features.MatchNode(needed, node)
		if err != nil || match.IsMatch {
			return err
		}
		return fmt.Errorf("pod update requires features %s which are not available on node %q", strings.Join(match.UnsatisfiedRequirements, ", "), node.Name)
	}
	return plugin{validate: []step{onRespec("", check), onRespec("resize", check)}}
}

// podResize refuses a resize that the Pod's Node could never carry out.
func podResize(s *server) plugin {
	return plugin{validate: []step{onRespec("resize", func(ctx context.Context, a admission.Attributes, pod, _ *corev1.Pod) error {
		node, err := s.nodeOf(ctx, pod)
		if err != nil {
			return err
		}
		if system, ok := node.Labels[corev1.LabelOSStable]; ok && system != "linux" {
			return forbiddenFor(a, "UnsupportedPlatform", fmt.Errorf("pod resize is only supported on linux nodes, node %q is %q", node.Name, system))
		}
		wanted, room := resources.PodRequests(pod, resources.PodResourcesOptions{}), node.Status.Allocatable
		var lacking []string
		if wanted.Cpu().Cmp(*room.Cpu()) > 0 {
			lacking = append(lacking, fmt.Sprintf("cpu, requested: %d, allocatable: %d", wanted.Cpu().MilliValue(), room.Cpu().MilliValue()))
		}
		if wanted.Memory().Cmp(*room.Memory()) > 0 {
			lacking = append(lacking, fmt.Sprintf("memory, requested: %d, allocatable: %d", wanted.Memory().Value(), room.Memory().Value()))
		}
		if lacking == nil {
			return nil
		}
		return forbiddenFor(a, "NodeCapacity", errors.New("node didn't have enough allocatable resources: "+strings.Join(lacking, "; ")))
	})}}
}

// forbiddenFor adds the cause by which an autoscaler tells that trying again won't help.
func forbiddenFor(a admission.Attributes, cause metav1.CauseType, err error) error {
	err = admission.NewForbidden(a, err)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status.ErrStatus.Details.Causes = append(status.ErrStatus.Details.Causes, metav1.StatusCause{Type: cause})
	}
	return err
}
