package operator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
	"github.com/keelson/keelson/internal/operator/task"
)

const (
	storeContainer   = "etcd"
	fetchContainer   = "fetch"
	restoreContainer = "restore"
	adoptContainer   = "adopt"

	volumeDir  = "/var/etcd"
	dataDir    = volumeDir + "/data"
	stagingDir = volumeDir + "/staging"
	gateDir    = "/etc/keelson/gate"
	gateShut   = "shut"
)

// memberConfig is all that shapes a member's Pod besides its image. The ledger keeps it, so that a member that dies
// during a rollout comes back as it was. Its encoding names it: a change to the encoding restarts every member.
type memberConfig struct {
	Pod    api.PodPolicy `json:"pod,omitzero"`
	Claims bool          `json:"claims,omitempty"`
	TLS    tlsSecrets    `json:"tls,omitzero"`
	Trust  string        `json:"trust,omitempty"`
}

func configOf(c *api.EtcdCluster, creds credentials) memberConfig {
	pod := c.Spec.Pod
	pod.PersistentVolumeClaimSpec, pod.BusyboxImage, pod.DNSTimeoutInSecond = nil, "", 0
	return memberConfig{Pod: pod, Claims: c.Spec.Pod.PersistentVolumeClaimSpec != nil, TLS: secretsOf(c), Trust: creds.trust}
}

func (r *round) configFor(template api.Template) (config memberConfig, err error) {
	err = json.Unmarshal([]byte(cmp.Or(r.observed.Ledger.Configs[template.Config], r.config)), &config)
	return config, err
}

func memberLabels(c *api.EtcdCluster, member string) map[string]string {
	labels := publicLabels(c)
	labels["etcd_node"] = member
	return labels
}

// publish adds the labels that users, and their affinity rules, select members by.
func (r *round) publish(meta *metav1.ObjectMeta, config memberConfig) {
	addUsers(meta.Labels, config.Pod.Labels)
	maps.Copy(meta.Labels, memberLabels(r.cluster, meta.Name))
}

func addUsers(to, users map[string]string) {
	for key, value := range users {
		if !strings.HasPrefix(key, api.Group+"/") {
			to[key] = value
		}
	}
}

// enlist also ends a member's right to start without data.
func (r *round) enlist(meta *metav1.ObjectMeta) {
	meta.Labels[servingLabel] = "true"
	r.requireData(meta)
}

// requireData keeps a member that has lost its data from founding a second cluster, and from voting again as if it had it.
func (r *round) requireData(meta *metav1.ObjectMeta) {
	meta.Annotations[stateAnnotation], meta.Annotations[peersAnnotation] = "existing", r.initialCluster(meta.Name)
}

func (r *round) memberPod(seat api.Seat, step plan.Step) (*corev1.Pod, error) {
	config, err := r.configFor(seat.Template)
	if err != nil {
		return nil, err
	}
	template, err := json.Marshal(seat.Template)
	if err != nil {
		return nil, err
	}
	pod := newPod(ownedMeta(r.cluster, seat.Name, partMember), config.Pod)
	pod.Spec.Hostname, pod.Spec.Subdomain = seat.Name, r.cluster.Name
	addUsers(pod.Annotations, config.Pod.Annotations)
	pod.Annotations[templateAnnotation], pod.Annotations["etcd.version"] = string(template), seat.Template.Image.Version
	r.requireData(&pod.ObjectMeta)
	r.spread(pod, config.Pod, step.Boot == plan.Fetch)
	if step.Boot != plan.Fetch {
		r.publish(&pod.ObjectMeta, config)
	}

	pod.Spec.Containers = []corev1.Container{r.storeContainer(pod, seat, config)}
	switch step.Boot {
	case plan.Found:
		pod.Annotations[stateAnnotation] = "new"
	case plan.Join:
		pod.Annotations[peersAnnotation] = r.initialCluster(step.Peers...)
	case plan.Resume:
		if seat.Role == api.Voter {
			r.enlist(&pod.ObjectMeta)
		}
	case plan.Fetch:
		pod.Annotations[gateAnnotation] = gateShut
		pod.Spec.InitContainers, err = r.seedContainers(pod, seat, config)
	case plan.Adopt:
		pod.Annotations[gateAnnotation] = task.GateOpen
		pod.Spec.InitContainers = []corev1.Container{r.adoptContainer(pod, seat, config)}
	}
	return pod, err
}

// spread keeps members apart. A seed only prefers it, as it has to fit beside the members that it replaces.
func (r *round) spread(pod *corev1.Pod, policy api.PodPolicy, seed bool) {
	given := cmp.Or(policy.Affinity.DeepCopy(), &corev1.Affinity{})
	rules := cmp.Or(given.PodAntiAffinity, &corev1.PodAntiAffinity{})
	apart := corev1.PodAffinityTerm{LabelSelector: &metav1.LabelSelector{MatchLabels: publicLabels(r.cluster)}, TopologyKey: corev1.LabelHostname}
	required, preferred := rules.RequiredDuringSchedulingIgnoredDuringExecution, []corev1.PodAffinityTerm{apart}
	if policy.AntiAffinity {
		required, preferred = append(required, apart), nil
	}
	if seed {
		required, preferred = nil, append(preferred, required...)
	}
	rules.RequiredDuringSchedulingIgnoredDuringExecution = required
	for _, term := range preferred {
		rules.PreferredDuringSchedulingIgnoredDuringExecution = append(rules.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
	}
	pod.Spec.Affinity.PodAffinity, pod.Spec.Affinity.PodAntiAffinity = given.PodAffinity, rules
}

func (r *round) initialCluster(peers ...string) string {
	var cluster []string
	for _, peer := range peers {
		cluster = append(cluster, peer+"="+peerURL(r.cluster, peer))
	}
	return strings.Join(cluster, ",")
}

// identityFlags are the same for etcd and for etcdutl.
func (r *round) identityFlags(name string) []string {
	return []string{"--name=" + name, "--initial-advertise-peer-urls=" + peerURL(r.cluster, name), "--initial-cluster-token=" + string(r.cluster.UID)}
}

func mountData(pod *corev1.Pod, container *corev1.Container, seat api.Seat) {
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	if seat.Claim {
		source = claimSource(seat.Name)
	}
	mount(pod, container, "etcd-data", volumeDir, source)
}

func annotationField(key string) *corev1.ObjectFieldSelector {
	return &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + key + "']"}
}

