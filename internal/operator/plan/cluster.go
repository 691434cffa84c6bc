package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/operator/api"
)

// cluster is an observation, with what the rules derive from it.
type cluster struct {
	Observed
	members members
	// spokesman is a serving member, the leader if possible. There is none without quorum.
	spokesman *member
	// target is the spec's template, unless its image is refused. refusal then says why.
	target  api.Template
	refusal string
}

// member joins a seat with what was seen of it.
type member struct {
	api.Seat
	index   int
	pod     *Pod
	refusal string
	claim   ClaimState
	node    NodeState
	answer  *Answer
	// peer is the member's entry in the list of a store with quorum.
	peer    *Peer
	finding Finding
}

func derive(o Observed) *cluster {
	c := &cluster{Observed: o, target: o.Spec.Template}
	for i, seat := range o.Ledger.Seats {
		m := c.see(seat)
		m.index = i
		if m.answer != nil && m.answer.ClusterID != o.Ledger.ClusterID {
			m.answer = nil
		}
		if m.serving() && (c.spokesman == nil || m.answer.Leader) {
			c.spokesman = m
		}
		c.members = append(c.members, m)
	}
	for _, peer := range c.peers() {
		if m := c.members.named(peer.Name); m != nil {
			m.peer = &peer
		}
	}
	if c.refusal = refuseChange(o.Ledger.Image, c.target.Image); c.refusal != "" {
		c.target.Image = cmp.Or(o.Ledger.Upgrade, o.Ledger.Image)
	}
	return c
}

func (c *cluster) see(seat api.Seat) *member {
	seen := c.Members[seat.Name]
	return &member{
		Seat: seat, pod: seen.Pod, refusal: seen.Refusal, claim: seen.Claim, node: seen.Node, answer: seen.Answer,
		finding: c.Findings[api.Subject(seat.Name)],
	}
}

func (c *cluster) hasQuorum() bool { return c.spokesman != nil }

func (c *cluster) peers() []Peer {
	if !c.hasQuorum() {
		return nil
	}
	return c.spokesman.answer.Peers
}

// voters are those who stay. A Leaving member may still vote, but is not counted on.
func (c *cluster) voters() members {
	return c.members.where(func(m *member) bool { return m.Role == api.Voter })
}

// calm reports whether no change of membership is under way, and every member serves.
func (c *cluster) calm() bool {
	return len(c.peers()) == len(c.members) && c.members.all(func(m *member) bool { return m.Role == api.Voter && m.healthy() })
}

// trusted is the template for a member that has to work at once: the target, without a version that is yet to be proven.
func (c *cluster) trusted() api.Template {
	if c.Ledger.ClusterID == "" || c.Ledger.Image.Version == c.target.Image.Version {
		return c.target
	}
	return api.Template{Image: c.Ledger.Image, Config: c.target.Config}
}

// obsolete reports whether the spec has moved away from a template.
func (c *cluster) obsolete(t api.Template) bool { return t != c.target && t != c.trusted() }

// strays are the names with a Pod or a claim, and no seat.
func (c *cluster) strays() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Members)), func(name string) bool {
		seen, s := c.Members[name], c.Ledger.Succession
		return c.members.named(name) != nil || s != nil && s.Seed.Name == name || seen.Pod == nil && seen.Claim == NoClaim
	})
}

func (m *member) serving() bool { return m.answer != nil && m.answer.Serving }
func (m *member) leads() bool   { return m.answer != nil && m.answer.Leader }
func (m *member) healthy() bool { return m.serving() && !m.pod.Terminating }
func (m *member) votes() bool   { return m.peer != nil && !m.peer.Learner }
func (m *member) failing() bool { return m.answer == nil && m.pod != nil && m.pod.Problem != "" }

// durable reports whether the member's data outlives its Pod.
func (m *member) durable() bool { return m.Claim && m.claim == ClaimHeld }

// onTrial reports whether the member was moved to a template that it has not proven yet.
func (m *member) onTrial() bool { return m.Proven != api.Template{} && m.Proven != m.Template }

// settled reports whether the member has served on its template for long enough to be believed.
func (m *member) settled() bool {
	if !m.healthy() || !m.pod.Ready || m.pod.Template != m.Template {
		return false
	}
	return m.pod.Up >= probation || m.pod.Up >= settleTime && (m.pod.Restarts == 0 || m.Proven == m.Template)
}

// dataGone reports evidence that the member can never run on its data again.
func (m *member) dataGone() bool {
	podHoldsVolume := m.pod != nil && m.pod.Node != "" && !m.pod.Ended && m.node != NodeGone
	switch {
	case m.answer != nil:
		return false
	case !m.Claim:
		return !podHoldsVolume
	case m.claim == ClaimHeld:
		return m.finding.Ruined && m.failing()
	}
	return !podHoldsVolume || m.failing() // A deleted or lost claim lasts while a store runs on it.
}

// lost is dataGone, unless the member may still be running out of sight.
func (m *member) lost() bool { return m.dataGone() && m.node != NodeUnreachable }

// removed reports whether nothing more has to be deleted.
func (m Member) removed() bool {
	return (m.Pod == nil || m.Pod.Terminating) && (m.Claim == NoClaim || m.Claim == ClaimDeleted)
}

func (c *cluster) downFor(m *member) time.Duration {
	if m.DownSince == nil {
		return 0
	}
	return c.Now.Sub(m.DownSince.Time)
}

// trouble says why a member does not serve.
func (m *member) trouble() string {
	switch {
	case m.node == NodeUnreachable:
		return m.Name + " is on the unreachable node " + m.Node
	case m.Role != api.Joining && m.dataGone():
		return m.Name + " has lost its data"
	case m.refusal != "":
		return m.Name + " is refused a Pod: " + m.refusal
	case m.failing():
		return m.Name + " does not run: " + m.pod.Problem
	case m.pod != nil && m.pod.Terminating:
		return m.Name + " is stopping"
	case m.answer == nil:
		return m.Name + " does not answer"
	}
	return m.Name + " has not caught up with a leader"
}

type members []*member

func (ms members) where(keep func(*member) bool) members {
	return slices.DeleteFunc(slices.Clone(ms), func(m *member) bool { return !keep(m) })
}

func (ms members) first(match func(*member) bool) *member {
	if i := slices.IndexFunc(ms, match); i >= 0 {
		return ms[i]
	}
	return nil
}

func (ms members) all(match func(*member) bool) bool { return len(ms.where(match)) == len(ms) }

func (ms members) named(name string) *member {
	return ms.first(func(m *member) bool { return m.Name == name })
}

func (ms members) troubles() string {
	var lines []string
	for _, m := range ms {
		lines = append(lines, m.trouble())
	}
	return strings.Join(lines, "; ")
}
