package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podrefs"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

// rootCA is in every Pod's token volume. It holds no Pod up, since the controller that publishes it may be off.
const rootCA = "kube-root-ca.crt"

// lacks says, in a kubelet's words, what keeps a Pod from starting. A Pod that has started no longer needs what it started with.
type lacks struct {
	volume     string
	containers map[string]string // By name.
}

// A source is a ConfigMap or a Secret that a Pod reads, with the keys that it names.
type source struct {
	kind     sourceKind
	name     string
	optional *bool
	keys     []string
}

type sourceKind struct{ resource, name, noun, mountNoun string }

var (
	configMap = sourceKind{"configmaps", "ConfigMap", "configmap", "configmap references non-existent config key"}
	secret    = sourceKind{"secrets", "Secret", "secret", "references non-existent secret key"}
)

func (k *kubelet) lacksOf(ctx context.Context, pod *corev1.Pod) (l lacks, err error) {
	if c := cluster.Condition(&pod.Status, corev1.PodReadyToStartContainers); c == nil || c.Status != corev1.ConditionTrue {
		for i := range pod.Spec.Volumes {
			if l.volume, err = k.lackOfVolume(ctx, pod, &pod.Spec.Volumes[i]); l.volume != "" || err != nil {
				return l, err
			}
		}
	}
	for c := range podrefs.Containers(&pod.Spec) {
		if hasStarted(statusOf(pod, c.Name)) {
			continue
		}
		s, key, err := k.firstMissing(ctx, pod.Namespace, environmentOf(c))
		if err != nil {
			return l, err
		}
		var lack string
		switch outcome := cluster.OutcomeOf(pod.Annotations); {
		case !slices.Contains([]cluster.Outcome{"", cluster.Ready, cluster.Unready, cluster.Crash, cluster.Fail}, outcome):
			lack = unknownOutcome(outcome)
		case s == nil:
			continue
		case key == "":
			lack = fmt.Sprintf("%s %q not found", s.kind.noun, s.name)
		default:
			lack = fmt.Sprintf("couldn't find key %s in %s %s/%s", key, s.kind.name, pod.Namespace, s.name)
		}
		l.containers = cluster.Merged(l.containers, map[string]string{c.Name: lack})
	}
	return l, nil
}

func unknownOutcome(outcome cluster.Outcome) string {
	return fmt.Sprintf("the annotation %s is %.40q: choose ready, unready, crash, fail or manual", cluster.OutcomeAnnotation, outcome)
}

func (k *kubelet) lackOfVolume(ctx context.Context, pod *corev1.Pod, v *corev1.Volume) (string, error) {
	if name := cluster.ClaimName(pod, v); name != "" {
		if claim, found := k.Claims.Get(pod.Namespace, name); !found || claim.Status.Phase != corev1.ClaimBound {
			return fmt.Sprintf("Unable to attach or mount volumes: unmounted volumes=[%s]: persistentvolumeclaim %q is missing or not bound", v.Name, name), nil
		}
	}
	s, key, err := k.firstMissing(ctx, pod.Namespace, sourcesOf(v))
	if s == nil {
		return "", err
	}
	lack := fmt.Sprintf("%s %q not found", s.kind.noun, s.name)
	if key != "" {
		lack = s.kind.mountNoun + ": " + key
	}
	return fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", v.Name, lack), nil
}

// firstMissing returns a source that is needed and doesn't exist, or else lacks the key.
func (k *kubelet) firstMissing(ctx context.Context, namespace string, sources []source) (missing *source, key string, err error) {
	for _, s := range sources {
		if ptr.Deref(s.optional, false) || s.kind == configMap && s.name == rootCA {
			continue
		}
		obj, err := k.API.Get(ctx, kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource(s.kind.resource), Namespace: namespace, Name: s.name})
		if apierrors.IsNotFound(err) {
			return &s, "", nil
		} else if err != nil {
			return nil, "", err
		}
		if at := slices.IndexFunc(s.keys, func(key string) bool { return !hasKey(obj, key) }); at >= 0 {
			return &s, s.keys[at], nil
		}
	}
	return nil, "", nil
}

func hasKey(obj kind.Object, key string) bool {
	var inText, inBytes bool
	switch obj := obj.(type) {
	case *corev1.ConfigMap:
		_, inText = obj.Data[key]
		_, inBytes = obj.BinaryData[key]
	case *corev1.Secret:
		_, inBytes = obj.Data[key]
	}
	return cmp.Or(inText, inBytes)
}

func environmentOf(c *corev1.Container) (sources []source) {
	for _, from := range c.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil {
			sources = append(sources, source{configMap, ref.Name, ref.Optional, nil})
		} else if ref := from.SecretRef; ref != nil {
			sources = append(sources, source{secret, ref.Name, ref.Optional, nil})
		}
	}
	for _, env := range c.Env {
		if env.ValueFrom == nil {
			continue
		}
		if ref := env.ValueFrom.ConfigMapKeyRef; ref != nil {
			sources = append(sources, source{configMap, ref.Name, ref.Optional, []string{ref.Key}})
		} else if ref := env.ValueFrom.SecretKeyRef; ref != nil {
			sources = append(sources, source{secret, ref.Name, ref.Optional, []string{ref.Key}})
		}
	}
	return sources
}

func sourcesOf(v *corev1.Volume) (sources []source) {
	add := func(kind sourceKind, name string, optional *bool, items []corev1.KeyToPath) {
		s := source{kind: kind, name: name, optional: optional}
		for _, item := range items {
			s.keys = append(s.keys, item.Key)
		}
		sources = append(sources, s)
	}
	switch {
	case v.ConfigMap != nil:
		add(configMap, v.ConfigMap.Name, v.ConfigMap.Optional, v.ConfigMap.Items)
	case v.Secret != nil:
		add(secret, v.Secret.SecretName, v.Secret.Optional, v.Secret.Items)
	case v.Projected != nil:
		for _, part := range v.Projected.Sources {
			if p := part.ConfigMap; p != nil {
				add(configMap, p.Name, p.Optional, p.Items)
			} else if p := part.Secret; p != nil {
				add(secret, p.Name, p.Optional, p.Items)
			}
		}
	}
	return sources
}
