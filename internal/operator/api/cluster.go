package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// EtcdCluster is a store cluster, of etcd or Keelson images, that the operator keeps alive.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=etcd
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.size,statuspath=.status.size,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Size,type=integer,JSONPath=.spec.size
// +kubebuilder:printcolumn:name=Ready,type=integer,JSONPath=.status.readyMembers
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=.status.currentVersion
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=.status.phase
// +kubebuilder:printcolumn:name=Backup,type=date,JSONPath=.status.lastBackup.creationTime
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=.status.reason,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,54}[a-z0-9])?$')",message="metadata.name becomes the name of Services: use at most 56 lower-case letters, digits and dashes, beginning with a letter"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.status.currentVersion) || (self.spec.repository.matches('keelson[^/]*$') || self.spec.version.matches('^v?[01][.]')) == (oldSelf.spec.repository.matches('keelson[^/]*$') || oldSelf.spec.version.matches('^v?[01][.]'))",fieldPath=".spec.repository",message="a cluster cannot change in place between etcd and Keelson: start a new one with spec.restore"
type EtcdCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterSpec `json:"spec"`
	// +optional
	Status ClusterStatus `json:"status,omitzero"`
}

// EtcdClusterList is a list of clusters.
// +kubebuilder:object:root=true
type EtcdClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EtcdCluster `json:"items"`
}

