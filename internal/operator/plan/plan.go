// Package plan decides what the operator does next to a cluster. It reads no clock and does no I/O.
//   - A step is one write to the ledger or one action, so the operator may be killed between any two.
//   - No step stops or removes a serving voter unless the others keep quorum without it, or a restore was asked for.
//   - Data is deleted only while a cluster with quorum has it too, or has superseded it.
//   - A new cluster serves only after every old member has stopped.
//   - Only evidence that data is gone leads to a recovery, or to an older copy. Silence and outages never do.
package plan

import (
	"fmt"
	"time"

	"github.com/keelson/keelson/internal/operator/api"
)

const (
	// A member has proven a template once it has run for settleTime, or for probation if it has restarted on it.
	settleTime = 5 * time.Second
	probation  = time.Minute
	// A member that is down while the others have quorum is replaced after crashPatience if it crashes, or else after patience.
	crashPatience = 30 * time.Second
	patience      = 5 * time.Minute
	// revisionGap is left between two clusters, for revisions that clients saw and the operator did not.
	revisionGap = 1_000_000_000
	// ceilingStep keeps the ceiling ahead of a busy store, without a write to the ledger in every round.
	ceilingStep = 1_000_000
	// learnerLag is how many entries a learner may be behind when it is put up for promotion. The store has the last word.
	learnerLag = 5000
)

// An Action is what a step does.
type Action string

const (
	// Rest has nothing to do, Wait expects things to move by themselves, and Blocked needs a person.
	Rest    Action = "rest"
	Wait    Action = "wait"
	Blocked Action = "blocked"
	// Record writes the ledger.
	Record Action = "record"

	// Start creates a member's Pod, and its claim if it has no data yet.
	Start Action = "start"
	// Restart deletes a serving member's Pod, unless the API server would refuse the next one.
	Restart Action = "restart"
	// Stop deletes a Pod, Fence hurries it, Evict does not wait for its node, and Discard deletes the claim as well.
	Stop    Action = "stop"
	Fence   Action = "fence"
	Evict   Action = "evict"
	Discard Action = "discard"
	// Release lets a held seed start, and Enlist puts a member behind the client Service.
	Release Action = "release"
	Enlist  Action = "enlist"
	// Inspect looks for a verified copy in a subject, and Forget drops all findings.
	Inspect Action = "inspect"
	Forget  Action = "forget"

	AddLearner Action = "add-learner"
	Promote    Action = "promote"
	Remove     Action = "remove"
	MoveLeader Action = "move-leader"
	Defragment Action = "defragment"
	Disarm     Action = "disarm"
)

// A Step is the one thing to do next.
type Step struct {
	Action Action
	// Member is whom, or for Inspect what, the action is about.
	Member string
	// Via is the member that a request about ID or Alarm is sent to.
	Via string
	// Else are the members to ask if Via finds the cluster unhealthy. etcd can take a peer for down for good, after the peer got a new address.
	Else  []string
	ID    MemberID
	Alarm Alarm
	// Boot and Peers say how a started member finds its cluster.
	Boot  Boot
	Peers []string
	// Ledger is what Record writes.
	Ledger *api.Ledger
	// Reason is one word for conditions and Events. A step without one is bookkeeping.
	Reason  string
	Message string
}

// Boot is how a member comes by its data.
type Boot string

const (
	// Resume runs on the member's own data, and fails without it.
	Resume Boot = "resume"
	Join   Boot = "join"
	Found  Boot = "found"
	// Fetch copies the succession's source and waits to be released. Adopt runs on a copy that an earlier Pod fetched.
	Fetch Boot = "fetch"
	Adopt Boot = "adopt"
)

// Acts reports whether the step changes anything.
func (s Step) Acts() bool { return s.Action != Rest && s.Action != Wait && s.Action != Blocked }

// Next returns the step to take.
func Next(o Observed) Step {
	c := derive(o)
	if o.Spec.Paused {
		return *say(Rest, "Paused", "spec.paused is set")
	}
	if c.refusal != "" && o.Ledger.ClusterID == "" { // There is no earlier image to go on with.
		return *say(Blocked, "VersionRefused", "%s", c.refusal)
	}
	// Order is priority. From tidy on, the store has quorum.
	for _, rule := range []func() *Step{
		c.note, c.evict, c.revive, c.enlist, c.succeed, c.diagnose, c.restore, c.found, c.recover,
		c.tidy, c.dismiss, c.conclude, c.heal, c.admit, c.resize, c.roll, c.maintain,
	} {
		if step := rule(); step != nil {
			return *step
		}
	}
	return *c.explain()
}

func say(action Action, reason, format string, args ...any) *Step {
	return &Step{Action: action, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (s *Step) on(name string) *Step {
	s.Member = name
	return s
}

// ask addresses the step to the store, as a request about a peer.
func (c *cluster) ask(s *Step, about Peer) *Step {
	s.Member, s.ID, s.Via = about.Name, about.ID, c.spokesman.Name
	if s.Action == AddLearner || s.Action == Remove {
		for _, m := range c.members.where(func(m *member) bool { return m != c.spokesman && m.Name != about.Name && m.votes() && m.healthy() }) {
			s.Else = append(s.Else, m.Name)
		}
	}
	return s
}

// record returns a step that writes an edited copy of the ledger.
func (c *cluster) record(edit func(*api.Ledger), reason, format string, args ...any) *Step {
	step := say(Record, reason, format, args...)
	step.Ledger = c.Ledger.DeepCopy()
	edit(step.Ledger)
	return step
}

// amend is record for one seat.
func (c *cluster) amend(m *member, edit func(*api.Seat), reason, format string, args ...any) *Step {
	return c.record(func(l *api.Ledger) { edit(&l.Seats[m.index]) }, reason, format, args...).on(m.Name)
}

// newSeat takes the next name from the ledger.
func (c *cluster) newSeat(l *api.Ledger, role api.Role, template api.Template) api.Seat {
	seat := api.Seat{Name: c.nextName(), Role: role, Claim: c.Spec.Claims, Template: template}
	l.Ordinal++
	return seat
}

func (c *cluster) nextName() string { return fmt.Sprintf("%s-%04d", c.Spec.Name, c.Ledger.Ordinal) }
