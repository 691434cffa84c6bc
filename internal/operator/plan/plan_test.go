package plan

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/operator/api"
)

func template(version string) api.Template {
	return api.Template{Image: api.Image{Repository: "etcd", Version: version}, Config: "c"}
}

var longAgo = &metav1.Time{Time: time.Unix(0, 0)}

// traits change a healthy member with a claim, which runs 3.7.4.
var traits = map[string]func(*api.Seat, *Member){
	"leader":    func(_ *api.Seat, m *Member) { m.Answer.Leader = true },
	"learner":   func(s *api.Seat, m *Member) { s.Role, m.Answer.Serving = api.Joining, false },
	"promoting": func(s *api.Seat, m *Member) { s.Role, m.Answer.Serving = api.Promoting, false },
	"leaving":   func(s *api.Seat, _ *Member) { s.Role = api.Leaving },
	"behind":    func(_ *api.Seat, m *Member) { m.Answer.Applied, m.Answer.Revision = 1, 50 },
	"alone":     func(_ *api.Seat, m *Member) { m.Answer.Serving, m.Pod.Ready = false, false },
	"unheard":   func(_ *api.Seat, m *Member) { m.Answer = nil },
	"silent":    func(_ *api.Seat, m *Member) { m.Answer, m.Pod.Ready = nil, false },
	"crashing": func(_ *api.Seat, m *Member) {
		m.Answer, m.Pod.Ready, m.Pod.Problem, m.Pod.Crashing = nil, false, "exits", true
	},
	"podless":     func(_ *api.Seat, m *Member) { m.Answer, m.Pod = nil, nil },
	"refused":     func(_ *api.Seat, m *Member) { m.Answer, m.Pod, m.Refusal = nil, nil, "quota" },
	"destroyed":   func(_ *api.Seat, m *Member) { *m = Member{} },
	"emptyDir":    func(s *api.Seat, m *Member) { s.Claim, m.Claim = false, NoClaim },
	"unreachable": func(_ *api.Seat, m *Member) { m.Answer, m.Node = nil, NodeUnreachable },
	"nodeGone":    func(_ *api.Seat, m *Member) { m.Answer, m.Node = nil, NodeGone },
	"long":        func(s *api.Seat, _ *Member) { s.DownSince = longAgo },
	"assigned":    func(s *api.Seat, _ *Member) { s.Template = template("3.7.5") },
	"new":         func(s *api.Seat, m *Member) { s.Template, m.Pod.Template = template("3.7.5"), template("3.7.5") },
	"young":       func(_ *api.Seat, m *Member) { m.Pod.Up = time.Second },
	"fresh":       func(_ *api.Seat, m *Member) { m.Pod.Age = time.Second },
	"proven":      func(s *api.Seat, _ *Member) { s.Proven = s.Template },
	"unplaced": func(_ *api.Seat, m *Member) {
		m.Answer, m.Pod.Ready, m.Pod.Node, m.Pod.Problem = nil, false, "", "no node"
	},
	"fragmented": func(_ *api.Seat, m *Member) { m.Answer.Size = 1 << 30 },
	"full":       func(_ *api.Seat, m *Member) { m.Answer.Alarms = []Alarm{{Member: 1}} },
}

// observation builds members a, b, c... from their traits: "leader | | podless emptyDir".
func observation(members string) Observed {
	old := template("3.7.4")
	o := Observed{
		Now: time.Unix(1e9, 0), Members: map[string]Member{}, Findings: map[api.Subject]Finding{},
		Spec:   Spec{Name: "m", Size: 3, Template: old, Claims: true, AutomaticRecovery: true, RecoverAfter: time.Minute},
		Ledger: api.Ledger{ClusterID: "1", Image: old.Image, Ordinal: 9, QuorumLostAt: longAgo},
	}
	var peers []Peer
	for i, words := range strings.Split(members, "|") {
		seat := api.Seat{Name: string(rune('a' + i)), Role: api.Voter, Claim: true, Template: old, Proven: old}
		m := Member{
			Claim: ClaimHeld, Pod: &Pod{Template: old, Node: "n", Ready: true, Enlisted: true, Up: time.Hour, Age: time.Hour},
			Answer: &Answer{ClusterID: "1", Serving: true, Applied: 1e6, Revision: 100, Size: 1 << 20, InUse: 1 << 20, Quota: 2 << 30},
		}
		for word := range strings.FieldsSeq(words) {
			traits[word](&seat, &m)
		}
		o.Ledger.Seats, o.Members[seat.Name] = append(o.Ledger.Seats, seat), m
		peers = append(peers, Peer{ID: MemberID(i + 1), Name: seat.Name, Started: true, Learner: seat.Role == api.Joining || seat.Role == api.Promoting})
	}
	for _, m := range o.Members {
		if m.Answer != nil {
			m.Answer.Peers = peers
		}
	}
	return o
}

