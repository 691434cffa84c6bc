package sim

import (
	"hash/crc32"
	"sync"

	"go.etcd.io/raft/v3/raftpb"
)

// safety checks Raft's guarantees across all members and all their restarts, at the moment that one is broken:
//
//   - Election safety: a term is won once, even by the same member.
//   - Log matching: an index and a term name one entry, and it always follows an entry of the same term.
//   - Leader completeness: no later leader writes over a committed entry.
//   - State machine safety: all members apply the same entry at an index.
type safety struct {
	mu        sync.Mutex
	leaders   map[uint64]string // By term.
	entries   map[entryID]content
	committed map[uint64]commitment // By index.
}

type entryID struct{ index, term uint64 }

type content struct {
	checksum     uint32
	previousTerm uint64
}

type commitment struct {
	term     uint64 // Of the entry.
	checksum uint32
	byTerm   uint64 // It was committed in this term or before.
}

func newSafety() *safety {
	return &safety{leaders: map[uint64]string{}, entries: map[entryID]content{}, committed: map[uint64]commitment{}}
}

// recorder is the replica.Recorder of one run of a member. What the member does after its power is cut doesn't count.
type recorder struct {
	*safety
	node *Node
	plug *transport
}

func (r recorder) record(check func(fail func(format string, args ...any))) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plug.life.Err() == nil {
		check(r.node.cluster.t.Errorf)
	}
}

func (r recorder) Elected(term uint64) {
	r.record(func(fail func(string, ...any)) {
		if earlier, won := r.leaders[term]; won {
			fail("raft: %s leads term %d, which %s has led before", r.node.URL, term, earlier)
		}
		r.leaders[term] = r.node.URL
		r.plug.network.moments.announce(Elected, r.node.URL)
	})
}

func (r recorder) Appended(previousTerm uint64, entries []*raftpb.Entry) {
	r.record(func(fail func(string, ...any)) {
		previous := entryID{entries[0].GetIndex() - 1, previousTerm}
		for _, e := range entries {
			id, own := entryID{e.GetIndex(), e.GetTerm()}, content{crc32.ChecksumIEEE(e.Data), previous.term}
			follows := previous.index+1 == id.index // Else it replaces entries of the same write.
			if known, seen := r.entries[id]; seen && (known.checksum != own.checksum || follows && known != own) {
				fail("raft: the log of %s differs from another at entry %d of term %d", r.node.URL, id.index, id.term)
			} else if follows {
				r.entries[id] = own
			}
			if c, found := r.committed[id.index]; found && id.term != c.term && id.term > c.byTerm {
				fail("raft: %s has entry %d of term %d in place of the committed one of term %d", r.node.URL, id.index, id.term, c.term)
			}
			if previous = id; e.GetType() != raftpb.EntryNormal {
				r.plug.network.moments.announce(MembershipAppended, r.node.URL)
			}
		}
	})
}

func (r recorder) Committed(term uint64, entries []*raftpb.Entry) {
	r.record(func(fail func(string, ...any)) {
		for _, e := range entries {
			own := commitment{e.GetTerm(), crc32.ChecksumIEEE(e.Data), term}
			if c, found := r.committed[e.GetIndex()]; !found {
				r.committed[e.GetIndex()] = own
			} else if c.term != own.term || c.checksum != own.checksum {
				fail("raft: %s applies entry %d of term %d, but another of term %d was committed", r.node.URL, e.GetIndex(), own.term, c.term)
			}
			if e.GetType() != raftpb.EntryNormal {
				r.plug.network.moments.announce(MembershipCommitted, r.node.URL)
			}
		}
	})
}
