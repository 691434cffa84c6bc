package store

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3/tracker"

	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/machine"
)

// reconfiguration is a change of membership, on its way to the leader.
type reconfiguration struct {
	Kind   machine.Kind   `json:"kind"`
	Member machine.Member `json:"member"`
	Caller auth.Caller    `json:"caller"`
}

// reconfigured is the cluster after a change, and an index at which the change is applied.
type reconfigured struct {
	Index   uint64          `json:"index"`
	Cluster machine.Cluster `json:"cluster"`
}

// MemberList lists the members.
func (m *Member) MemberList(ctx context.Context, r *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	if r.Linearizable {
		if err := m.Linearize(ctx); err != nil {
			return nil, err
		}
	}
	return &pb.MemberListResponse{Header: m.clusterHeader(), Members: m.machine.Cluster().List()}, nil
}

// MemberAdd adds a voter or a learner, which must then be started with Config.Join.
func (m *Member) MemberAdd(ctx context.Context, r *pb.MemberAddRequest) (*pb.MemberAddResponse, error) {
	urls, err := cleanURLs(r.PeerURLs)
	if err != nil {
		return nil, err
	}
	if m.cfg.Transport == nil {
		return nil, rpctypes.ErrGRPCNotCapable
	}
	// Raft reserves 0 and the highest IDs.
	added := machine.Member{ID: 1 + rand.Uint64N(math.MaxUint64-8), PeerURLs: urls, Learner: r.IsLearner}
	members, err := m.changeMembers(ctx, machine.MemberAdd, added)
	if err != nil {
		return nil, err
	}
	return &pb.MemberAddResponse{Header: m.clusterHeader(), Member: added.Proto(), Members: members}, nil
}

// MemberRemove removes a member for good.
func (m *Member) MemberRemove(ctx context.Context, r *pb.MemberRemoveRequest) (*pb.MemberRemoveResponse, error) {
	members, err := m.changeMembers(ctx, machine.MemberRemove, machine.Member{ID: r.ID})
	if err != nil {
		return nil, err
	}
	return &pb.MemberRemoveResponse{Header: m.clusterHeader(), Members: members}, nil
}

// MemberUpdate changes a member's peer URLs.
func (m *Member) MemberUpdate(ctx context.Context, r *pb.MemberUpdateRequest) (*pb.MemberUpdateResponse, error) {
	urls, err := cleanURLs(r.PeerURLs)
	if err != nil {
		return nil, err
	}
	resp, err := write[*pb.MemberListResponse](ctx, m, machine.MemberUpdate, &pb.Member{ID: r.ID, PeerURLs: urls})
	if err != nil {
		return nil, err
	}
	return &pb.MemberUpdateResponse{Header: m.clusterHeader(), Members: resp.Members}, nil
}

// MemberPromote makes a voter of a learner that has caught up.
func (m *Member) MemberPromote(ctx context.Context, r *pb.MemberPromoteRequest) (*pb.MemberPromoteResponse, error) {
	members, err := m.changeMembers(ctx, machine.MemberPromote, machine.Member{ID: r.ID})
	if err != nil {
		return nil, err
	}
	return &pb.MemberPromoteResponse{Header: m.clusterHeader(), Members: members}, nil
}

// clusterHeader has no revision, like those of etcd's Cluster service.
func (m *Member) clusterHeader() *pb.ResponseHeader { return m.stamp(&pb.ResponseHeader{}) }

func cleanURLs(raw []string) (urls []string, err error) {
	for _, text := range raw {
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil {
			return nil, rpctypes.ErrGRPCMemberBadURLs
		}
		overTCP := (u.Scheme == "http" || u.Scheme == "https") && u.Port() != "" && u.Path == ""
		if !overTCP && u.Scheme != "unix" && u.Scheme != "unixs" {
			return nil, rpctypes.ErrGRPCMemberBadURLs
		}
		urls = append(urls, u.String())
	}
	if len(urls) == 0 {
		return nil, rpctypes.ErrGRPCMemberBadURLs
	}
	slices.Sort(urls)
	return urls, nil
}

