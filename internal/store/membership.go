package store

import (
	"context"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/replica"
)

// MemberList lists the members.
func (m *Member) MemberList(ctx context.Context, r *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	if r.Linearizable {
		if err := m.Linearize(ctx); err != nil {
			return nil, err
		}
	}
	return &pb.MemberListResponse{Header: m.clusterHeader(), Members: m.storage.Machine.Cluster().List()}, nil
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
	after, err := replica.CallLeader(ctx, m.replica, peer.MethodReconfigure, replica.Change{Kind: kind, Member: member, Caller: caller}, m.changeMembersAsLeader)
	if err != nil {
		return nil, err
	}
	// The change has been made, whether or not this member lives or has a quorum to see it.
	if member.ID != m.ID() || kind != machine.MemberRemove {
		ctx, cancel := context.WithTimeout(ctx, m.cfg.ElectionTimeout)
		defer cancel()
		_ = m.replica.AwaitApplied(ctx, after.Index)
	}
	return after.Cluster.List(), nil
}

func (m *Member) changeMembersAsLeader(ctx context.Context, c replica.Change) (replica.Changed, error) {
	return m.replica.ChangeMembers(ctx, c, m.lessor.ShareAll)
}
