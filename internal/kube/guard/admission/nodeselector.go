package admission

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/configfile"
)

const (
	nodeSelectorAnnotation = "scheduler.alpha.kubernetes.io/node-selector"
	defaultNodeSelector    = "clusterDefaultNodeSelector"
)

// nodeSelectors hold the labels that the Pods of each namespace may select, and under defaultNodeSelector those that they get.
type nodeSelectors map[string]labels.Set

type nodeSelectorFile struct {
	Selectors map[string]string `json:"podNodeSelectorPluginConfig"`
}

func parseNodeSelectors(document []byte, warn configfile.Warn) (nodeSelectors, error) {
	file, err := decodeLeniently[nodeSelectorFile](document, warn)
	if err != nil {
		return nil, err
	}
	selectors := nodeSelectors{}
	for key, text := range file.Selectors {
		if selectors[key], err = labels.ConvertSelectorToLabelsMap(text); err != nil {
			return nil, fmt.Errorf("podNodeSelectorPluginConfig.%s: %w", key, err)
		}
	}
	return selectors, nil
}

// podNodeSelector keeps a namespace's Pods on the nodes that are meant for it.
func podNodeSelector(s *server) plugin {
	check := func(ctx context.Context, pod *corev1.Pod, complete bool) error {
		imposed, err := s.imposedSelector(ctx, pod.Namespace)
		if err != nil {
			return err
		}
		if labels.Conflicts(imposed, pod.Spec.NodeSelector) {
			return errors.New("pod node label selector conflicts with its namespace node label selector")
		}
		if complete {
			pod.Spec.NodeSelector = labels.Merge(imposed, pod.Spec.NodeSelector)
		}
		if allowed := s.nodeSelectors[pod.Namespace]; len(allowed) > 0 && !labels.SelectorFromValidatedSet(pod.Spec.NodeSelector).Matches(allowed) {
			return errors.New("pod node label selector labels conflict with its namespace whitelist")
		}
		return nil
	}
	return plugin{
		mutate:   []step{onCreate(func(ctx context.Context, pod *corev1.Pod) error { return check(ctx, pod, true) })},
		validate: []step{onCreate(func(ctx context.Context, pod *corev1.Pod) error { return check(ctx, pod, false) })},
	}
}

func (s *server) imposedSelector(ctx context.Context, name string) (labels.Set, error) {
	namespace, err := s.namespaces.Get(ctx, "", name)
	if err != nil {
		return nil, err
	}
	if text, ok := namespace.Annotations[nodeSelectorAnnotation]; ok {
		return labels.ConvertSelectorToLabelsMap(text)
	}
	return s.nodeSelectors[defaultNodeSelector], nil
}
