package datadir

import (
	"crypto/sha1"
	"encoding/binary"
	"slices"

	"github.com/keelson/keelson/internal/store/machine"
)

// Origin is how a member came to be. It is stored in the log, and never changes.
type Origin struct {
	Cluster uint64           `json:"cluster"`
	Member  uint64           `json:"member"`
	How     Beginning        `json:"how"`
	Members []machine.Member `json:"members"`
}

// Beginning says where a member's first state came from.
type Beginning string

const (
	Founded  Beginning = "founded"  // The first state is Members and no keys.
	Restored Beginning = "restored" // The first state was made from a backup.
	Joined   Beginning = "joined"   // The first state comes from the leader.
)

// Founding is the entry that every founder's state starts at. No log ever
// holds it, so a member that joins later is always sent a snapshot.
var Founding = machine.EntryID{Index: 1, Term: 1}

// HashID makes IDs the way etcd does, so that equal flags give the IDs that people know.
func HashID(b []byte) uint64 {
	sum := sha1.Sum(b)
	return binary.BigEndian.Uint64(sum[:])
}

// found writes the first members into a state.
func (o Origin) found(b *machine.Batch) error {
	b.Skip(Founding)
	if err := b.SetCluster(&machine.Cluster{Version: 1, Members: slices.Clone(o.Members)}); err != nil {
		return err
	}
	return commitQuietly(b)
}

// commitQuietly is for a state that has no watchers yet.
func commitQuietly(b *machine.Batch) error {
	_, reveal, err := b.Commit()
	if err == nil {
		reveal()
	}
	return err
}
