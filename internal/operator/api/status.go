package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The phases of a cluster.
const (
	PhaseCreating = "Creating"
	PhaseRunning  = "Running"
	PhaseFailed   = "Failed"
)

// The conditions of a cluster.
const (
	// Available says that the client Service leads to a store with quorum.
	Available = "Available"
	// Ready says that the cluster is as its spec asks, with every member healthy.
	Ready      = "Ready"
	Scaling    = "Scaling"
	Upgrading  = "Upgrading"
	Recovering = "Recovering"
	// BackedUp says whether the latest attempt at a backup succeeded.
	BackedUp = "BackedUp"
	// Archived says whether the archive holds the latest writes.
	Archived = "Archived"
	// Durable is false while members keep their data in emptyDir volumes.
	Durable = "Durable"
)

// ClusterStatus is what the operator sees, and all that it remembers.
type ClusterStatus struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	Phase              string `json:"phase,omitempty"`
	// Reason says what the operator is doing or waiting for, and what is needed from a person.
	Reason        string `json:"reason,omitempty"`
	ControlPaused bool   `json:"controlPaused,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Size is the number of voting members.
	// +optional
	Size int32 `json:"size"`
	// +optional
	ReadyMembers int32  `json:"readyMembers"`
	Selector     string `json:"selector,omitempty"`
	// +optional
	Members MemberNames `json:"members,omitzero"`
	// CurrentVersion is the last version that every member ran.
	CurrentVersion string `json:"currentVersion,omitempty"`
	// TargetVersion is set while it differs from currentVersion.
	TargetVersion string `json:"targetVersion,omitempty"`
	ServiceName   string `json:"serviceName,omitempty"`
	ClientPort    int32  `json:"clientPort,omitempty"`
	// ClusterID is the store's, in hexadecimal. A recovery or a restore changes it.
	ClusterID string `json:"clusterID,omitempty"`
	// Recoveries counts the recoveries from lost quorum.
	// +optional
	Recoveries int32         `json:"recoveries"`
	LastBackup *BackupRecord `json:"lastBackup,omitempty"`
	// Archive is the bucket and the prefix of the archive, for an EtcdRestore and for keelson's commands.
	Archive string `json:"archive,omitempty"`
	// +optional
	Ledger Ledger `json:"ledger,omitzero"`
}

// MemberNames sorts the members by whether they serve.
type MemberNames struct {
	Ready   []string `json:"ready,omitempty"`
	Unready []string `json:"unready,omitempty"`
}

// BackupRecord describes a backup that was written and verified.
type BackupRecord struct {
	CreationTime metav1.Time `json:"creationTime"`
	// Path is bucket/key in S3, or a path on the backup volume.
	Path     string `json:"path"`
	Revision int64  `json:"revision"`
	// Size is in bytes.
	Size    int64  `json:"size"`
	Version string `json:"version,omitempty"`
	// Storage is a digest of the storage's settings.
	Storage string `json:"storage,omitempty"`
	// Request is the ledger's backupRequest when the backup began.
	Request int64 `json:"request,omitempty"`
}
