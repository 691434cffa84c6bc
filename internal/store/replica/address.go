package replica

import (
	"slices"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
)

// maxStrangers bounds how many unknown members' addresses are remembered.
const maxStrangers = 64

// addressBook knows where members are.
type addressBook struct {
	clusterID  uint64
	cluster    *machine.Cluster
	lastSeenAt map[uint64][]string // Where each member says that it is, or else where it first was.
	strangers  map[uint64][]string // Peer URLs of members whose addition is not yet applied here.
}

func newAddressBook(origin datadir.Origin) addressBook {
	b := addressBook{clusterID: origin.Cluster, strangers: map[uint64][]string{}}
	for _, member := range origin.Members {
		b.strangers[member.ID] = member.PeerURLs
	}
	return b
}

func (b *addressBook) setCluster(cluster *machine.Cluster) {
	seen := map[uint64][]string{}
	for _, member := range cluster.Members {
		if seen[member.ID] = b.lastSeenAt[member.ID]; seen[member.ID] == nil {
			seen[member.ID] = member.PeerURLs
		}
	}
	b.cluster, b.lastSeenAt = cluster, seen
}

// note records where a sender says that it is, and reports whether it is a member.
func (b *addressBook) note(from peer.Address) (known bool) {
	if _, known = b.cluster.Member(from.ID); known {
		b.lastSeenAt[from.ID] = from.URLs
		return true
	}
	if len(b.strangers) >= maxStrangers {
		clear(b.strangers)
	}
	b.strangers[from.ID] = from.URLs
	return false
}

func (b *addressBook) lookUp(id uint64) peer.Address {
	member, known := b.cluster.Member(id)
	if !known {
		return peer.Address{Cluster: b.clusterID, ID: id, URLs: b.strangers[id]}
	}
	return b.locate(member)
}

// locate falls back on where a member was last seen. It may not have moved to its new URLs yet, or this one may have missed the move.
func (b *addressBook) locate(member machine.Member) peer.Address {
	urls := member.PeerURLs
	for _, url := range b.lastSeenAt[member.ID] {
		if !slices.Contains(urls, url) {
			urls = append(slices.Clip(urls), url)
		}
	}
	return peer.Address{Cluster: b.clusterID, ID: member.ID, URLs: urls}
}

// AddressOf returns where a member is reached.
func (r *Replica) AddressOf(id uint64) peer.Address {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	return r.node.addresses.lookUp(id)
}

// Others returns the addresses of the other members.
func (r *Replica) Others() (all []peer.Address) {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	for _, member := range r.storage.Machine.Cluster().Members {
		if member.ID != r.ID() {
			all = append(all, r.node.addresses.locate(member))
		}
	}
	return all
}