func (r *round) storeContainer(pod *corev1.Pod, seat api.Seat, config memberConfig) corev1.Container {
	image := seat.Template.Image
	etcd35 := !plan.IsKeelson(image) && plan.VersionOf(image).LessThan(version.MajorMinor(3, 6))
	c := newContainer(pod, storeContainer, image.String(), config.Pod.Resources, "etcd")
	mountData(pod, &c, seat)
	c.Args = append(r.identityFlags(seat.Name),
		"--data-dir="+dataDir,
		"--advertise-client-urls="+clientURL(r.cluster, seat.Name),
		"--listen-client-urls="+urlOf(config.TLS.Server, "0.0.0.0", clientPort),
		"--listen-peer-urls="+urlOf(config.TLS.Peer, "0.0.0.0", peerPort),
		"--listen-metrics-urls="+urlOf("", "0.0.0.0", metricsPort))
	c.Ports = []corev1.ContainerPort{{Name: "client", ContainerPort: clientPort}, {Name: "server", ContainerPort: peerPort}, {Name: "metrics", ContainerPort: metricsPort}}
	// kubelet reads the annotations again whenever it restarts the container.
	c.Env = []corev1.EnvVar{
		{Name: "ETCD_INITIAL_CLUSTER", ValueFrom: &corev1.EnvVarSource{FieldRef: annotationField(peersAnnotation)}},
		{Name: "ETCD_INITIAL_CLUSTER_STATE", ValueFrom: &corev1.EnvVarSource{FieldRef: annotationField(stateAnnotation)}},
	}

	secure := func(prefix, stem string, secret api.SecretName) {
		files := mountSecret(pod, &c, stem+"-tls", secret) + "/" + stem
		c.Args = append(c.Args, prefix+"client-cert-auth=true",
			prefix+"cert-file="+files+".crt", prefix+"key-file="+files+".key", prefix+"trusted-ca-file="+files+"-ca.crt")
	}
	if config.TLS.Server != "" {
		secure("--", serverStem, config.TLS.Server)
	}
	if config.TLS.Peer != "" {
		secure("--peer-", peerStem, config.TLS.Peer)
		// Matching a wildcard name to the address that a peer dials from would need reverse DNS.
		skip := corev1.EnvVar{Name: "ETCD_PEER_SKIP_CLIENT_SAN_VERIFICATION", Value: "true"}
		if etcd35 {
			skip.Name = "ETCD_EXPERIMENTAL_PEER_SKIP_CLIENT_SAN_VERIFICATION"
		}
		c.Env = append(c.Env, skip)
	}
	c.Env = append(c.Env, config.Pod.EtcdEnv...)

	ready, live := "/readyz", "/livez"
	if etcd35 {
		ready, live = "/health?exclude=NOSPACE", "/health?exclude=NOSPACE&serializable=true"
	}
	c.ReadinessProbe = &corev1.Probe{ProbeHandler: httpProbe(ready), PeriodSeconds: 2, TimeoutSeconds: 5, FailureThreshold: 3}
	c.LivenessProbe = &corev1.Probe{ProbeHandler: httpProbe(live), InitialDelaySeconds: 120, PeriodSeconds: 15, TimeoutSeconds: 10, FailureThreshold: 10}
	return c
}

func httpProbe(path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(metricsPort)}}
}

func (r *round) seedContainers(pod *corev1.Pod, seat api.Seat, config memberConfig) ([]corev1.Container, error) {
	s := r.observed.Ledger.Succession
	fetch := r.newTask(pod, fetchContainer, config.Pod)
	mountData(pod, &fetch.container, seat)
	source, err := r.source(fetch, s.Source)

	restore := newContainer(pod, restoreContainer, seat.Template.Image.String(), config.Pod.Resources, "etcdutl")
	mountData(pod, &restore, seat)
	restore.Args = slices.Concat([]string{"snapshot", "restore", task.SnapshotFile(scratchDir), "--data-dir=" + stagingDir},
		r.identityFlags(seat.Name), []string{"--initial-cluster=" + r.initialCluster(seat.Name)},
		[]string{fmt.Sprint("--bump-revision=", s.Revision-s.Source.Revision), "--mark-compacted", fmt.Sprint("--skip-hash-check=", s.Source.Offline)})
	return []corev1.Container{
		fetch.build(task.Task{Fetch: &task.Fetch{From: source, Revision: s.Source.Revision, Staging: stagingDir}, Timeout: taskTimeout}),
		restore,
		r.adoptContainer(pod, seat, config),
	}, err
}

func (r *round) adoptContainer(pod *corev1.Pod, seat api.Seat, config memberConfig) corev1.Container {
	adopt := r.newTask(pod, adoptContainer, config.Pod)
	mountData(pod, &adopt.container, seat)
	mount(pod, &adopt.container, "gate", gateDir, corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
		Items: []corev1.DownwardAPIVolumeFile{{Path: "state", FieldRef: annotationField(gateAnnotation)}},
	}})
	return adopt.build(task.Task{Adopt: &task.Adopt{Staging: stagingDir, DataDir: dataDir, Gate: gateDir + "/state"}})
}
