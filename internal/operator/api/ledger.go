package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Ledger is the operator's memory. An intent is written here before it is acted on. Do not edit it.
type Ledger struct {
	ClusterID string `json:"clusterID,omitempty"`
	// Seats are the members of the current cluster, oldest first.
	Seats []Seat `json:"seats,omitempty"`
	// Ordinal numbers the next member. Names are never reused.
	Ordinal int32 `json:"ordinal,omitempty"`
	// Image is the last one that every member ran.
	// +optional
	Image Image `json:"image,omitzero"`
	// Upgrade is the image for whose rollout a backup was requested.
	// +optional
	Upgrade Image `json:"upgrade,omitzero"`
	// BackupRequest is raised to ask for a backup ahead of its time.
	BackupRequest int64 `json:"backupRequest,omitempty"`
	// BackupBefore is the EtcdRestore for which a backup was requested.
	BackupBefore Subject `json:"backupBefore,omitempty"`
	// ReplacedBackup is the path of the backup that was taken before the latest EtcdRestore. It is not pruned.
	ReplacedBackup string `json:"replacedBackup,omitempty"`
	// RevisionCeiling is at or above every revision that was seen or assigned.
	RevisionCeiling int64        `json:"revisionCeiling,omitempty"`
	QuorumLostAt    *metav1.Time `json:"quorumLostAt,omitempty"`
	Succession      *Succession  `json:"succession,omitempty"`
	Recoveries      int32        `json:"recoveries,omitempty"`
	// LastRecovery gives the source of the last recovery or restore, and what may have been lost.
	LastRecovery string          `json:"lastRecovery,omitempty"`
	LastRestore  *RestoreOutcome `json:"lastRestore,omitempty"`
	// Configs holds, by digest, the Pod settings that templates refer to.
	Configs map[string]string `json:"configs,omitempty"`
}

// Image is a store's image.
type Image struct {
	Repository string `json:"repository"`
	Version    string `json:"version"`
}

func (i Image) String() string { return i.Repository + ":v" + i.Version }

// Template is what a member's Pod is made from.
type Template struct {
	Image Image `json:"image"`
	// Config is a key of the ledger's configs.
	Config string `json:"config"`
}

// Role is how far a member has come. A Promoting or Leaving member may or may not have a vote.
type Role string

// The roles, in the order in which a member takes them.
const (
	Joining   Role = "Joining"
	Promoting Role = "Promoting"
	Voter     Role = "Voter"
	Leaving   Role = "Leaving"
)

// Seat is a member's entry.
type Seat struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Claim says that the member's data is on a claim of its name.
	Claim    bool     `json:"claim,omitempty"`
	Template Template `json:"template"`
	// Proven is the template on which the member was last healthy.
	// +optional
	Proven Template `json:"proven,omitzero"`
	// Node is where the member last ran, and may still run after its Pod was deleted by force.
	Node      string       `json:"node,omitempty"`
	DownSince *metav1.Time `json:"downSince,omitempty"`
}

// Cause is why a new store cluster is started.
type Cause string

// The causes of a succession.
const (
	Founding Cause = "Founding"
	Recovery Cause = "Recovery"
	Restore  Cause = "Restore"
)

// Stage is how far a succession has come.
type Stage string

const (
	// Seeding copies the source to the seed's volume. The old members are untouched.
	Seeding Stage = "Seeding"
	// Fencing stops the old members, and then starts the seed.
	Fencing Stage = "Fencing"
	// Abandoned removes the seed.
	Abandoned Stage = "Abandoned"
)

// Succession is the start of a new store cluster, from one seed member, under the old name.
type Succession struct {
	Cause Cause `json:"cause"`
	Stage Stage `json:"stage"`
	Seed  Seat  `json:"seed"`
	// +optional
	Source Source `json:"source,omitzero"`
	// Revision is where the new cluster begins.
	Revision int64 `json:"revision,omitempty"`
}

// Subject is a place that may hold a copy of the data: a member, by its name, or backups.
type Subject string

// Source is the copy that a seed starts from.
type Source struct {
	Subject Subject `json:"subject"`
	// Path is a backup's. A source without one is a member.
	Path string `json:"path,omitempty"`
	// Offline says that the member does not answer, so its volume is read.
	Offline  bool  `json:"offline,omitempty"`
	Revision int64 `json:"revision"`
}

// RestoreOutcome is how an EtcdRestore ended, kept here so that it is carried out only once.
type RestoreOutcome struct {
	Subject Subject `json:"subject"`
	Failure string  `json:"failure,omitempty"`
}
