package store

import (
	"slices"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
)

// address is what this member tells the others of itself.
func (m *Member) address() peer.Address {
	urls := m.cfg.PeerURLs
	if self, known := m.machine.Cluster().Member(m.ID()); known && m.cfg.PeerURLsByDefault {
		urls = self.PeerURLs
	}
	return peer.Address{Cluster: m.ClusterID(), ID: m.ID(), URLs: urls}
}

func (m *Member) addressOf(n *node, id uint64) peer.Address {
	member, known := n.cluster.Member(id)
	if !known {
		return peer.Address{Cluster: m.ClusterID(), ID: id, URLs: n.strangers[id]}
	}
	return m.locate(n, member)
}

// locate falls back on where a member was last seen. It may not have moved to its new URLs yet, or this one may have missed the move.
func (m *Member) locate(n *node, member machine.Member) peer.Address {
	urls := member.PeerURLs
	for _, url := range n.lastSeenAt[member.ID] {
		if !slices.Contains(urls, url) {
			urls = append(slices.Clip(urls), url)
		}
	}
	return peer.Address{Cluster: m.ClusterID(), ID: member.ID, URLs: urls}
}

// others returns the addresses of the other members.
func (m *Member) others() (all []peer.Address) {
	m.node.mu.Lock()
	defer m.node.mu.Unlock()
	for _, member := range m.machine.Cluster().Members {
		if member.ID != m.ID() {
			all = append(all, m.locate(&m.node, member))
		}
	}
	return all
}

func (n *node) setCluster(cluster *machine.Cluster) {
	seen := map[uint64][]string{}
	for _, member := range cluster.Members {
		if seen[member.ID] = n.lastSeenAt[member.ID]; seen[member.ID] == nil {
			seen[member.ID] = member.PeerURLs
		}
	}
	n.cluster, n.lastSeenAt = cluster, seen
}
