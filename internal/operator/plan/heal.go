package plan

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/operator/api"
)

// note brings the ledger up to date with what is seen, before anything is decided from it.
func (c *cluster) note() *Step {
	step := c.record(func(l *api.Ledger) {
		l.QuorumLostAt = c.since(l.QuorumLostAt, l.ClusterID != "" && !c.hasQuorum())
		for i, m := range c.members {
			c.noteSeat(&l.Seats[i], m)
			if m.answer != nil && m.answer.Revision+ceilingStep/2 > l.RevisionCeiling {
				l.RevisionCeiling = m.answer.Revision + ceilingStep
			}
		}
		if l.Upgrade != c.target.Image {
			l.Upgrade = api.Image{}
		}
	}, "", "")
	if reflect.DeepEqual(*step.Ledger, c.Ledger) {
		return nil
	}
	return step
}

func (c *cluster) noteSeat(seat *api.Seat, m *member) {
	if m.pod != nil && m.pod.Node != "" {
		seat.Node = m.pod.Node
	}
	if m.votes() && m.Role != api.Leaving {
		seat.Role = api.Voter
	}
	if m.settled() {
		seat.Proven = m.Template
	}
	// A Pod that its kubelet finds ready is up, whether or not the operator can reach it.
	up := m.serving() || m.pod != nil && m.pod.Ready && m.node == NodeUp || m.answer != nil && !m.votes()
	seat.DownSince = c.since(seat.DownSince, c.hasQuorum() && !up)
}

// since keeps the time at which something began to hold.
func (c *cluster) since(began *metav1.Time, holds bool) *metav1.Time {
	switch {
	case !holds:
		return nil
	case began == nil:
		return &metav1.Time{Time: c.Now}
	}
	return began
}

// evict deletes Pods that no kubelet is left to delete.
func (c *cluster) evict() *Step {
	names := c.strays()
	for _, m := range c.members {
		names = append(names, m.Name)
	}
	if s := c.Ledger.Succession; s != nil {
		names = append(names, s.Seed.Name)
	}
	for _, name := range names {
		if seen := c.Members[name]; seen.Pod != nil && seen.Pod.Node != "" && seen.Node == NodeGone && seen.Answer == nil {
			return say(Evict, "MemberEvicted", "deleting the Pod %s, whose node %s is gone", name, seen.Pod.Node).on(name)
		}
	}
	return nil
}

// revive runs members on their own data. It needs no quorum, and is how quorum comes back.
func (c *cluster) revive() *Step {
	if s := c.Ledger.Succession; s != nil && s.Stage == api.Fencing {
		return nil
	}
	for _, m := range c.members {
		if !m.durable() || m.answer != nil || m.Role == api.Joining || c.hasQuorum() && m.peer == nil {
			continue
		}
		if step := c.retarget(m); step != nil {
			return step
		}
		switch {
		case m.refusal != "": // Trying in vain would keep the other members down.
		case m.pod == nil:
			step := say(Start, "MemberStarted", "starting %s on its own data", m.Name).on(m.Name)
			step.Boot = Resume
			return step
		case !m.pod.Terminating && (m.pod.Ended || m.pod.Template != m.Template && !m.pod.Ready):
			return say(Stop, "MemberStopped", "deleting the Pod %s, which is down, to start it afresh", m.Name).on(m.Name)
		}
	}
	return nil
}

// retarget gives a member that is down a template with better prospects.
func (c *cluster) retarget(m *member) *Step {
	failsOnIt := m.refusal != "" || m.failing() && m.pod.Template == m.Template
	switch {
	case m.onTrial() && failsOnIt && !c.hasQuorum():
		return c.amend(m, func(s *api.Seat) { s.Template = s.Proven },
			"RolledBack", "%s goes back to what it last ran on, because quorum needs it", m.Name)
	case m.onTrial() && c.obsolete(m.Template):
		return c.amend(m, func(s *api.Seat) { s.Template = c.trusted() },
			"RolledBack", "%s leaves a change that was withdrawn, and runs %s", m.Name, c.trusted().Image)
	case m.refusal != "" && c.obsolete(m.Template):
		return c.amend(m, func(s *api.Seat) { s.Template, s.Proven = c.trusted(), api.Template{} },
			"MemberUpdated", "%s is refused a Pod, so it gets the new spec out of turn", m.Name)
	case failsOnIt && c.obsolete(m.Template) && m.pod.Age >= crashPatience: // The new spec may be worse, so the way back stays open.
		return c.amend(m, func(s *api.Seat) { s.Template = c.trusted() }, "MemberUpdated", "%s does not run, so it gets the new spec out of turn", m.Name)
	}
	return nil
}

// enlist puts voters behind the client Service. Learners and unconfirmed seeds never get clients.
func (c *cluster) enlist() *Step {
	m := c.voters().first(func(m *member) bool { return m.healthy() && !m.pod.Enlisted })
	if m == nil {
		return nil
	}
	return say(Enlist, "MemberReady", "%s serves clients", m.Name).on(m.Name)
}

// tidy removes what earlier clusters left. Their data stays until this one is whole.
func (c *cluster) tidy() *Step {
	for subject := range c.Findings {
		if m := c.members.named(string(subject)); subject != c.Restore && (m == nil || !m.failing()) {
			return say(Forget, "", "")
		}
	}
	for _, name := range c.strays() {
		if !c.Members[name].removed() && c.calm() && len(c.members) >= c.Spec.Size {
			return say(Discard, "MemberDeleted", "deleting what is left of %s, a member of an earlier cluster", name).on(name)
		}
	}
	for _, peer := range c.peers() {
		if peer.Learner && peer.Name != "" && c.members.named(peer.Name) == nil {
			return c.ask(say(Remove, "MemberRemoved", "removing %s, which was given up while it was being added", peer.Name), peer)
		}
	}
	return nil
}

// heal gives up members that will not serve again. resize then replaces them.
func (c *cluster) heal() *Step {
	for _, m := range c.members {
		if why := c.beyondHelp(m); why != "" && m.Role != api.Leaving && c.canSpare(m) {
			return c.retire(m, "MemberFailed", why)
		}
	}
	return nil
}

func (c *cluster) beyondHelp(m *member) string {
	hasRun := m.Role != api.Joining || m.peer != nil && m.peer.Started
	switch {
	case m.peer == nil && m.Role != api.Joining:
		return "it was removed from the store"
	case hasRun && m.dataGone(), m.claim == ClaimLost && m.answer == nil:
		return "its data is gone"
	case m.votes() && slices.Equal(c.alarms(true), []Alarm{{Member: m.peer.ID, Corrupt: true}}) && len(c.voters()) >= 3:
		return "the store found its data corrupt"
	case !m.votes() && m.answer == nil && c.obsolete(m.Template):
		return "the spec changed before it had joined"
	case m.onTrial() && m.node == NodeUp:
		return "" // The template is the likelier cause, and a replacement would get it too.
	case m.votes() && m.failing() && m.pod.Crashing && c.downFor(m) >= crashPatience:
		return "it keeps crashing on its data: " + m.pod.Problem
	case c.downFor(m) >= patience:
		return "it has been down for " + patience.String()
	}
	return ""
}
