package plan

import (
	"time"

	"github.com/keelson/keelson/internal/operator/api"
)

// Observed is everything that a step is decided from.
type Observed struct {
	Now    time.Time
	Spec   Spec
	Ledger api.Ledger
	// Members has an entry for each seat, and for each Pod or claim that has no seat.
	Members map[string]Member
	// Findings has an entry for each inspection that was started.
	Findings map[api.Subject]Finding
	// Restore is the oldest EtcdRestore that has not ended.
	Restore    api.Subject
	LastBackup api.BackupRecord
}

// Spec is what the user asks for, with defaults filled in.
type Spec struct {
	Name     string
	Size     int
	Template api.Template
	Paused   bool
	// Claims, Backups and Origin say whether the spec has a claim template, backup storage and a restore section.
	Claims, Backups, Origin bool
	// Archive says that the storage also gets every change.
	Archive bool
	// BackupStorage is a digest of the storage's settings, as in a record of a backup.
	BackupStorage     string
	AutomaticRecovery bool
	RecoverAfter      time.Duration
}

// The subjects that are neither members nor restores. No member's name is one of them, as those end in a number.
const (
	OwnBackups   api.Subject = "backups"
	OriginBackup api.Subject = "origin"
)

// A Finding is what an inspection made of a subject.
type Finding struct {
	Began time.Time
	Done  bool
	// Revision is that of a verified copy, and Path is where it is, if it is a backup.
	Revision int64
	Path     string
	// Problem says why there is no copy, or why the inspection has not run yet.
	Problem string
	// Ruined says that the subject was read, and that its copy is absent or damaged. A Problem without it is no evidence.
	Ruined bool
}

// A Member is what Kubernetes and the store say about one name.
type Member struct {
	Pod *Pod
	// Refusal says why the API server would not create a Pod for a member that has a claim and no Pod.
	Refusal string
	Claim   ClaimState
	// Node is the state of the Pod's node or, without one, of the node where the member last ran.
	Node NodeState
	// Answer is nil if the member did not answer the operator.
	Answer *Answer
}

// ClaimState is the state of a member's claim.
type ClaimState int

const (
	NoClaim ClaimState = iota
	ClaimHeld
	// ClaimDeleted lasts only as long as the Pod that uses it.
	ClaimDeleted
	// ClaimLost has no volume, or one on a node that is gone. So is one that was never bound, once the spec asks for another.
	ClaimLost
)

// NodeState says whether a process on a node can be known to have stopped.
type NodeState int

const (
	NodeUp NodeState = iota
	NodeUnreachable
	// NodeGone was deleted, or marked out of service.
	NodeGone
)

// A Pod is a member's.
type Pod struct {
	Template api.Template
	// Node is empty until the Pod is scheduled.
	Node                      string
	Ready, Terminating, Ended bool
	// Enlisted says that the client Service selects the Pod.
	Enlisted bool
	// Age is how long the Pod has existed.
	Age time.Duration
	// Up is how long the store has been running, since the last of its Restarts.
	Up       time.Duration
	Restarts int
	// Problem says why the Pod does not run. Crashing says that the cause is a program that keeps exiting with an error.
	Problem  string
	Crashing bool
	// A seed's Pod Fetches its data, is Seeded when it has it, and is Held until the old members are fenced.
	Fetches, Seeded, Held bool
	// CannotFetch says that the Problem is with getting the source.
	CannotFetch bool
}

// MemberID is the store's number for a member.
type MemberID uint64

// An Answer is what a member says about itself.
type Answer struct {
	ClusterID string
	ID        MemberID
	Leader    bool
	// Serving says that a linearizable read succeeded: there is quorum, and this member has caught up with it.
	Serving  bool
	Applied  uint64
	Revision int64
	Peers    []Peer
	Alarms   []Alarm
	// Size is the database's in bytes, of which InUse would be left by defragmenting it.
	Size, InUse, Quota int64
}

// A Peer is an entry of the store's member list.
type Peer struct {
	ID MemberID
	// Name is empty if the peer's URL is not one that the operator gives.
	Name             string
	Learner, Started bool
}

// An Alarm is raised by a member that is out of space, or else Corrupt.
type Alarm struct {
	Member  MemberID
	Corrupt bool
}
