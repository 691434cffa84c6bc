package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/guard/auth/token"
	"github.com/keelson/keelson/internal/kube/model/listers"
	"github.com/keelson/keelson/internal/kube/model/podrefs"
)

const (
	tokenVolumePrefix       = "kube-api-access-"
	tokenMountPath          = "/var/run/secrets/kubernetes.io/serviceaccount"
	enforceMountableSecrets = "kubernetes.io/enforce-mountable-secrets"
)

type accounts struct {
	*listers.Lister[*corev1.ServiceAccount]
}

// serviceAccount gives each Pod an account that exists, with its token and its image pull secrets.
func serviceAccount(s *server) plugin {
	all := accounts{listers.Objects[*corev1.ServiceAccount](s.API, coreResource("serviceaccounts"))}
	return plugin{
		mutate: []step{onCreate(all.equip)},
		validate: []step{onCreate(all.check), onUpdate("ephemeralcontainers", func(ctx context.Context, _ admission.Attributes, pod, _ *corev1.Pod) error {
			account, err := all.of(ctx, pod)
			if err != nil || !limitsSecrets(account) {
				return err
			}
			return checkMountableSecrets(account, &corev1.PodSpec{EphemeralContainers: pod.Spec.EphemeralContainers})
		})},
	}
}

func (all accounts) of(ctx context.Context, pod *corev1.Pod) (*corev1.ServiceAccount, error) {
	if pod.Spec.ServiceAccountName == "" {
		return nil, fmt.Errorf("no service account specified for pod %s/%s", pod.Namespace, pod.Name)
	}
	account, err := all.Get(ctx, pod.Namespace, pod.Spec.ServiceAccountName)
	// In a new namespace, a controller is about to make the default account.
	for pause := 5 * time.Millisecond; apierrors.IsNotFound(err) && pod.Spec.ServiceAccountName == "default" && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		account, err = all.Get(ctx, pod.Namespace, pod.Spec.ServiceAccountName)
	}
	if err != nil {
		// The text is the reference's, which has the resource in the singular.
		cause := strings.Replace(err.Error(), "serviceaccounts ", "serviceaccount ", 1)
		return nil, fmt.Errorf("error looking up service account %s/%s: %s", pod.Namespace, pod.Spec.ServiceAccountName, cause)
	}
	return account, nil
}

func (all accounts) equip(ctx context.Context, pod *corev1.Pod) error {
	if isMirror(pod) { // It must stay equal to the file on its node.
		return checkMirror(pod)
	}
	spec := &pod.Spec
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, "default")
	spec.DeprecatedServiceAccount = spec.ServiceAccountName //nolint:staticcheck // The API still shows this alias.
	account, err := all.of(ctx, pod)
	if err != nil {
		return err
	}
	if mount := cmp.Or(spec.AutomountServiceAccountToken, account.AutomountServiceAccountToken); mount == nil || *mount {
		mountToken(spec)
	}
	if len(spec.ImagePullSecrets) == 0 {
		spec.ImagePullSecrets = slices.Clone(account.ImagePullSecrets)
	}
	return nil
}

func (all accounts) check(ctx context.Context, pod *corev1.Pod) error {
	if isMirror(pod) {
		return checkMirror(pod)
	}
	account, err := all.of(ctx, pod)
	if err != nil || !limitsSecrets(account) {
		return err
	}
	return checkMountableSecrets(account, &pod.Spec)
}

func isMirror(pod *corev1.Pod) bool {
	_, is := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return is
}

func checkMirror(pod *corev1.Pod) error {
	if pod.Spec.ServiceAccountName != "" {
		return errors.New("a mirror pod may not reference service accounts")
	}
	if slices.ContainsFunc(podrefs.Of(pod), func(r podrefs.Ref) bool { return r.Resource == "secrets" }) {
		return errors.New("a mirror pod may not reference secrets")
	}
	for _, v := range pod.Spec.Volumes {
		if v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool { return s.ServiceAccountToken != nil }) {
			return errors.New("a mirror pod may not use ServiceAccountToken volume projections")
		}
	}
	return nil
}

func mountToken(spec *corev1.PodSpec) {
	name := tokenVolumePrefix + utilrand.String(5)
	existing := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, tokenVolumePrefix) })
	if existing >= 0 {
		name = spec.Volumes[existing].Name
	}
	mounted := false
	for c := range podrefs.Containers(spec) {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == tokenMountPath }) {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, ReadOnly: true, MountPath: tokenMountPath})
			mounted = true
		}
	}
	if mounted && existing < 0 {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: tokenProjection()}})
	}
}

func tokenProjection() *corev1.ProjectedVolumeSource {
	return &corev1.ProjectedVolumeSource{
		DefaultMode: new(corev1.ProjectedVolumeSourceDefaultMode),
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(token.ProjectedSeconds))}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
				{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}},
			}}},
		},
	}
}

func limitsSecrets(account *corev1.ServiceAccount) bool {
	value, annotated := account.Annotations[enforceMountableSecrets]
	if !annotated {
		return false
	}
	limits, _ := strconv.ParseBool(value)
	return limits
}

// checkMountableSecrets refuses a Pod that uses a Secret which its account doesn't list.
func checkMountableSecrets(account *corev1.ServiceAccount, spec *corev1.PodSpec) error {
	refuse := func(use string, args ...any) error {
		return fmt.Errorf("%s is not allowed because service account %s does not reference that secret", fmt.Sprintf(use, args...), account.Name)
	}
	unlisted := func(name string) bool {
		return !slices.ContainsFunc(account.Secrets, func(s corev1.ObjectReference) bool { return s.Name == name })
	}
	for _, v := range spec.Volumes {
		if v.Secret != nil && unlisted(v.Secret.SecretName) {
			return refuse("volume with secret.secretName=%q", v.Secret.SecretName)
		}
	}
	for c, noun := range podrefs.Containers(spec) {
		for _, env := range c.Env {
			if from := env.ValueFrom; from != nil && from.SecretKeyRef != nil && unlisted(from.SecretKeyRef.Name) {
				return refuse("%s %s with envVar %s referencing secret.secretName=%q", noun, c.Name, env.Name, from.SecretKeyRef.Name)
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil && unlisted(from.SecretRef.Name) {
				return refuse("%s %s with envFrom referencing secret.secretName=%q", noun, c.Name, from.SecretRef.Name)
			}
		}
	}
	for i, pull := range spec.ImagePullSecrets {
		if !slices.Contains(account.ImagePullSecrets, pull) {
			return fmt.Errorf("imagePullSecrets[%d].name=%q is not allowed because service account %s does not reference that imagePullSecret", i, pull.Name, account.Name)
		}
	}
	return nil
}
