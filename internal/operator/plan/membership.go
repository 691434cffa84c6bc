package plan

import (
	"slices"

	"github.com/keelson/keelson/internal/operator/api"
)

// retire records the intent first: without quorum, only the ledger can say that a removal may have happened.
func (c *cluster) retire(m *member, reason, why string) *Step {
	return c.amend(m, func(s *api.Seat) { s.Role = api.Leaving }, reason, "%s is to leave: %s", m.Name, why)
}

// canSpare reports whether the store keeps quorum without m. A serving voter goes only if all the others serve.
func (c *cluster) canSpare(m *member) bool {
	if !m.votes() {
		return true
	}
	others := len(slices.DeleteFunc(slices.Clone(c.peers()), func(p Peer) bool { return p.Learner })) - 1
	healthy := len(c.members.where(func(o *member) bool { return o != m && o.votes() && o.healthy() }))
	return healthy > others/2 && (healthy == others || !m.healthy())
}

// dismiss takes Leaving members out of the store, and only then deletes them.
func (c *cluster) dismiss() *Step {
	for _, m := range c.members.where(func(m *member) bool { return m.Role == api.Leaving }) {
		switch {
		case m.peer == nil && !c.Members[m.Name].removed():
			return say(Discard, "MemberDeleted", "deleting %s and its data", m.Name).on(m.Name)
		case m.peer == nil:
			return c.record(func(l *api.Ledger) { l.Seats = slices.Delete(l.Seats, m.index, m.index+1) }, "", "")
		case !c.canSpare(m):
		case m.leads():
			return c.handOver(m)
		case m != c.spokesman:
			return c.ask(say(Remove, "MemberRemoved", "removing %s from the store", m.Name), *m.peer)
		}
	}
	return nil
}

// handOver moves leadership to another healthy voter, if there is one: by preference one that will not be restarted.
func (c *cluster) handOver(leader *member) *Step {
	heirs := c.members.where(func(m *member) bool { return m != leader && m.votes() && m.healthy() })
	if len(heirs) == 0 {
		return nil
	}
	heir := heirs.first(func(m *member) bool { return m.Role == api.Voter && !c.outdated(m) })
	if heir == nil {
		heir = heirs[len(heirs)-1]
	}
	return c.ask(say(MoveLeader, "LeaderMoved", "moving leadership from %s to %s", leader.Name, heir.Name), *heir.peer)
}

func (c *cluster) newcomer() *member {
	return c.members.first(func(m *member) bool { return m.Role == api.Joining || m.Role == api.Promoting })
}

// admit brings the newcomer in as a learner. A new voter would count toward quorum before it had started.
func (c *cluster) admit() *Step {
	m := c.newcomer()
	switch {
	case m == nil:
		return nil
	case len(c.voters()) >= c.Spec.Size && c.toReplace() == nil:
		return c.retire(m, "ScalingDown", "it is no longer needed")
	case m.peer == nil && c.voters().all((*member).healthy):
		return c.ask(say(AddLearner, "LearnerAdded", "adding %s as a learner", m.Name), Peer{Name: m.Name})
	case m.peer == nil:
		return nil
	case m.pod == nil && m.claim != ClaimDeleted:
		step := say(Start, "MemberStarted", "starting the learner %s", m.Name).on(m.Name)
		step.Boot = Join
		for _, peer := range c.peers() {
			step.Peers = append(step.Peers, peer.Name)
		}
		return step
	case m.pod != nil && m.pod.Ended && !m.pod.Terminating:
		return say(Stop, "MemberStopped", "deleting the Pod %s, which has ended", m.Name).on(m.Name)
	case !c.fitToVote(m):
		return nil
	case m.Role == api.Joining:
		return c.amend(m, func(s *api.Seat) { s.Role = api.Promoting }, "", "")
	}
	return c.ask(say(Promote, "MemberPromoted", "promoting %s, which has caught up", m.Name), *m.peer)
}

// fitToVote reports whether a learner has caught up and, if its template is new to the cluster, has kept running on it.
func (c *cluster) fitToVote(m *member) bool {
	if m.answer == nil || m.pod.Terminating || m.answer.Applied+learnerLag < c.spokesman.answer.Applied {
		return false
	}
	known := c.voters().first(func(v *member) bool { return v.Template == m.Template }) != nil
	return known || m.pod.Up >= probation || m.pod.Up >= settleTime && m.pod.Restarts == 0
}

// resize adds or drops one voter.
func (c *cluster) resize() *Step {
	voters := c.voters()
	switch {
	case c.newcomer() != nil:
		return nil
	case len(voters) < c.Spec.Size && voters.all((*member).healthy):
		return c.invite(c.trusted(), "ScalingUp")
	case len(voters) <= c.Spec.Size || len(voters) < len(c.members):
		return nil
	}
	m := voters.first(func(m *member) bool { return !m.healthy() })
	if m == nil {
		if !voters.all((*member).settled) { // A replacement proves itself before its predecessor goes.
			return nil
		}
		m = c.leaderLast(voters.where(c.outdated))
	}
	if m == nil {
		newestFirst := slices.Clone(voters)
		slices.Reverse(newestFirst)
		m = c.leaderLast(newestFirst)
	}
	if !c.canSpare(m) {
		return nil
	}
	return c.retire(m, "ScalingDown", "there is one member too many")
}

func (c *cluster) invite(template api.Template, reason string) *Step {
	return c.record(func(l *api.Ledger) { l.Seats = append(l.Seats, c.newSeat(l, api.Joining, template)) },
		reason, "%s is to join, running %s", c.nextName(), template.Image).on(c.nextName())
}

func (c *cluster) leaderLast(ms members) *member {
	if m := ms.first(func(m *member) bool { return !m.leads() }); m != nil {
		return m
	}
	return ms.first((*member).leads)
}