// ClusterSpec is the cluster that is wanted.
// +kubebuilder:validation:XValidation:rule="!has(self.selfHosted)",fieldPath=".selfHosted",message="selfHosted is not supported"
// +kubebuilder:validation:XValidation:rule="self.repository.matches('keelson[^/]*$') || !self.version.matches('^v?(2[.]|3[.][0-4][.]|3[.]5[.][0-9](-|$))')",fieldPath=".version",message="etcd before 3.5.10 is not supported"
// +kubebuilder:validation:XValidation:rule="self.repository.matches('keelson[^/]*$') || self.version.matches('^v?([012][.]|3[.][0-7][.])')",fieldPath=".version",message="etcd after 3.7 is not supported: this operator could not verify its backups"
// +kubebuilder:validation:XValidation:rule="!has(self.restore) || has(self.backup)",fieldPath=".restore",message="restore needs spec.backup, which names the storage"
// +kubebuilder:validation:XValidation:rule="has(self.TLS) == has(oldSelf.TLS)",fieldPath=".TLS",message="TLS cannot be turned on or off: start a new cluster with spec.restore"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?pod.?persistentVolumeClaimSpec.hasValue() || self.?pod.?persistentVolumeClaimSpec.hasValue()",fieldPath=".pod.persistentVolumeClaimSpec",message="persistentVolumeClaimSpec cannot be removed"
// +kubebuilder:validation:XValidation:rule="self.?pod.?ClusterDomain.hasValue() == oldSelf.?pod.?ClusterDomain.hasValue()",fieldPath=".pod.ClusterDomain",message="ClusterDomain cannot be added or removed"
type ClusterSpec struct {
	// Size is the number of voting members.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=7
	Size int32 `json:"size"`
	// Repository is the image without its tag. It counts as Keelson's if its last element contains "keelson".
	// +kubebuilder:default="quay.io/coreos/etcd"
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^([a-zA-Z0-9][a-zA-Z0-9.-]*(:[0-9]+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*$`
	Repository string `json:"repository,omitempty"`
	// Version selects the image's tag, which is "v" and the version.
	// +kubebuilder:default="3.7.4"
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^v?(0|[1-9][0-9]{0,5})(\.(0|[1-9][0-9]{0,5})){2}(-[0-9A-Za-z][0-9A-Za-z.-]*)?$`
	Version string `json:"version,omitempty"`
	// Paused stops every action on the cluster, backups included. Its status is still reported.
	Paused bool `json:"paused,omitempty"`
	// +optional
	Pod        PodPolicy       `json:"pod,omitzero"`
	TLS        *TLSPolicy      `json:"TLS,omitempty"`
	Backup     *ClusterBackup  `json:"backup,omitempty"`
	Restore    *ClusterOrigin  `json:"restore,omitempty"`
	Recovery   *RecoveryPolicy `json:"recovery,omitempty"`
	SelfHosted *Unsupported    `json:"selfHosted,omitempty"`
}

// PodPolicy shapes the members' Pods. A change is rolled out one member at a time.
type PodPolicy struct {
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="!('app' in self) && !('etcd_cluster' in self) && !('etcd_node' in self)",message="the labels app, etcd_cluster and etcd_node are the operator's"
	Labels       map[string]string `json:"labels,omitempty"`
	Annotations  map[string]string `json:"annotations,omitempty"`
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	Affinity     *corev1.Affinity  `json:"affinity,omitempty"`
	// AntiAffinity requires a node for each member. Without it, members only prefer different nodes.
	AntiAffinity bool                `json:"antiAffinity,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// EtcdEnv is added to the store's environment.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:XValidation:rule="self.all(e, !(e.name in ['ETCD_NAME', 'ETCD_DATA_DIR', 'ETCD_WAL_DIR', 'ETCD_CONFIG_FILE', 'ETCD_FORCE_NEW_CLUSTER', 'ETCD_INITIAL_CLUSTER', 'ETCD_INITIAL_CLUSTER_STATE', 'ETCD_INITIAL_CLUSTER_TOKEN', 'ETCD_INITIAL_ADVERTISE_PEER_URLS', 'ETCD_ADVERTISE_CLIENT_URLS', 'ETCD_LISTEN_PEER_URLS', 'ETCD_LISTEN_CLIENT_URLS', 'ETCD_LISTEN_METRICS_URLS']))",message="a member's name, directories, URLs and initial cluster are set by the operator"
	EtcdEnv []corev1.EnvVar `json:"etcdEnv,omitempty"`
	// SecurityContext overrides, field by field, defaults that pass the restricted level.
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	// PersistentVolumeClaimSpec gives each new member a claim: by default 8Gi, ReadWriteOnce. Without it, data ends with the Pod.
	PersistentVolumeClaimSpec *corev1.PersistentVolumeClaimSpec `json:"persistentVolumeClaimSpec,omitempty"`
	// ClusterDomain, such as ".cluster.local", is appended to the members' host names.
	// +kubebuilder:validation:MaxLength=100
	// +kubebuilder:validation:Pattern=`^(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="ClusterDomain cannot be changed"
	ClusterDomain string `json:"ClusterDomain,omitempty"`
	// BusyboxImage is accepted and has no effect.
	BusyboxImage string `json:"busyboxImage,omitempty"`
	// DNSTimeoutInSecond is accepted and has no effect.
	DNSTimeoutInSecond int64 `json:"DNSTimeoutInSecond,omitempty"`
	// Unreadable says why the rest could not be decoded.
	Unreadable string `json:"-"`
}

// UnmarshalJSON never fails. The schemas of Kubernetes' types admit values that the types cannot hold,
// and one cluster with such a value would fail the list of all.
func (p *PodPolicy) UnmarshalJSON(text []byte) error {
	type fields PodPolicy
	if err := json.Unmarshal(text, (*fields)(p)); err != nil {
		*p = PodPolicy{Unreadable: err.Error()}
	}
	return nil
}

// TLSPolicy says where certificates come from.
// +kubebuilder:validation:XValidation:rule="has(self.static) != has(self.managed)",message="set one of static and managed"
// +kubebuilder:validation:XValidation:rule="has(self.managed) == has(oldSelf.managed) && self.?static.?operatorSecret.hasValue() == oldSelf.?static.?operatorSecret.hasValue() && self.?static.?member.?peerSecret.hasValue() == oldSelf.?static.?member.?peerSecret.hasValue()",message="only the names of the Secrets can be changed: start a new cluster with spec.restore"
type TLSPolicy struct {
	Static *StaticTLS `json:"static,omitempty"`
	// Managed has the operator issue and renew the certificates.
	Managed *ManagedTLS `json:"managed,omitempty"`
}

// ManagedTLS has no settings.
type ManagedTLS struct{}

// StaticTLS names the user's Secrets.
// +kubebuilder:validation:XValidation:rule="has(self.operatorSecret) == has(self.member.serverSecret)",message="member.serverSecret and operatorSecret go together"
// +kubebuilder:validation:XValidation:rule="has(self.member.peerSecret) || has(self.member.serverSecret)",message="member needs peerSecret, serverSecret or both"
type StaticTLS struct {
	Member MemberSecrets `json:"member"`
	// OperatorSecret holds etcd-client.crt, etcd-client.key and etcd-client-ca.crt.
	OperatorSecret SecretName `json:"operatorSecret,omitempty"`
}

// MemberSecrets are mounted in every member.
type MemberSecrets struct {
	// PeerSecret holds peer.crt, peer.key and peer-ca.crt.
	PeerSecret SecretName `json:"peerSecret,omitempty"`
	// ServerSecret holds server.crt, server.key and server-ca.crt.
	ServerSecret SecretName `json:"serverSecret,omitempty"`
}

// ClusterBackup is where and how often a cluster is backed up.
// +kubebuilder:validation:XValidation:rule="(self.storageType == 'S3') == has(self.s3)",fieldPath=".s3",message="s3 goes with storageType S3"
// +kubebuilder:validation:XValidation:rule="self.storageType == 'PersistentVolume' || !has(self.pv)",fieldPath=".pv",message="pv goes with storageType PersistentVolume"
// +kubebuilder:validation:XValidation:rule="has(self.s3) || !has(self.archive)",fieldPath=".archive",message="an archive needs storageType S3"
type ClusterBackup struct {
	// +kubebuilder:default=1800
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	BackupIntervalInSecond int32 `json:"backupIntervalInSecond,omitempty"`
	// MaxBackups is how many are kept. 0 keeps all.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxBackups int32 `json:"maxBackups,omitempty"`
	// +kubebuilder:default=PersistentVolume
	// +kubebuilder:validation:Enum=S3;PersistentVolume
	StorageType string        `json:"storageType,omitempty"`
	S3          *S3           `json:"s3,omitempty"`
	PV          *BackupVolume `json:"pv,omitempty"`
	// Archive also keeps every change, so that a recovery loses seconds and a restore can choose its moment.
	Archive      *ArchivePolicy `json:"archive,omitempty"`
	OtherStorage `json:",inline"`
}

// ArchivePolicy shapes a cluster's continuous backup.
type ArchivePolicy struct {
	// KeepInSecond is how far back moments stay restorable.
	// +kubebuilder:default=259200
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	KeepInSecond int32 `json:"keepInSecond,omitempty"`
}

// BackupVolume shapes the claim <cluster>-backup, which outlives its cluster.
type BackupVolume struct {
	// VolumeSizeInMB is 8192 by default.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	VolumeSizeInMB int32 `json:"volumeSizeInMB,omitempty"`
	// +kubebuilder:validation:MaxLength=253
	StorageClass string `json:"storageClass,omitempty"`
}

// ClusterOrigin starts a new cluster from a backup. It has no effect once the cluster has run.
type ClusterOrigin struct {
	// BackupClusterName is the cluster whose newest backup is used, from the storage in spec.backup.
	BackupClusterName ClusterName `json:"backupClusterName"`
	// StorageType is accepted and has no effect.
	// +kubebuilder:validation:Enum=S3;PersistentVolume
	StorageType string `json:"storageType,omitempty"`
}

// RecoveryPolicy says what happens when quorum is lost for good.
type RecoveryPolicy struct {
	// Policy is Automatic by default if spec.backup is set, and Manual otherwise.
	// +kubebuilder:validation:Enum=Automatic;Manual
	Policy string `json:"policy,omitempty"`
	// AfterSecond is how long quorum must have been lost: 60 by default.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	AfterSecond *int32 `json:"afterSecond,omitempty"`
}
