package operator

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/task"
)

const (
	taskContainer = "task"
	scratchDir    = "/tmp"
	// nonRootID is the user of distroless images.
	nonRootID = 65532
	// stopGrace is in seconds.
	stopGrace = 15
)

// newPod makes a Pod that passes the restricted security level and has no access to the API.
func newPod(meta metav1.ObjectMeta, policy api.PodPolicy) *corev1.Pod {
	security := cmp.Or(policy.SecurityContext.DeepCopy(), &corev1.PodSecurityContext{})
	security.RunAsUser = cmp.Or(security.RunAsUser, new(int64(nonRootID)))
	security.RunAsGroup = cmp.Or(security.RunAsGroup, new(int64(nonRootID)))
	security.RunAsNonRoot = cmp.Or(security.RunAsNonRoot, new(*security.RunAsUser != 0))
	security.FSGroup = cmp.Or(security.FSGroup, security.RunAsGroup)
	security.FSGroupChangePolicy = cmp.Or(security.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))
	security.SeccompProfile = cmp.Or(security.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	return &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		SecurityContext:               security,
		NodeSelector:                  policy.NodeSelector,
		Tolerations:                   policy.Tolerations,
		Affinity:                      &corev1.Affinity{NodeAffinity: cmp.Or(policy.Affinity, &corev1.Affinity{}).NodeAffinity},
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false), // A Service named etcd would set ETCD_* variables.
		TerminationGracePeriodSeconds: new(int64(stopGrace)),
	}}
}

func newContainer(pod *corev1.Pod, name, image string, resources corev1.ResourceRequirements, command ...string) corev1.Container {
	container := corev1.Container{
		Name: name, Image: image, Command: command, Resources: resources,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	mount(pod, &container, "scratch", scratchDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	return container
}

// mount gives a container a volume, which other containers of the Pod may have too, and returns its path.
func mount(pod *corev1.Pod, container *corev1.Container, name, path string, source corev1.VolumeSource) string {
	if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
	return path
}

// mountSecret makes the Secret optional, so that a missing one ends in a message and not in a Pod that never starts.
func mountSecret(pod *corev1.Pod, container *corev1.Container, name string, secret api.SecretName) string {
	source := &corev1.SecretVolumeSource{SecretName: string(secret), Optional: new(true)}
	return mount(pod, container, name, "/etc/keelson/"+name, corev1.VolumeSource{Secret: source})
}

func claimSource(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

// A taskBuilder assembles a container of the operator's image, and the mounts that its task needs.
type taskBuilder struct {
	pod       *corev1.Pod
	container corev1.Container
}

// newTask asks for little, so that it fits beside the members. It has their limits, which a namespace's quota may demand.
func (o *operator) newTask(pod *corev1.Pod, name string, policy api.PodPolicy) *taskBuilder {
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for kind, little := range map[corev1.ResourceName]string{corev1.ResourceCPU: "10m", corev1.ResourceMemory: "32Mi"} {
		resources.Requests[kind] = resource.MustParse(little)
		if limit, ok := policy.Resources.Limits[kind]; ok && limit.Cmp(resources.Requests[kind]) >= 0 {
			resources.Limits[kind] = limit
		}
	}
	return &taskBuilder{pod, newContainer(pod, name, o.Image, resources, "keelson", "operator", "task")}
}

func (b *taskBuilder) store(endpoints []string, secret api.SecretName) task.Store {
	store := task.Store{Endpoints: endpoints}
	if secret != "" {
		store.TLSDir = mountSecret(b.pod, &b.container, "client-tls", secret)
	}
	return store
}

func (b *taskBuilder) s3(s3 api.S3) task.Storage {
	storage := &task.S3{Endpoint: s3.Endpoint, ForcePathStyle: s3.ForcePathStyle, Secret: string(s3.AWSSecret), ByRole: s3.ServiceAccountName != ""}
	if b.pod.Spec.ServiceAccountName = s3.ServiceAccountName; s3.AWSSecret != "" {
		storage.SecretDir = mountSecret(b.pod, &b.container, "aws", s3.AWSSecret)
	}
	return task.Storage{S3: storage}
}

func (b *taskBuilder) build(t task.Task) corev1.Container {
	t.Scratch = scratchDir
	b.container.Args = []string{t.Argument()}
	return b.container
}

// only makes the task its Pod's one job.
func (b *taskBuilder) only(t task.Task) *corev1.Pod {
	t.Timeout = cmp.Or(t.Timeout, taskTimeout)
	b.pod.Spec.Containers, b.pod.Spec.RestartPolicy = []corev1.Container{b.build(t)}, corev1.RestartPolicyNever
	return b.pod
}
