package plan

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/operator/api"
)

var (
	seeds    = flag.Uint64("seeds", 300, "how many simulations to run")
	onlySeed = flag.Uint64("seed", 0, "run only this simulation, and print all of it")
)

// The operator has no state but the ledger, so every step here is taken by one that has just been restarted.
type simulation struct {
	*world
	t     *testing.T
	seed  uint64
	trace []string
	// seen counts steps by reason, over all simulations.
	seen map[string]int
	// writesAtRestore is how many writes the cluster held when the open restore was asked for.
	writesAtRestore int
}

func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	if *onlySeed != 0 {
		simulate(t, *onlySeed, seen)
		return
	}
	for seed := range *seeds {
		simulate(t, seed+1, seen)
	}
	for _, reason := range []string{"Recovered", "Restored", "Upgraded", "RolledBack", "RolloutHalted", "MemberFailed", "LeaderMoved", "SeedAbandoned", "NodeUnreachable", "Replacing", "BackupUnreadable", "AwaitingBackup"} {
		if seen[reason] == 0 {
			t.Errorf("no simulation came to %s", reason)
		}
	}
	t.Log(seen)
}

func simulate(t *testing.T, seed uint64, seen map[string]int) {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), hosts: map[string]*host{}, findings: map[api.Subject]Finding{}}
	w.spec = Spec{
		Name: "m", Size: 1 + w.IntN(5), Template: template("3.7.4"),
		Claims: w.IntN(4) > 0, Backups: w.IntN(4) > 0, AutomaticRecovery: true, RecoverAfter: 5 * time.Second,
	}
	s := &simulation{world: w, t: t, seed: seed, seen: seen}
	calmness := 3 + w.IntN(40)
	for range 400 {
		if w.IntN(calmness) == 0 {
			s.fault()
		}
		s.round()
	}
	s.converge()
}

func (s *simulation) log(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); len(s.trace) == 0 || s.trace[len(s.trace)-1] != line {
		s.trace = append(s.trace, line)
		if *onlySeed != 0 {
			s.t.Log(line)
		}
	}
}

func (s *simulation) require(holds bool, invariant string) {
	if !holds {
		s.t.Fatalf("%s (rerun with -seed %d):\n%s\n%+v", invariant, s.seed, strings.Join(s.trace[max(0, len(s.trace)-30):], "\n"), s.ledger)
	}
}

func (s *simulation) fault() {
	var present []string
	for _, name := range s.names() {
		if h := s.hosts[name]; h.node == NodeUnreachable || h.node == NodeUp && h.pod != nil && h.pod.Node != "" {
			present = append(present, name)
		}
	}
	if len(present) == 0 {
		return
	}
	name := present[s.IntN(len(present))]
	h := s.hosts[name]
	faults := []struct {
		what string
		do   func()
	}{
		{"delete the Pod", h.deletePod},
		{"kill the process", func() { h.running = false }},
		{"destroy", func() { h.deletePod(); h.deleteClaim() }},
		{"delete the claim", h.deleteClaim},
		{"wipe the volume", func() {
			if h.claim == ClaimHeld && h.pod != nil && h.pod.Enlisted {
				h.running, h.data = false, nil
				delete(s.findings, api.Subject(name)) // It would expire.
			}
		}},
		{"cut or heal the node", func() { h.node = NodeUnreachable - h.node }},
		{"delete the node", func() {
			if h.node, h.running, h.data = NodeGone, false, nil; h.claim == ClaimHeld {
				h.claim = ClaimLost
			}
		}},
		{"resize", func() { s.spec.Size = 1 + s.IntN(7) }},
		{"set the version", func() {
			s.spec.Template.Image.Version = []string{"3.7.4", "3.7.5", "3.9.0", crashingVersion}[s.IntN(4)]
		}},
		{"change the Pods", func() { s.spec.Template.Config += "+" }},
		{"exceed the quota, or stop exceeding it", func() {
			config, exceeded := strings.CutPrefix(s.spec.Template.Config, overQuota)
			if s.spec.Template.Config = config; !exceeded {
				s.spec.Template.Config = overQuota + config
			}
		}},
		{"blind or unblind the operator", func() { s.blind = !s.blind && s.IntN(2) == 0 }},
		{"begin or end an outage of the storage", func() { s.outage = !s.outage }},
		{"begin or end stale reads", func() { s.stale = !s.stale && s.IntN(2) == 0 }},
		{"restore", func() {
			if s.IntN(3) == 0 {
				s.requestRestore()
			}
		}},
	}
	fault := faults[s.IntN(len(faults))]
	fault.do()
	s.log("! %s (%s): size %d, %v", fault.what, name, s.spec.Size, s.spec.Template)
	s.replicate()
}

func (s *simulation) requestRestore() {
	if s.restore == "" {
		s.restore = api.Subject(fmt.Sprint("restore ", len(s.trace)))
		s.writesAtRestore = s.newestCopy("")
	}
}

