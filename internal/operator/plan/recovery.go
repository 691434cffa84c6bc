package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keelson/keelson/internal/operator/api"
)

// recover decides every step of a cluster without quorum, once revive has nothing left to start.
func (c *cluster) recover() *Step {
	if c.hasQuorum() {
		return nil
	}
	troubles := c.members.where(func(m *member) bool { return m.answer == nil }).troubles()
	switch {
	case c.unreachable() != nil:
		return c.awaitNode()
	case c.canComeBack():
		return say(Wait, "NoQuorum", "no quorum, but enough members have their data to regain it (%s). To give a member up, delete its claim and its Pod",
			cmp.Or(troubles, "they answer, and have no leader"))
	case !c.Spec.AutomaticRecovery:
		return say(Blocked, "ManualRecoveryNeeded", "quorum is lost for good (%s). Set spec.recovery.policy to Automatic "+
			"to recover from the most advanced survivor or the newest backup, or create an EtcdRestore", troubles)
	case c.Now.Sub(c.Ledger.QuorumLostAt.Time) < c.Spec.RecoverAfter:
		return say(Wait, "RecoveryPending", "quorum is lost for good (%s). Recovery begins %s after the loss", troubles, c.Spec.RecoverAfter)
	}
	for subject, found := range c.Findings { // The copy may have moved on since it was inspected.
		m := c.members.named(string(subject))
		if found.Began.Before(c.Ledger.QuorumLostAt.Time) || m != nil && m.pod != nil && !m.failing() && c.Now.Sub(found.Began) > m.pod.Up {
			return say(Forget, "", "")
		}
	}
	source, step := c.bestSource()
	if step != nil {
		return step
	}
	return c.begin(api.Recovery, source)
}

// diagnose looks at a crashing member's volume when it cannot simply be replaced. A crash says nothing about the data.
func (c *cluster) diagnose() *Step {
	for _, m := range c.members {
		if _, started := c.Findings[api.Subject(m.Name)]; !started && m.durable() && m.failing() && m.pod.Crashing && (m.onTrial() || !c.hasQuorum()) {
			return inspect(api.Subject(m.Name))
		}
	}
	return nil
}

// unreachable is a member that can be neither asked nor stopped.
func (c *cluster) unreachable() *member {
	return c.members.first(func(m *member) bool { return m.node == NodeUnreachable })
}

func (c *cluster) awaitNode() *Step {
	return say(Blocked, "NodeUnreachable", "%s, and may still be running. Bring the node back, delete it, or taint it node.kubernetes.io/out-of-service",
		c.unreachable().trouble())
}

// canComeBack reports whether the members that are not lost could form a quorum. Doubt counts as yes.
func (c *cluster) canComeBack() bool {
	left := c.members.where(func(m *member) bool { return !m.lost() })
	// If all of them speak, their own lists decide: a member can only be elected by the voters that it knows.
	if left.all(func(m *member) bool { return m.answer != nil && len(m.answer.Peers) > 0 }) {
		return slices.ContainsFunc(left, func(m *member) bool {
			voters := slices.DeleteFunc(slices.Clone(m.answer.Peers), func(p Peer) bool { return p.Learner })
			gone := 0
			for _, voter := range voters {
				if voter.Name != "" && left.named(voter.Name) == nil {
					gone++
				}
			}
			return len(voters)-gone > gone
		})
	}
	mayVote := left.where(func(m *member) bool { return m.Role != api.Joining })
	gone := c.voters().where((*member).lost)
	// A lone survivor whose peers had no votes would be ready by now, so the Leaving and the Promoting count.
	if len(mayVote) == 1 && mayVote[0].pod != nil && mayVote[0].pod.Up >= probation && !mayVote[0].pod.Ready {
		gone = c.members.where(func(m *member) bool { return m.lost() && m.Role != api.Joining })
	}
	return len(mayVote) > len(gone)
}

// bestSource returns the most advanced copy, or else the step that leads to knowing it.
func (c *cluster) bestSource() (api.Source, *Step) {
	var best api.Source
	for _, m := range c.members {
		candidate := api.Source{Subject: api.Subject(m.Name)}
		switch {
		case m.lost(), m.Role == api.Joining && (m.answer == nil || m.answer.Revision <= 1):
			continue
		case m.answer != nil:
			candidate.Revision = m.answer.Revision
		case !m.durable():
			return best, say(Blocked, "SurvivorSilent", "%s, and its data can be read only through it. To recover without it, delete its Pod", m.trouble())
		case !m.failing() && (m.pod == nil || m.pod.Up < settleTime): // It is still applying its log.
			return best, say(Wait, "RecoveryPending", "waiting for a survivor to start: %s", m.trouble())
		default: // A member does not answer when it is restarted without quorum.
			found, step := c.examine(candidate.Subject)
			if step != nil {
				return best, step
			}
			if found.Problem != "" && !found.Ruined {
				return best, say(Blocked, "SurvivorSilent", "%s, and its volume cannot be read: %s. To recover without it, delete its claim and its Pod", m.trouble(), found.Problem)
			}
			candidate.Revision, candidate.Offline = found.Revision, true
		}
		if candidate.Revision > best.Revision {
			best = candidate
		}
	}

	return c.preferBackup(best)
}

// preferBackup returns the newest backup if it is further on than the best survivor, which may have fallen behind.
func (c *cluster) preferBackup(best api.Source) (api.Source, *Step) {
	problem := "spec.backup is not set"
	if c.Spec.Backups && (c.Spec.Archive || best.Revision == 0 || best.Revision < c.LastBackup.Revision) {
		found, step := c.examine(OwnBackups)
		switch problem = found.Problem; {
		case step != nil:
			return best, step
		case problem != "" && !found.Ruined:
			return best, c.awaitBackups(best, problem)
		case max(best.Revision, found.Revision) < c.LastBackup.Revision && c.LastBackup.Storage != c.Spec.BackupStorage:
			return best, c.awaitBackups(best, "the last one went to storage that spec.backup no longer names")
		case found.Revision > best.Revision:
			best = api.Source{Subject: OwnBackups, Path: found.Path, Revision: found.Revision}
		}
	}
	if best.Revision == 0 {
		return best, say(Blocked, "NothingToRecoverFrom", "no member has its data, and there is no usable backup: %s. Create an EtcdRestore, or delete the cluster", problem)
	}
	return best, nil
}

func (c *cluster) awaitBackups(survivor api.Source, problem string) *Step {
	wayOn := "create an EtcdRestore"
	if survivor.Revision > 0 {
		wayOn += fmt.Sprintf(". To recover from %s and lose what came after, remove spec.backup and set spec.recovery.policy to Automatic", describe(survivor))
	}
	return say(Blocked, "BackupUnreadable", "the recovery waits until the backups can be read, since they may hold more than any member: %s. Put that right, or %s",
		problem, wayOn)
}

// examine returns the finding on a subject, or else the step that leads to it.
func (c *cluster) examine(subject api.Subject) (Finding, *Step) {
	found, started := c.Findings[subject]
	switch {
	case !started:
		return found, inspect(subject)
	case !found.Done:
		return found, say(Wait, "Inspecting", "looking for a verified copy in %s: %s", subject, cmp.Or(found.Problem, "under way"))
	}
	return found, nil
}

func inspect(subject api.Subject) *Step {
	return say(Inspect, "Inspecting", "looking for a verified copy in %s", subject).on(string(subject))
}
