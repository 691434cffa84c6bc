package machine

import (
	"cmp"
	"encoding/json"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// Cluster is the membership and the alarms. A value is never changed once it is shared.
type Cluster struct {
	// Version only rises, and only when every member runs at least that Version.
	Version int           `json:"version"`
	Members []Member      `json:"members"` // In order of ID.
	Removed []uint64      `json:"removed,omitempty"`
	Alarms  []RaisedAlarm `json:"alarms,omitempty"`
}

// Member is a voter or a learner.
type Member struct {
	ID         uint64   `json:"id"`
	Name       string   `json:"name,omitempty"`
	PeerURLs   []string `json:"peerURLs,omitempty"`
	ClientURLs []string `json:"clientURLs,omitempty"`
	Learner    bool     `json:"learner,omitempty"`
	Version    int      `json:"version,omitempty"` // 0 until it has first started.
}

// Proto returns the member as etcd's message.
func (m Member) Proto() *pb.Member {
	return &pb.Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs, IsLearner: m.Learner}
}

// Member looks a member up.
func (c *Cluster) Member(id uint64) (Member, bool) {
	if i := c.position(id); i >= 0 {
		return c.Members[i], true
	}
	return Member{}, false
}

// Voters returns the IDs of the members that vote.
func (c *Cluster) Voters() (ids []uint64) {
	for _, m := range c.Members {
		if !m.Learner {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// List returns the members as etcd's messages.
func (c *Cluster) List() []*pb.Member {
	list := make([]*pb.Member, len(c.Members))
	for i, m := range c.Members {
		list[i] = m.Proto()
	}
	return list
}

func (c *Cluster) position(id uint64) int {
	return slices.IndexFunc(c.Members, func(m Member) bool { return m.ID == id })
}

// usesURL reports whether a member other than r has one of r's peer URLs.
func (c *Cluster) usesURL(r *pb.Member) bool {
	return slices.ContainsFunc(c.Members, func(m Member) bool {
		return m.ID != r.ID && slices.ContainsFunc(m.PeerURLs, func(u string) bool { return slices.Contains(r.PeerURLs, u) })
	})
}

// SetCluster replaces the cluster's description, to found a cluster.
func (b *Batch) SetCluster(c *Cluster) error {
	slices.SortFunc(c.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	oldest := slices.MinFunc(c.Members, func(a, b Member) int { return a.Version - b.Version })
	c.Version = max(c.Version, oldest.Version)
	data, err := json.Marshal(c)
	b.w.SetRecord(clusterTable, nil, data)
	b.cluster.Store(c)
	return err
}

// edit changes a copy of the cluster and, unless change refuses, stores it.
func (b *Batch) edit(change func(*Cluster) error) (*pb.MemberListResponse, error) {
	c := *b.Cluster()
	c.Members, c.Removed, c.Alarms = slices.Clone(c.Members), slices.Clone(c.Removed), slices.Clone(c.Alarms)
	if err := change(&c); err != nil {
		return nil, err
	}
	err := b.SetCluster(&c)
	return &pb.MemberListResponse{Header: b.header(), Members: c.List()}, err
}

func (b *Batch) editMember(id uint64, change func(*Cluster, *Member) error) (*pb.MemberListResponse, error) {
	return b.edit(func(c *Cluster) error {
		i := c.position(id)
		if i < 0 {
			return rpctypes.ErrGRPCMemberNotFound
		}
		return change(c, &c.Members[i])
	})
}

func (b *Batch) memberAdd(r *pb.Member) (*pb.MemberListResponse, error) {
	return b.edit(func(c *Cluster) error {
		switch {
		case c.position(r.ID) >= 0 || slices.Contains(c.Removed, r.ID):
			return rpctypes.ErrGRPCMemberExist
		case c.usesURL(r):
			return rpctypes.ErrGRPCPeerURLExist
		}
		c.Members = append(c.Members, Member{ID: r.ID, PeerURLs: r.PeerURLs, Learner: r.IsLearner})
		return nil
	})
}

func (b *Batch) memberRemove(r *pb.Member) (*pb.MemberListResponse, error) {
	return b.editMember(r.ID, func(c *Cluster, _ *Member) error {
		if c.remove(r.ID); len(c.Voters()) == 0 {
			return rpctypes.ErrGRPCMemberNotEnoughStarted
		}
		return nil
	})
}

func (c *Cluster) remove(id uint64) {
	c.Members = slices.DeleteFunc(c.Members, func(m Member) bool { return m.ID == id })
	c.Alarms = slices.DeleteFunc(c.Alarms, func(a RaisedAlarm) bool { return a.Member == id })
	c.Removed = append(c.Removed, id)
}

func (b *Batch) memberUpdate(r *pb.Member) (*pb.MemberListResponse, error) {
	return b.editMember(r.ID, func(c *Cluster, m *Member) error {
		if c.usesURL(r) {
			return rpctypes.ErrGRPCPeerURLExist
		}
		m.PeerURLs = r.PeerURLs
		return nil
	})
}

func (b *Batch) memberPromote(r *pb.Member) (*pb.MemberListResponse, error) {
	return b.editMember(r.ID, func(_ *Cluster, m *Member) error {
		if !m.Learner {
			return rpctypes.ErrGRPCMemberNotLearner
		}
		m.Learner = false
		return nil
	})
}

func (b *Batch) memberPublish(r *pb.Member) (*pb.MemberListResponse, error) {
	return b.editMember(r.ID, func(_ *Cluster, m *Member) error {
		m.Name, m.ClientURLs, m.Version = r.Name, r.ClientURLs, int(b.command.Version)
		return nil
	})
}

func (b *Batch) memberAlone(r *pb.Member) (*pb.MemberListResponse, error) {
	return b.edit(func(c *Cluster) error {
		for _, m := range b.Cluster().Members {
			if m.ID != r.ID {
				c.remove(m.ID)
			}
		}
		c.Removed = slices.DeleteFunc(c.Removed, func(id uint64) bool { return id == r.ID })
		c.Members = []Member{{ID: r.ID, Name: r.Name, PeerURLs: r.PeerURLs, ClientURLs: r.ClientURLs, Version: int(b.command.Version)}}
		return nil
	})
}