func TestNext(t *testing.T) {
	type edit = func(*Observed)
	size := func(n int) edit { return func(o *Observed) { o.Spec.Size = n } }
	version := func(v string) edit { return func(o *Observed) { o.Spec.Template = template(v) } }
	upgrading := func(o *Observed) { o.Spec.Template, o.Ledger.Upgrade = template("3.7.5"), template("3.7.5").Image }
	found := func(subject api.Subject, f Finding) edit {
		return func(o *Observed) { f.Began, f.Done, o.Spec.Backups = o.Now, true, true; o.Findings[subject] = f }
	}
	reconfigured := func(o *Observed) { o.Spec.Template.Config = "d" }
	restoring := func(stage api.Stage, pod Pod) edit {
		return func(o *Observed) {
			pod.Template, o.Restore = o.Spec.Template, "r"
			seed := api.Seat{Name: "s", Role: api.Voter, Claim: true, Template: pod.Template}
			o.Ledger.Succession = &api.Succession{Cause: api.Restore, Stage: stage, Seed: seed, Source: api.Source{Subject: "r", Path: "p"}}
			o.Members["s"] = Member{Claim: ClaimHeld, Pod: &pod}
		}
	}
	both := func(edits ...edit) edit {
		return func(o *Observed) {
			for _, e := range edits {
				e(o)
			}
		}
	}
	good, outage, absent := Finding{Revision: 7, Path: "p"}, Finding{Problem: "503"}, Finding{Problem: "none", Ruined: true}
	recorded := func(revision int64) edit { return func(o *Observed) { o.LastBackup.Revision = revision } }
	asked := func(f Finding) edit { return both(func(o *Observed) { o.Restore = "r" }, found("r", f)) }
	unfounded := func(o *Observed) { o.Ledger, o.Members = api.Ledger{}, nil }
	crashingSeed := restoring(api.Fencing, Pod{Node: "n", Problem: "exits", Crashing: true})
	for _, c := range []struct {
		name, members string
		edit          edit
		// want is the action, its member and its reason. The message has to contain says.
		want, says string
	}{
		{"whole", "leader | | ", nil, "rest", ""},
		{"paused", "leader | podless | ", func(o *Observed) { o.Spec.Paused = true }, "rest Paused", ""},
		{"grow", "leader", nil, "record m-0009 ScalingUp", ""},
		{"one learner at a time", "leader | learner behind", nil, "wait MembersUnready", ""},
		{"promote", "leader | learner", nil, "promote b MemberPromoted", ""},
		{"give up a learner", "leader | learner silent long", nil, "record b MemberFailed", ""},
		{"shrink by a follower", " | | leader", size(2), "record b ScalingDown", ""},
		{"shrink by the sick member", "silent | | leader", size(2), "record a ScalingDown", ""},
		{"move leadership before removing", "leader leaving | | ", size(2), "move-leader b LeaderMoved", ""},
		{"keep a leaver while another is down", "leader | silent | leaving", size(2), "wait MembersUnready", ""},

		{"restart before replacing", "leader | podless long | ", nil, "start b MemberStarted", ""},
		{"restart without quorum", "podless | podless | podless", nil, "start a MemberStarted", ""},
		{"replace lost data", "leader | destroyed | ", nil, "record b MemberFailed", "data is gone"},
		{"replace damaged data", "leader | crashing long | ", nil, "record b MemberFailed", "crashing"},
		{"keep a ready member that the operator cannot reach", "leader | unheard long | ", nil, "wait MembersUnready", ""},
		{"evict from a deleted node", "leader | nodeGone | ", nil, "evict b MemberEvicted", ""},
		{"never recreate a lone member without a claim", "podless emptyDir", size(1), "blocked NothingToRecoverFrom", ""},

		{"recover from the survivor", "alone | destroyed | destroyed", nil, "record RecoveryStarted", "survivor a at revision 100"},
		{"the most advanced survivor", "behind alone | alone | destroyed | destroyed", nil, "record RecoveryStarted", "survivor b"},
		{"wait out the period", "alone | destroyed | destroyed", func(o *Observed) { o.Ledger.QuorumLostAt = nil }, "wait RecoveryPending", ""},
		{"manual", "alone | destroyed | destroyed", func(o *Observed) { o.Spec.AutomaticRecovery = false }, "blocked ManualRecoveryNeeded", "policy"},
		{"a blind operator", "unheard | unheard | unheard", nil, "wait NoQuorum", ""},
		{"one can come back", "alone | silent | destroyed", nil, "wait NoQuorum", ""},
		{"a promotion may have happened", "silent | destroyed | promoting silent", nil, "wait NoQuorum", ""},
		{"a removal may have happened", "silent young | destroyed leaving", nil, "wait NoQuorum", ""},
		{"a removal has not happened", "silent | destroyed leaving", nil, "inspect a Inspecting", ""},
		{"a promotion has happened", "silent | promoting destroyed", nil, "inspect a Inspecting", ""},
		{"unreachable node", "alone | destroyed unreachable | destroyed", nil, "blocked NodeUnreachable", "out-of-service"},
		{"look at a crashing member's volume", "alone | crashing | destroyed", nil, "inspect b Inspecting", ""},
		{"a crash on good data", "alone | crashing | destroyed", found("b", Finding{Revision: 100}), "wait NoQuorum", ""},
		{"a crash on ruined data", "alone | crashing | destroyed", found("b", Finding{Ruined: true}), "record RecoveryStarted", "survivor a"},
		{"a silent survivor", "silent | destroyed | destroyed", found("a", Finding{Revision: 90}), "record RecoveryStarted", "survivor a at revision 90"},
		{"a finding from before the survivor last ran", "silent | destroyed | destroyed", func(o *Observed) {
			o.Findings["a"] = Finding{Began: o.Now.Add(-2 * time.Hour), Done: true, Revision: 90}
		}, "forget", ""},
		{"an unreadable survivor", "silent | destroyed | destroyed", found("a", Finding{Problem: "no"}), "blocked SurvivorSilent", ""},
		{"recover from a backup", "destroyed", found(OwnBackups, Finding{Revision: 80, Path: "p"}), "record RecoveryStarted", "backup p"},
		{"a backup newer than the survivor", "behind alone | destroyed", func(o *Observed) {
			o.LastBackup.Revision = 80
			found(OwnBackups, Finding{Revision: 80, Path: "p"})(o)
		}, "record RecoveryStarted", "backup p"},
		{"a bad restore", "leader | | ", func(o *Observed) { o.Restore = "r"; found("r", Finding{Problem: "damaged", Ruined: true})(o) }, "record RestoreFailed", "untouched"},
		{"an outage hides a newer backup", "behind alone | destroyed", both(recorded(80), found(OwnBackups, outage)), "blocked BackupUnreadable", "remove spec.backup"},
		{"an outage hides the only copy", "destroyed", found(OwnBackups, outage), "blocked BackupUnreadable", "503"},
		{"an archive is ahead of the survivor", "alone | destroyed", both(found(OwnBackups, Finding{Revision: 120, Path: "a@120"}), func(o *Observed) {
			o.Spec.Archive = true
		}), "record RecoveryStarted", "a@120"},
		{"the newer backup is gone", "behind alone | destroyed", both(recorded(80), found(OwnBackups, absent)), "record RecoveryStarted", "survivor a at revision 50"},
		{"the newer backup is in other storage", "behind alone | destroyed", both(recorded(80), found(OwnBackups, absent), func(o *Observed) {
			o.Spec.BackupStorage = "new"
		}), "blocked BackupUnreadable", "no longer names"},
		{"a restore waits out an outage", "leader | | ", asked(outage), "blocked BackupUnreadable", "delete the EtcdRestore"},
		{"and the cluster heals meanwhile", "leader | destroyed | ", asked(outage), "record b MemberFailed", ""},
		{"a new cluster waits with it", "leader", both(unfounded, asked(outage)), "blocked BackupUnreadable", ""},
		{"no empty cluster after a failed restore", "leader", both(unfounded, func(o *Observed) {
			o.Ledger.LastRestore = &api.RestoreOutcome{Subject: "r", Failure: "damaged"}
		}), "blocked RestoreFailed", "another EtcdRestore"},
		{"back up before a restore", "leader | | ", asked(good), "wait AwaitingBackup", ""},
		{"also if the members are only out of sight", "unheard | unheard | unheard", asked(good), "wait AwaitingBackup", "remove spec.backup"},
		{"then restore", "leader | | ", both(asked(good), func(o *Observed) { o.LastBackup.Request = 1 }), "record RestoreStarted", "backup p"},
		{"nothing to back up", "destroyed", asked(good), "record RestoreStarted", "backup p"},
		{"no etcd that can't be backed up", "leader | | ", version("3.8.0"), "blocked UpgradeRefused", "backups"},
		{"nor a new cluster of it", "leader", both(unfounded, version("3.8.0")), "blocked VersionRefused", "backups"},
		{"a restore whose seed crashes", "podless | podless | podless", crashingSeed, "record SeedAbandoned", "exits"},
		{"the same with nothing to go back to", "destroyed | destroyed | destroyed", crashingSeed, "wait Starting", "exits"},
		{"a restore that waits for a node", "leader | | ", restoring(api.Seeding, Pod{Problem: "no node", Age: time.Minute}), "wait Seeding", "no node"},
		{"a restore that finds none", "leader | | ", restoring(api.Seeding, Pod{Problem: "no node", Age: time.Hour}), "record SeedAbandoned", "no node"},

		{"no new spec for a moment's trouble", "unplaced fresh | unplaced fresh | unplaced fresh", reconfigured, "wait NoQuorum", ""},
		{"the new spec for lasting trouble", "unplaced | unplaced | unplaced", reconfigured, "record a MemberUpdated", "out of turn"},
		{"an upgrade ends before the cluster grows", "leader new proven | new proven", upgrading, "record Upgraded", "3.7.5"},
		{"a refused version rolls nothing back", "leader new proven | new proven | new silent", func(o *Observed) {
			upgrading(o)
			o.Spec.Template = template("3.9.0")
		}, "wait MembersUnready", ""},
		{"back up first", "leader | | ", func(o *Observed) { upgrading(o); o.Spec.Backups, o.Ledger.BackupRequest = true, 1 }, "wait AwaitingBackup", ""},
		{"upgrade a follower", "leader | | ", upgrading, "restart b MemberRestarted", ""},
		{"wait for the last one", "leader | new young | ", upgrading, "wait Settling", ""},
		{"the leader goes last", "leader | new | new", upgrading, "move-leader b LeaderMoved", ""},
		{"no restart while another is down", "leader | assigned | silent", upgrading, "wait MembersUnready", ""},
		{"replace where a restart would cost quorum", "leader", func(o *Observed) { upgrading(o); o.Spec.Size = 1 }, "record m-0009 Replacing", ""},
		{"halt", "leader | new crashing long | ", func(o *Observed) { upgrading(o); found("b", Finding{Revision: 9})(o) }, "blocked RolloutHalted", ""},
		{"damage during an upgrade", "leader | new crashing | ", func(o *Observed) { upgrading(o); found("b", Finding{Ruined: true})(o) }, "record b MemberFailed", ""},
		{"roll back", "leader | new crashing | ", nil, "record b RolledBack", ""},
		{"roll back for quorum", "alone | new crashing | destroyed", upgrading, "record b RolledBack", "quorum"},
		{"a refused Pod keeps no other down", "refused | podless | alone", nil, "start b MemberStarted", ""},
		{"halt at a refused Pod", "leader | assigned refused | ", upgrading, "blocked RolloutHalted", "quota"},
		{"roll back a refused Pod for quorum", "alone | assigned refused | destroyed", upgrading, "record b RolledBack", "quorum"},
		{"skip no minor version", "leader | | ", version("3.9.0"), "blocked UpgradeRefused", "skips"},
		{"no downgrade", "leader | | ", version("3.6.9"), "blocked UpgradeRefused", "earlier"},
		{"no change of engine", "leader | | ", func(o *Observed) { o.Spec.Template.Image.Repository = "a/keelson" }, "blocked UpgradeRefused", "Keelson"},

		{"defragment a follower first", "leader fragmented | fragmented | ", nil, "defragment b Defragmented", ""},
		{"no defragmenting while one is down", "leader | fragmented | silent", nil, "wait MembersUnready", ""},
		{"clear NOSPACE", "leader full | | ", nil, "disarm AlarmCleared", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := observation(c.members)
			if c.edit != nil {
				c.edit(&o)
			}
			step := Next(o)
			for ; step.Action == Record && step.Reason == ""; step = Next(o) {
				o.Ledger = *step.Ledger
			}
			got := strings.Join(strings.Fields(fmt.Sprint(step.Action, " ", step.Member, " ", step.Reason)), " ")
			if got != c.want || !strings.Contains(step.Message, c.says) {
				t.Errorf("got %s: %s\nwant %s: %s", got, step.Message, c.want, cmp.Or(c.says, "..."))
			}
		})
	}
}