func (m *Member) changeMembers(ctx context.Context, kind machine.Kind, member machine.Member) ([]*pb.Member, error) {
	caller, err := callerIn(ctx)
	if err != nil {
		return nil, err
	}
	after, err := askLeader(ctx, m, methodReconfigure, reconfiguration{kind, member, caller}, m.reconfigureAsLeader)
	if err != nil {
		return nil, err
	}
	// The change has been made, whether or not this member lives or has a quorum to see it.
	if member.ID != m.ID() || kind != machine.MemberRemove {
		ctx, cancel := context.WithTimeout(ctx, m.cfg.ElectionTimeout)
		defer cancel()
		_ = m.awaitMark(ctx, &m.applied, after.Index)
	}
	return after.Cluster.List(), nil
}

// reconfigureAsLeader runs on the leader because only it hears from every member.
func (m *Member) reconfigureAsLeader(ctx context.Context, r reconfiguration) (after reconfigured, err error) {
	select {
	case m.reconfiguring <- struct{}{}:
		defer func() { <-m.reconfiguring }()
	case <-ctx.Done():
		return after, context.Cause(ctx)
	}
	s, err := m.leading(ctx)
	if err != nil {
		return after, err
	}
	done := false
	m.step(func(n *node) { done, err = m.checkReconfiguration(n, r) })
	if err == nil && r.Kind == machine.MemberRemove && r.Member.ID == m.ID() {
		m.HandOver() // Spares the others an election timeout. If it works, the term ends and the next leader is asked.
	}
	if err == nil && !done {
		_, err = m.proposeOnce(ctx, machine.Command{Kind: r.Kind, Term: s.term, Caller: r.Caller, Request: r.Member.Proto()})
	}
	if errors.Is(err, errVoid) {
		err = rpctypes.ErrGRPCNotLeader
	}
	return reconfigured{m.applied.get(), *m.machine.Cluster()}, err
}

// checkReconfiguration refuses a change that would put quorum at risk. Done says that an earlier try has made it.
func (m *Member) checkReconfiguration(n *node, r reconfiguration) (done bool, err error) {
	target, exists := n.cluster.Member(r.Member.ID)
	var voters, started, active, learners int
	for _, member := range n.cluster.Members {
		if member.Learner {
			learners++
		} else if member.ID != target.ID {
			voters++
			if alive := m.active(n, member.ID); alive {
				started, active = started+1, active+1
			} else if member.Version != 0 {
				started++
			}
		}
	}
	switch {
	case r.Kind == machine.MemberAdd && exists:
		return true, nil
	case m.unsettled(n) && (r.Kind == machine.MemberAdd || r.Kind == machine.MemberRemove && exists && !target.Learner && m.active(n, target.ID)):
		return false, rpctypes.ErrGRPCUnhealthy
	case r.Kind == machine.MemberAdd && r.Member.Learner:
		if learners >= m.cfg.MaxLearners {
			return false, rpctypes.ErrGRPCTooManyLearners
		}
	case r.Kind == machine.MemberAdd:
		if voters > 1 { // From one to two there is no safe way but through a learner, and etcd allows it.
			voters++
		}
	case !exists:
		return false, rpctypes.ErrGRPCMemberNotFound
	case r.Kind == machine.MemberPromote:
		if !target.Learner {
			return false, rpctypes.ErrGRPCMemberNotLearner
		}
		if !m.caughtUp(n, target.ID) {
			return false, rpctypes.ErrGRPCLearnerNotReady
		}
		voters, started, active = voters+1, started+1, active+1
	case r.Kind != machine.MemberRemove:
		return false, rpctypes.ErrGRPCNotCapable
	}
	switch quorum := voters/2 + 1; {
	case m.cfg.SkipQuorumChecks:
	case started < quorum:
		err = rpctypes.ErrGRPCMemberNotEnoughStarted
	case active < quorum:
		err = rpctypes.ErrGRPCUnhealthy
	}
	return false, err
}

func (m *Member) unsettled(n *node) bool {
	return !m.cfg.SkipQuorumChecks && len(n.cluster.Voters()) > 1 && time.Since(n.firstLed) < m.cfg.SettleTime
}

// caughtUp reports whether a member is alive and has synced all but the entries in flight.
func (m *Member) caughtUp(n *node, id uint64) bool {
	const slack = 1000
	p := n.raft.Status().Progress[id]
	return m.active(n, id) && p.State == tracker.StateReplicate && p.Match+slack >= n.commit
}
