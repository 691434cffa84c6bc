package plan

import (
	"fmt"
	"strings"

	"github.com/keelson/keelson/internal/operator/api"
)

// A new cluster, a recovery and a restore are one procedure. Each begins with a seed, which is the first member of the new cluster.
// The seed gets its data while the old members are left alone. Then they are stopped, the seed is started, and it takes
// their place in the ledger once it serves.

// found starts a cluster that has never run.
func (c *cluster) found() *Step {
	switch {
	case c.Ledger.ClusterID != "":
		return nil
	case c.Ledger.LastRestore != nil: // Whoever asked for that data would take an empty cluster for it.
		return say(Blocked, "RestoreFailed", "the cluster was to start from a backup, which failed: %s. "+
			"Create another EtcdRestore or, to start without that backup, delete the cluster and create it again", c.Ledger.LastRestore.Failure)
	case !c.Spec.Origin:
		return c.begin(api.Founding, api.Source{})
	}
	found, step := c.examine(OriginBackup)
	switch {
	case step != nil:
		return step
	case found.Problem != "":
		return say(Blocked, "RestoreFailed", "spec.restore: %s", found.Problem)
	}
	return c.begin(api.Restore, api.Source{Subject: OriginBackup, Path: found.Path, Revision: found.Revision})
}

func (c *cluster) begin(cause api.Cause, source api.Source) *Step {
	if strays := c.strays(); c.Ledger.Ordinal == 0 && len(strays) > 0 {
		return say(Blocked, "NameInUse", "the Pods or claims %s are not in the ledger, and may hold an earlier cluster's data. Delete them, or choose another name",
			strings.Join(strays, ", "))
	}
	s := &api.Succession{Cause: cause, Stage: api.Fencing}
	reason, message := "Creating", "creating the cluster from the seed "+c.nextName()
	if cause != api.Founding {
		s.Stage, s.Source, s.Revision = api.Seeding, source, max(c.Ledger.RevisionCeiling, source.Revision)+revisionGap
		reason, message = string(cause)+"Started", fmt.Sprintf("seeding %s from %s", c.nextName(), describe(source))
	}
	return c.record(func(l *api.Ledger) {
		s.Seed = c.newSeat(l, api.Voter, c.trusted())
		l.Succession, l.RevisionCeiling = s, max(l.RevisionCeiling, s.Revision)
		if cause == api.Restore && source.Subject == c.Restore && c.backedUpForRestore() {
			l.ReplacedBackup = c.LastBackup.Path
		}
	}, reason, "%s", message)
}

func describe(source api.Source) string {
	if source.Path != "" {
		return fmt.Sprintf("the backup %s at revision %d", source.Path, source.Revision)
	}
	return fmt.Sprintf("the survivor %s at revision %d", source.Subject, source.Revision)
}

// A succession is a cluster in which a seed is on its way to replacing the old members.
type succession struct {
	*cluster
	state *api.Succession
	seed  *member
}

// succeed decides every step while a succession is under way.
func (c *cluster) succeed() *Step {
	s := c.Ledger.Succession
	if s == nil {
		return nil
	}
	seed := c.see(s.Seed)
	switch {
	case s.Stage == api.Seeding:
		return succession{c, s, seed}.fill()
	case len(c.Findings) > 0:
		return say(Forget, "", "")
	case s.Stage == api.Fencing:
		return succession{c, s, seed}.fence()
	case !c.Members[seed.Name].removed():
		return say(Discard, "MemberDeleted", "deleting the abandoned seed %s", seed.Name).on(seed.Name)
	case s.Cause == api.Founding && seed.pod != nil: // No gate holds a founder, so it may be running.
		return say(Wait, "Fencing", "waiting for the abandoned seed %s to stop, or for its node to be deleted", seed.Name)
	}
	return c.record(func(l *api.Ledger) { l.Succession = nil }, "", "")
}

// fill gets the seed its data, and leaves the old members alone.
func (c succession) fill() *Step {
	s, seed := c.state, c.seed
	survivor := c.members.named(string(s.Source.Subject))
	switch {
	case s.Cause == api.Recovery && (c.hasQuorum() || c.canComeBack()):
		return c.abandon("the old members can come back after all")
	case s.Cause == api.Recovery && (!c.Spec.AutomaticRecovery || c.Restore != ""),
		s.Cause == api.Restore && s.Source.Subject != c.Restore && (s.Source.Subject != OriginBackup || !c.Spec.Origin),
		s.Source.Subject == OwnBackups && !c.Spec.Backups:
		return c.abandon("it is no longer asked for")
	case c.obsolete(seed.Template):
		return c.abandon("the spec has changed")
	case seed.claim == ClaimLost || seed.claim == ClaimDeleted || seed.pod != nil && (seed.pod.Ended || seed.pod.Terminating) || seed.node == NodeUnreachable:
		return c.abandon("the seed was lost")
	case survivor != nil && survivor.lost() && (seed.pod == nil || !seed.pod.Seeded):
		return c.abandon("the survivor was lost")
	case seed.pod == nil:
		return startSeed(seed, Fetch)
	case seed.pod.CannotFetch && (seed.pod.Crashing || seed.pod.Age >= patience): // A new inspection tells an outage from damage.
		return c.abandon(seed.pod.Problem)
	case seed.pod.Crashing, s.Source.Subject == c.Restore && !seed.pod.Seeded && seed.failing() && seed.pod.Age >= patience:
		return c.fail()
	case !seed.pod.Seeded && seed.failing():
		return say(Wait, "Seeding", "%s", seed.trouble())
	case !seed.pod.Seeded:
		return say(Wait, "Seeding", "%s is copying %s", seed.Name, describe(s.Source))
	case c.unreachable() != nil:
		return c.awaitNode()
	}
	return c.record(func(l *api.Ledger) { l.Succession.Stage = api.Fencing }, "Seeded", "%s holds a verified copy", seed.Name)
}

