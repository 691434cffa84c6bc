package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// S3 is a place in an S3 bucket.
// +kubebuilder:validation:XValidation:rule="has(self.awsSecret) || has(self.serviceAccountName)",fieldPath=".awsSecret",message="give awsSecret, or serviceAccountName for a role"
type S3 struct {
	// Path is the bucket, a slash, and a key or a prefix.
	// +kubebuilder:validation:MaxLength=800
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9](/[^\x00-\x1f]*)?$`
	// +kubebuilder:validation:XValidation:rule="!self.matches('/[.][.]?(/|$)|//')",message="no element of the path may be empty, . or .."
	Path string `json:"path"`
	// AWSSecret holds the files credentials and, for a region, config, whose default profile is used. For a private authority it also holds ca.crt.
	AWSSecret SecretName `json:"awsSecret,omitempty"`
	// ServiceAccountName is the account of the Pods that reach S3. Without keys in awsSecret, they use its role or web identity.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// Endpoint is the server's URL or host, if it is not Amazon's.
	// +kubebuilder:validation:MaxLength=300
	// +kubebuilder:validation:Pattern=`^((https?://)?[][A-Za-z0-9.:_-]+/?)?$`
	Endpoint       string `json:"endpoint,omitempty"`
	ForcePathStyle bool   `json:"forcePathStyle,omitempty"`
}

// OtherStorage is the storage that the CoreOS operator had and this one has not.
type OtherStorage struct {
	// +kubebuilder:validation:XValidation:rule="false",message="ABS storage is not supported"
	ABS *Unsupported `json:"abs,omitempty"`
	// +kubebuilder:validation:XValidation:rule="false",message="GCS storage is not supported"
	GCS *Unsupported `json:"gcs,omitempty"`
	// +kubebuilder:validation:XValidation:rule="false",message="OSS storage is not supported"
	OSS *Unsupported `json:"oss,omitempty"`
}

// EtcdBackup backs up any store that speaks etcd's protocol, once or periodically.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Succeeded,type=boolean,JSONPath=.status.succeeded
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=.status.etcdRevision
// +kubebuilder:printcolumn:name=Last,type=date,JSONPath=.status.lastSuccessDate
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=.status.Reason
type EtcdBackup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec BackupSpec `json:"spec"`
	// +optional
	Status BackupStatus `json:"status,omitzero"`
}

// EtcdBackupList is a list of backups.
// +kubebuilder:object:root=true
type EtcdBackupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EtcdBackup `json:"items"`
}

// BackupSpec says what to back up, and where.
// +kubebuilder:validation:XValidation:rule="self.s3.path.matches('/.*[^/]$')",fieldPath=".s3.path",message="the path must be bucket/key"
type BackupSpec struct {
	// EtcdEndpoints are asked for their revision, and the most advanced is copied.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=300
	// +kubebuilder:validation:items:Pattern=`^(https?://)?[][A-Za-z0-9.:_-]+:[0-9]+/?$`
	EtcdEndpoints []string `json:"etcdEndpoints"`
	// ClientTLSSecret holds etcd-client.crt, etcd-client.key and etcd-client-ca.crt.
	ClientTLSSecret SecretName `json:"clientTLSSecret,omitempty"`
	// +kubebuilder:validation:Enum=S3
	StorageType string `json:"storageType"`
	S3          S3     `json:"s3"`
	// +optional
	BackupPolicy BackupPolicy `json:"backupPolicy,omitzero"`
	OtherStorage `json:",inline"`
}

// BackupPolicy times an EtcdBackup.
type BackupPolicy struct {
	// TimeoutInSecond bounds one backup: an hour by default.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	TimeoutInSecond int32 `json:"timeoutInSecond,omitempty"`
	// BackupIntervalInSecond repeats the backup, as <path>_v<revision>_<time>. 0 takes one, at the path itself.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	BackupIntervalInSecond int32 `json:"backupIntervalInSecond,omitempty"`
	// MaxBackups is how many periodic backups are kept. 0 keeps all.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxBackups int32 `json:"maxBackups,omitempty"`
}

// BackupStatus is how the latest attempt ended.
type BackupStatus struct {
	// +optional
	Succeeded       bool         `json:"succeeded"`
	Reason          string       `json:"Reason,omitempty"`
	EtcdVersion     string       `json:"etcdVersion,omitempty"`
	EtcdRevision    int64        `json:"etcdRevision,omitempty"`
	LastSuccessDate *metav1.Time `json:"lastSuccessDate,omitempty"`
	// Path is where the latest backup is.
	Path string `json:"path,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Succeeded is the condition of an EtcdBackup or an EtcdRestore.
const Succeeded = "Succeeded"

// EtcdRestore replaces a cluster's data with a backup, once.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Cluster,type=string,JSONPath=.spec.etcdCluster.name
// +kubebuilder:printcolumn:name=Succeeded,type=boolean,JSONPath=.status.succeeded
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=.status.reason
type EtcdRestore struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self.etcdCluster == oldSelf.etcdCluster && self.s3 == oldSelf.s3",message="a restore cannot be changed: create another"
	Spec RestoreSpec `json:"spec"`
	// +optional
	Status RestoreStatus `json:"status,omitzero"`
}

// EtcdRestoreList is a list of restores.
// +kubebuilder:object:root=true
type EtcdRestoreList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EtcdRestore `json:"items"`
}

// RestoreSpec names a backup and a cluster.
// +kubebuilder:validation:XValidation:rule="self.s3.path.matches('/.*[^/]$')",fieldPath=".s3.path",message="the path must be bucket/key"
type RestoreSpec struct {
	EtcdCluster ClusterReference `json:"etcdCluster"`
	// +kubebuilder:validation:Enum=S3
	BackupStorageType string `json:"backupStorageType"`
	S3                S3     `json:"s3"`
	// At is a revision or an RFC 3339 time. With it, s3.path names an archive, and that moment of it is restored.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]{0,17}|[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]{8,}(Z|[+-][0-9:]{5}))$`
	At           string `json:"at,omitempty"`
	OtherStorage `json:",inline"`
}

// ClusterReference names a cluster in the same namespace.
type ClusterReference struct {
	Name ClusterName `json:"name"`
}

// RestoreStatus is how a restore ended. The condition Succeeded is Unknown until then.
type RestoreStatus struct {
	// +optional
	Succeeded bool   `json:"succeeded"`
	Reason    string `json:"reason,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
