package plan

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/operator/api"
)

// A world is a model of Kubernetes and of stores. Each member has a node of its own.
type world struct {
	*rand.Rand
	now      time.Time
	spec     Spec
	ledger   api.Ledger
	hosts    map[string]*host
	findings map[api.Subject]Finding
	restore  api.Subject
	// backup is the newest, and saved is what it holds.
	backup api.BackupRecord
	saved  int
	// blind keeps the operator from reaching any member.
	blind bool
	// outage keeps tasks from reading and writing backups.
	outage bool
	// While stale is set, Pods' statuses and the record of backups stay as they were last read.
	stale    bool
	reported api.BackupRecord
	// writes counts those acknowledged, and served is the highest revision among them.
	writes int
	served int64
}

type host struct {
	pod   *Pod
	claim ClaimState
	node  NodeState
	data  *data
	// boot and began are the Pod's. confirmed says that it may no longer found a cluster.
	boot      Boot
	created   time.Time // of its Pod
	began     time.Time
	running   bool
	confirmed bool
	// reported is the Pod as the operator last read it.
	reported *Pod
}

// data is a member's copy of a store, as of when it last had quorum.
type data struct {
	store    *store
	peers    []Peer
	revision int64
	writes   int
}

type store struct {
	id       string
	peers    []Peer
	leader   string
	revision int64
	writes   int
	nextID   MemberID
}

const (
	crashingVersion = "3.7.9"
	// overQuota in a config has its Pods refused, which a restart cannot foresee.
	overQuota = "!"
)

func (w *world) names() []string { return slices.Sorted(maps.Keys(w.hosts)) }

func (w *world) host(name string) *host {
	if w.hosts[name] == nil {
		w.hosts[name] = &host{}
	}
	return w.hosts[name]
}

func (s *store) peer(name string) *Peer {
	if i := slices.IndexFunc(s.peers, func(p Peer) bool { return p.Name == name }); i >= 0 {
		return &s.peers[i]
	}
	return nil
}

func (w *world) newStore(name string, revision int64, writes int) *data {
	s := &store{id: name, peers: []Peer{{ID: 1, Name: name, Started: true}}, revision: revision, writes: writes, nextID: 2}
	return &data{s, slices.Clone(s.peers), revision, writes}
}

func (h *host) connected() bool { return h.running && h.node == NodeUp }

// majority reports whether most of a store's voters have their data and meet a condition.
func (w *world) majority(s *store, meets func(*host) bool) bool {
	balance := 0
	for _, peer := range s.peers {
		if h := w.host(peer.Name); !peer.Learner && h.data != nil && meets(h) {
			balance++
		} else if !peer.Learner {
			balance--
		}
	}
	return balance > 0
}

func (w *world) quorum(s *store) bool { return s != nil && w.majority(s, (*host).connected) }

// current is the store that the ledger names.
func (w *world) current() *store {
	for _, h := range w.hosts {
		if h.data != nil && h.data.store.id == w.ledger.ClusterID {
			return h.data.store
		}
	}
	return nil
}