// fence stops the old members, and only then lets the seed serve.
func (c succession) fence() *Step {
	s, seed := c.state, c.seed
	founding := s.Cause == api.Founding
	switch {
	case founding && (c.obsolete(seed.Template) && seed.answer == nil || seed.claim == ClaimLost || seed.claim == ClaimDeleted):
		return c.abandon("the seed has to change before it has served")
	case !founding && seed.lost(), !seed.Claim && seed.pod != nil && seed.pod.Ended:
		return c.abandon("the seed was lost")
	case seed.durable() && (seed.failing() || seed.refusal != "") && c.obsolete(seed.Template):
		return c.record(func(l *api.Ledger) { l.Succession.Seed.Template = c.trusted() }, "MemberUpdated", "%s does not run, so it gets the new spec", seed.Name)
	case s.Cause == api.Restore && len(c.members) > 0 && c.canComeBack() && seed.failing() && !seed.pod.Fetches && seed.pod.Template == seed.Template &&
		(seed.pod.Crashing || s.Source.Subject != c.Restore): // It has had no clients, so the old members lack nothing.
		return c.fail()
	case seed.durable() && seed.pod != nil && !seed.pod.Terminating && (seed.pod.Fetches || seed.pod.Ended || seed.pod.Template != seed.Template):
		// A Pod that fetched holds the source's volume or credentials, and was placed beside the old members.
		return say(Stop, "MemberStopped", "deleting the Pod %s, to start it afresh", seed.Name).on(seed.Name)
	}

	old := c.members.first(func(m *member) bool { return m.pod != nil && !m.pod.Terminating })
	switch {
	case old != nil && old.Name == string(s.Source.Subject) && !seed.durable() && (seed.Claim || seed.pod == nil || seed.pod.Terminating):
		return c.abandon("it is about to lose its copy, and the survivor still runs")
	case old != nil:
		return say(Fence, "MemberFenced", "stopping the old member %s", old.Name).on(old.Name)
	case c.unreachable() != nil:
		return c.awaitNode()
	case !c.members.all(func(m *member) bool { return m.pod == nil }):
		return say(Wait, "Fencing", "waiting for the old members to stop")
	case seed.pod != nil && seed.pod.Terminating:
		return say(Wait, "Starting", "%s", seed.trouble())
	case seed.pod == nil && founding:
		return startSeed(seed, Found)
	case seed.pod == nil && seed.durable():
		return startSeed(seed, Adopt)
	case seed.pod != nil && seed.pod.Held:
		return say(Release, "SeedReleased", "the old members have stopped, so %s may start", seed.Name).on(seed.Name)
	case !seed.serving():
		return say(Wait, "Starting", "%s", seed.trouble())
	case seed.answer.Revision < s.Revision-ceilingStep: // etcdutl counts from the last key, which may be a little behind.
		return say(Blocked, "RevisionTooLow", "%s began at revision %d, not %d: its etcdutl does not honour --bump-revision", seed.Name, seed.answer.Revision, s.Revision)
	}
	return c.takeOver()
}

// takeOver makes the seed the cluster.
func (c succession) takeOver() *Step {
	s, seed := c.state, c.seed
	reason, message := "Created", seed.Name+" has founded the cluster"
	if s.Cause != api.Founding {
		reason = map[api.Cause]string{api.Recovery: "Recovered", api.Restore: "Restored"}[s.Cause]
		message = fmt.Sprintf("%s from %s. Writes after that revision, if there were any, are lost. Revisions go on from %d",
			strings.ToLower(reason), describe(s.Source), s.Revision)
	}
	if s.Cause == api.Restore && s.Source.Subject == c.Ledger.BackupBefore && c.Ledger.ReplacedBackup != "" {
		message += ". The data that was replaced is in the backup " + c.Ledger.ReplacedBackup
	}
	return c.record(func(l *api.Ledger) {
		l.ClusterID, l.Seats, l.Image = seed.answer.ClusterID, []api.Seat{s.Seed}, s.Seed.Template.Image
		l.Seats[0].Node = seed.pod.Node
		l.Succession, l.QuorumLostAt, l.Upgrade = nil, nil, api.Image{}
		if s.Cause == api.Founding {
			return
		}
		l.LastRecovery = message
		l.BackupRequest++ // No backup has this cluster's data and revisions yet.
		switch {
		case s.Cause == api.Recovery:
			l.Recoveries++
		case s.Source.Subject != OriginBackup:
			l.LastRestore = &api.RestoreOutcome{Subject: s.Source.Subject}
		}
	}, reason, "%s", message)
}

func (c succession) abandon(why string) *Step {
	return c.record(func(l *api.Ledger) { l.Succession.Stage = api.Abandoned }, "SeedAbandoned", "giving up the seed %s: %s", c.seed.Name, why)
}

// fail abandons a seed that does not run, and ends the restore that asked for it.
func (c succession) fail() *Step {
	step := c.abandon(c.seed.pod.Problem)
	if c.state.Source.Subject == c.Restore {
		step.Ledger.LastRestore = &api.RestoreOutcome{Subject: c.Restore, Failure: c.seed.pod.Problem}
	}
	return step
}

func startSeed(seed *member, boot Boot) *Step {
	step := say(Start, "MemberStarted", "starting the seed %s", seed.Name).on(seed.Name)
	step.Boot = boot
	return step
}