// newestCopy is the most writes that a voter of the current cluster, or its successor, holds.
// A learner counts only if it is the named source.
func (s *simulation) newestCopy(source api.Subject) (writes int) {
	for name, h := range s.hosts {
		if h.data == nil || h.pod != nil && h.pod.Terminating && h.claim != ClaimHeld {
			continue
		}
		peer, heir := h.data.store.peer(name), s.ledger.Succession
		if h.data.store.id == s.ledger.ClusterID && peer != nil && (!peer.Learner || name == string(source)) || heir != nil && heir.Seed.Name == name && heir.Stage == api.Fencing {
			writes = max(writes, h.data.writes)
		}
	}
	return writes
}

// round takes one step, unless the operator dies first or the step is refused, and checks the invariants.
func (s *simulation) round() Step {
	step := Next(s.observe())
	if !step.Acts() || s.IntN(10) > 0 {
		s.seen[step.Reason]++
		s.log("%s %s %s", step.Action, step.Member, step.Message)
	} else {
		step = Step{Action: Wait}
	}
	if step.Acts() {
		s.takeChecked(step)
	}
	if !step.Acts() || s.IntN(3) == 0 {
		s.tick(time.Duration(1+s.IntN(8)) * time.Second)
	}

	var running *store
	for _, h := range s.hosts {
		if h.running && (h.pod.Enlisted && !h.pod.Terminating || s.quorum(h.data.store)) {
			s.require(running == nil || running == h.data.store, "two clusters serve under one name")
			running = h.data.store
		}
	}
	return step
}

func (s *simulation) takeChecked(step Step) {
	store, before, newest := s.current(), s.ledger, s.newestCopy("")
	source := cmp.Or(before.Succession, &api.Succession{}).Source.Subject
	hadQuorum := s.quorum(store)
	restoring := before.Succession != nil && before.Succession.Cause == api.Restore
	s.require(step.Action != Remove || step.Member != store.leader, "the leader was removed")
	if step.Action == Restart {
		s.require(step.Member != store.leader, "the leader was restarted")
		s.require(!s.spec.Backups || s.spec.Template.Image == before.Image || before.Upgrade == api.Image{} || s.backup.Request >= before.BackupRequest, "an upgrade began without a backup")
	}

	s.take(step)

	s.require(restoring || !hadQuorum || s.quorum(store), "a step cost quorum")
	s.require(restoring || s.newestCopy(source) >= newest, "a step deleted the last copy")
	if heir := s.ledger.Succession; heir != nil && heir.Cause == api.Recovery && heir.Stage == api.Fencing && before.Succession.Stage == api.Seeding {
		s.require(store == nil || !s.majority(store, func(h *host) bool { return h.claim == ClaimHeld || h.running }), "a cluster that could have come back was recovered")
	}
	if heir := s.ledger.Succession; heir != nil && before.Succession == nil && s.spec.Backups {
		s.require(heir.Cause != api.Recovery || heir.Source.Revision >= s.backup.Revision, "a recovery passed over a newer backup")
		s.require(heir.Cause != api.Restore || !hadQuorum || s.saved >= s.writesAtRestore, "a restore replaces data that no backup has")
	}
	if last := s.ledger.LastRestore; last != nil && last.Failure != "" && (before.LastRestore == nil || *last != *before.LastRestore) {
		s.require(before.Succession != nil && !s.host(before.Succession.Seed.Name).pod.CannotFetch, "an outage ended a restore")
	}
	if s.ledger.ClusterID != before.ClusterID {
		s.require(s.current().revision > s.served, "a revision was used twice")
	}
}

// converge ends the faults, does what the status asks of a person, and requires the cluster that the spec describes.
func (s *simulation) converge() {
	s.log("! the faults end")
	s.blind, s.outage, s.stale, s.spec.Template.Image.Version = false, false, false, "3.7.5"
	s.spec.Template.Config = strings.TrimPrefix(s.spec.Template.Config, overQuota)
	for _, h := range s.hosts {
		if h.node == NodeUnreachable {
			h.node = NodeUp
		}
	}
	s.replicate()
	for range 2000 {
		switch step := s.round(); {
		case step.Reason == "NothingToRecoverFrom", step.Reason == "SurvivorSilent", step.Reason == "RestoreFailed":
			s.requestRestore()
		case step.Reason == "NoQuorum", step.Reason == "AwaitingBackup" && !s.quorum(s.current()):
			s.giveUpDoubtful()
		case step.Action == Rest:
			summary := Summarize(s.observe())
			s.require(summary.Whole && len(s.current().peers) == s.spec.Size && s.ledger.Image == s.spec.Template.Image, "the operator rests too early")
			for name, h := range s.hosts {
				s.require(s.current().peer(name) != nil || Member{Pod: h.pod, Claim: h.claim}.removed(), name+" was left behind")
			}
			return
		}
	}
	s.require(false, "the cluster does not converge")
}

// giveUpDoubtful deletes members that have been removed, or not yet promoted, which the operator cannot know without quorum.
func (s *simulation) giveUpDoubtful() {
	for _, seat := range s.ledger.Seats {
		h := s.host(seat.Name)
		if h.data == nil || seat.Role != api.Promoting && seat.Role != api.Leaving {
			continue
		}
		if peer := h.data.store.peer(seat.Name); peer == nil || peer.Learner {
			h.deletePod()
			h.deleteClaim()
		}
	}
}