// tick lets time pass, in which each kubelet and each task may or may not get on.
func (w *world) tick(d time.Duration) {
	w.now = w.now.Add(d)
	for _, name := range w.names() {
		if h := w.hosts[name]; h.node == NodeUp && w.IntN(3) > 0 {
			w.runKubelet(name, h)
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(w.findings)) {
		if started := w.findings[subject]; !started.Done && w.IntN(2) == 0 {
			found := w.find(subject)
			found.Began = started.Began
			w.findings[subject] = found
		} else if started.Problem != "" && !started.Ruined && w.IntN(3) == 0 {
			delete(w.findings, subject) // It expires, to be tried again.
		}
	}
	if s := w.current(); w.quorum(s) {
		s.revision, s.writes = s.revision+1, w.writes+1
		w.writes, w.served = s.writes, s.revision
		if w.spec.Backups && !w.outage && w.IntN(5) == 0 {
			w.backup, w.saved = api.BackupRecord{Revision: s.revision, Request: w.ledger.BackupRequest}, s.writes
		}
	}
	w.replicate()
}

func (w *world) replicate() {
	for _, name := range w.names() {
		h := w.hosts[name]
		if !h.connected() || !w.quorum(h.data.store) || h.data.store.peer(name) == nil {
			continue
		}
		s := h.data.store
		*h.data = data{s, slices.Clone(s.peers), s.revision, s.writes}
		if !s.peer(name).Learner && (s.peer(s.leader) == nil || !w.host(s.leader).connected()) {
			s.leader = name
		}
	}
}

func (w *world) runKubelet(name string, h *host) {
	pod := h.pod
	switch {
	case pod == nil || h.running && !pod.Terminating:
		return
	case pod.Terminating:
		h.endPod()
		return
	}
	pod.Node = name
	s := w.current()
	switch {
	case pod.Template.Image.Version == crashingVersion:
	case pod.Fetches && !pod.Seeded:
		if w.fetch(name, h) {
			pod.Seeded, pod.CannotFetch, pod.Problem, pod.Crashing = true, false, "", false
			return
		}
		pod.CannotFetch = true
	case pod.Held:
		return
	case h.data == nil && h.boot == Found && !h.confirmed:
		h.data = w.newStore(name, 1, 0)
	case h.data == nil && h.boot == Join && w.quorum(s) && s.peer(name) != nil && !s.peer(name).Started:
		s.peer(name).Started, h.data = true, &data{store: s}
	}
	if h.running = h.data != nil && h.data.store.peer(name) != nil && pod.Template.Image.Version != crashingVersion; h.running {
		h.began, pod.Problem, pod.Crashing = w.now, "", false
	} else {
		pod.Restarts++
		pod.Problem, pod.Crashing = "it exits", pod.Restarts >= 2
	}
}

func (w *world) fetch(name string, h *host) bool {
	s := w.ledger.Succession
	if s == nil || s.Seed.Name != name {
		return false
	}
	writes := w.saved
	if from := w.hosts[string(s.Source.Subject)]; from != nil {
		if from.data == nil || from.data.revision != s.Source.Revision || !s.Source.Offline && !from.connected() {
			return false
		}
		writes = from.data.writes
	} else if w.outage {
		return false
	}
	h.data = w.newStore(name, s.Revision, writes)
	return true
}

func (w *world) find(subject api.Subject) Finding {
	switch h := w.hosts[string(subject)]; {
	case h != nil && h.data == nil:
		return Finding{Done: true, Problem: "empty", Ruined: true}
	case h != nil:
		return Finding{Done: true, Revision: h.data.revision}
	case w.outage:
		return Finding{Done: true, Problem: "503"}
	case subject != OwnBackups:
		return Finding{Done: true, Revision: 7, Path: "given"}
	case w.backup.Revision == 0:
		return Finding{Done: true, Problem: "no backup", Ruined: true}
	}
	return Finding{Done: true, Revision: w.backup.Revision, Path: "newest"}
}

func (h *host) endPod() {
	h.pod, h.reported, h.running = nil, nil, false
	if h.claim == ClaimDeleted {
		h.claim = NoClaim
	}
	if h.claim == NoClaim {
		h.data = nil
	}
}

func (h *host) deleteClaim() {
	if h.claim != NoClaim {
		h.claim = ClaimDeleted
	}
	if h.pod == nil {
		h.endPod()
	}
}

// seat is empty for a name that has none.
func (w *world) seat(name string) api.Seat {
	if s := w.ledger.Succession; s != nil && s.Seed.Name == name {
		return s.Seed
	}
	if i := slices.IndexFunc(w.ledger.Seats, func(s api.Seat) bool { return s.Name == name }); i >= 0 {
		return w.ledger.Seats[i]
	}
	return api.Seat{}
}

func (w *world) refused(name string) bool {
	return strings.HasPrefix(w.seat(name).Template.Config, overQuota)
}

func (w *world) observe() Observed {
	if !w.stale {
		w.reported = w.backup
	}
	o := Observed{Now: w.now, Spec: w.spec, Ledger: w.ledger, Members: map[string]Member{}, Findings: w.findings, Restore: w.restore, LastBackup: w.reported}
	for name, h := range w.hosts {
		m := Member{Claim: h.claim, Node: h.node}
		if h.pod != nil {
			m.Pod = new(*h.pod)
			m.Pod.Age = w.now.Sub(h.created)
		} else if h.claim == ClaimHeld && w.refused(name) {
			m.Refusal = "exceeded quota"
		}
		if h.pod != nil && h.connected() {
			s := h.data.store
			inQuorum := w.quorum(s) && s.peer(name) != nil
			serving := inQuorum && !s.peer(name).Learner
			m.Pod.Up, m.Pod.Ready = w.now.Sub(h.began), serving
			// Like etcd, a member that was restarted without quorum does not answer.
			if silent := !inQuorum && w.ledger.QuorumLostAt != nil && h.began.After(w.ledger.QuorumLostAt.Time); !w.blind && !silent {
				m.Answer = &Answer{ClusterID: s.id, Serving: serving, Leader: serving && s.leader == name, Revision: h.data.revision, Peers: h.data.peers}
			}
		}
		if was := h.reported; w.stale && was != nil {
			m.Pod.Ready, m.Pod.Restarts, m.Pod.Seeded = was.Ready, was.Restarts, was.Seeded
			m.Pod.Problem, m.Pod.Crashing, m.Pod.CannotFetch = was.Problem, was.Crashing, was.CannotFetch
		}
		h.reported, o.Members[name] = m.Pod, m
	}
	return o
}

func (w *world) take(step Step) {
	s := w.current()
	switch step.Action {
	case Record:
		w.ledger = *step.Ledger
		if last := w.ledger.LastRestore; last != nil && last.Subject == w.restore {
			w.restore = ""
		}
	case Inspect:
		w.findings[api.Subject(step.Member)] = Finding{Began: w.now}
	case Forget:
		clear(w.findings)
	case AddLearner:
		s.peers, s.nextID = append(s.peers, Peer{ID: s.nextID, Name: step.Member, Learner: true}), s.nextID+1
	case Promote:
		s.peer(step.Member).Learner = false
	case Remove:
		s.peers = slices.DeleteFunc(s.peers, func(p Peer) bool { return p.ID == step.ID })
	case MoveLeader:
		s.leader = step.Member
	default:
		w.takeOnHost(step, w.host(step.Member))
	}
	w.replicate()
}

func (w *world) takeOnHost(step Step, h *host) {
	switch step.Action {
	case Start:
		if w.refused(step.Member) {
			return
		}
		seat := w.seat(step.Member)
		h.created = w.now
		h.pod = &Pod{Template: seat.Template, Fetches: step.Boot == Fetch, Held: step.Boot == Fetch, Enlisted: step.Boot == Resume && seat.Role == api.Voter}
		h.boot, h.confirmed = step.Boot, false
		if seat.Claim && h.claim == NoClaim {
			h.claim = ClaimHeld
		}
		if h.node == NodeGone && h.claim != ClaimLost { // Nothing ties the Pod to that node.
			h.node = NodeUp
		}
	case Restart, Stop, Fence:
		h.deletePod()
	case Evict:
		h.endPod()
	case Discard:
		h.deletePod()
		h.deleteClaim()
	case Release:
		h.pod.Held = false
	case Enlist:
		h.pod.Enlisted, h.confirmed = true, true
	}
}

// deletePod stops the process at once, unless its kubelet cannot be told.
func (h *host) deletePod() {
	switch {
	case h.pod == nil:
	case h.pod.Node == "":
		h.endPod()
	default:
		h.pod.Terminating, h.running = true, h.running && h.node == NodeUnreachable
	}
}
