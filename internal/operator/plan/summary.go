package plan

import (
	"slices"

	"github.com/keelson/keelson/internal/operator/api"
)

// explain says why a cluster with quorum has no step to take.
func (c *cluster) explain() *Step {
	if step := c.nextForRestore(); step != nil {
		return step
	}
	untried := func(m *member) bool { return m.onTrial() || !m.votes() && m.Template.Image != c.Ledger.Image }
	halted := c.members.first(func(m *member) bool { return (m.failing() || m.refusal != "") && untried(m) })
	unwell := c.members.where(func(m *member) bool { return !m.healthy() })
	switch {
	case halted != nil:
		return say(Blocked, "RolloutHalted", "%s. The other members are untouched: set the old spec again to roll back", halted.trouble())
	case len(unwell) > 0:
		return say(Wait, "MembersUnready", "%s", unwell.troubles())
	case slices.ContainsFunc(c.peers(), func(p Peer) bool { return c.members.named(p.Name) == nil }):
		return say(Blocked, "UnknownMember", "the store has a member that the operator did not add. Remove it with etcdctl")
	case len(c.alarms(true)) > 0:
		return say(Blocked, "Corrupt", "the store's members disagree about their data. Create an EtcdRestore")
	case len(c.alarms(false)) > 0:
		return say(Blocked, "NoSpace", "the store is full. Delete keys and compact, or raise ETCD_QUOTA_BACKEND_BYTES in spec.pod.etcdEnv")
	case c.refusal != "":
		return say(Blocked, "UpgradeRefused", "%s", c.refusal)
	case !c.calm() || !c.members.all((*member).settled):
		return say(Wait, "Settling", "waiting for every member to be ready and to stay up")
	}
	return say(Rest, "", "")
}

// A Summary is an observation as the status reports it.
type Summary struct {
	Members api.MemberNames
	Voters  int
	Quorum  bool
	// Available adds that the client Service leads to a member.
	Available bool
	// Rolling says that some member is not as the spec asks.
	Rolling bool
	// Whole says that the cluster is as the spec asks, with every member ready.
	Whole bool
	// Refusal says why the spec's image is not rolled out.
	Refusal string
}

// Summarize describes an observation.
func Summarize(o Observed) Summary {
	c := derive(o)
	s := Summary{Quorum: c.hasQuorum(), Refusal: c.refusal, Rolling: o.Ledger.ClusterID != "" && o.Ledger.Image != c.target.Image}
	for _, m := range c.members {
		if m.Role == api.Voter || m.votes() {
			s.Voters++
		}
		if m.healthy() && m.pod.Ready && m.pod.Enlisted {
			s.Members.Ready, s.Available = append(s.Members.Ready, m.Name), true
		} else {
			s.Members.Unready = append(s.Members.Unready, m.Name)
		}
		s.Rolling = s.Rolling || m.Template != c.target || m.onTrial()
	}
	s.Whole = !s.Rolling && s.Refusal == "" && len(s.Members.Unready) == 0 && s.Voters == o.Spec.Size
	return s
}
