package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/store/raftlog"
	"github.com/keelson/keelson/internal/store/watch"
)

// ErrInUse is why Start refuses a data directory that is locked.
var ErrInUse = errors.New("another process is using it")

const (
	lockName    = "LOCK"
	statePrefix = "state-"
	// maxApplyBytes bounds the entries of one batch.
	maxApplyBytes = 4 << 20
)

// founding is the entry that every founder's state starts at. No log ever
// holds it, so a member that joins later is always sent a snapshot.
var founding = machine.EntryID{Index: 1, Term: 1}

func (m *Member) statePath(generation uint64) string {
	return m.disk.PathJoin(m.cfg.Dir, fmt.Sprint(statePrefix, generation))
}

func (m *Member) stateOptions() mvcc.Options {
	flushSize := min(m.cfg.SegmentBytes, m.disk.affordableFlush())
	return mvcc.Options{FS: m.disk, Logger: m.logger, FlushSize: flushSize, Stopping: m.life.Done(), Damaged: m.fail}
}

func (m *Member) logOptions() raftlog.Options {
	return raftlog.Options{FS: m.disk, Dir: m.cfg.Dir, SegmentSize: m.cfg.SegmentBytes}
}

// open brings the log and the state to where they were when the member last ran.
func (m *Member) open() error {
	names, err := m.claimDir()
	if err != nil {
		return err
	}
	if err := m.openLog(names); err != nil {
		return err
	}
	state := m.statePath(m.log.Base().Generation)
	if err := m.checkState(state); err != nil {
		return err
	}
	if err := m.openState(state); err != nil {
		return err
	}
	m.hub = watch.NewHub(m.kv)
	if err := m.replay(); err != nil {
		return err
	}
	if err := m.log.DropLeftovers(); err != nil {
		return err
	}
	m.sessions.EndAll()          // The replay began them anew, however long ago they expired.
	for _, name := range names { // A snapshot that was half received, or the state that one replaced.
		if path := m.disk.PathJoin(m.cfg.Dir, name); isState(name) && path != state {
			if err := m.disk.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	m.guessLeases()
	return m.checkCluster()
}

// checkState refuses a state that the log doesn't continue. It comes before opening it, which deletes what the log is to bring again.
func (m *Member) checkState(dir string) error {
	var applied machine.EntryID
	err := mvcc.Peek(dir, m.stateOptions(), func(view *mvcc.View) (err error) {
		applied, _, err = machine.Describe(view)
		return err
	})
	if err != nil {
		return blameFiles(dir, err)
	}
	if applied.Index == 0 && m.origin.How == founded {
		applied = founding
	}
	base := m.log.Base().Index
	if missing, found := m.log.Gap(); found && applied.Index < base {
		return &raftlog.DamageError{Path: missing, Reason: "it is missing"}
	}
	if last, _ := m.log.Last(); applied.Index < base || applied.Index > last {
		reason := fmt.Sprintf("it is at entry %d, but the log in %s runs from %d to %d", applied.Index, m.cfg.Dir, base, last)
		return &raftlog.DamageError{Path: dir, Reason: reason}
	}
	return m.checkMark()
}

func (m *Member) openState(dir string) (err error) {
	if m.kv, err = mvcc.Open(dir, m.stateOptions()); err == nil {
		m.machine, err = machine.Open(m.kv)
	}
	return blameFiles(dir, err)
}

// blameFiles takes for damage what the system has not refused. Pebble doesn't mark a missing or shortened file as such.
func blameFiles(dir string, err error) error {
	if _, refused := errors.AsType[syscall.Errno](err); err != nil && !mvcc.IsDamage(err) && (!refused || errors.Is(err, fs.ErrNotExist)) {
		return &raftlog.DamageError{Path: dir, Reason: err.Error()}
	}
	return err
}

// flushState starts over if a snapshot replaces the state, since a closed state never ends its flush.
func (m *Member) flushState() error {
	for {
		snapshot := m.recorded.get()
		replaced := m.recorded.below(snapshot + 1)
		if replaced == nil {
			continue
		}
		if err := m.awaitMark(m.life, &m.applied, snapshot); err != nil {
			return err
		}
		flushed, err := m.kv.Flush()
		if err != nil {
			return err
		}
		select {
		case <-replaced:
		case <-flushed:
			return nil
		case <-m.life.Done():
			return m.await(m.life, flushed)
		}
	}
}

func isState(name string) bool { return strings.HasPrefix(name, statePrefix) }

// claimDir creates and locks the data directory, and returns what it held.
func (m *Member) claimDir() ([]string, error) {
	dir := m.cfg.Dir
	if err := m.makeDir(dir); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	if err := RefuseEtcdDir(m.cfg); err != nil {
		return nil, err
	}
	lock, err := m.disk.Lock(m.disk.PathJoin(dir, lockName))
	if _, unopened := errors.AsType[*fs.PathError](err); unopened {
		return nil, fmt.Errorf("can't write to %s: %w", dir, err)
	} else if err != nil {
		return nil, fmt.Errorf("can't use %s: %w; stop that one, or choose another data directory", dir, ErrInUse)
	}
	m.lock = lock
	return m.disk.List(dir)
}

// makeDir is MkdirAll with each new directory made durable.
func (m *Member) makeDir(dir string) error {
	parent := m.disk.PathDir(strings.TrimRight(dir, "/"))
	if _, err := m.disk.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return nil
	}
	if err := m.makeDir(parent); err != nil {
		return err
	}
	if err := m.disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return durable.SyncDir(m.disk, parent)
}

func (m *Member) openLog(names []string) (err error) {
	if m.log, err = raftlog.Open(m.logOptions()); err == nil {
		if path, size := m.log.Trimmed(); size > 0 {
			m.logger.Warn("trimmed the torn end of the log", "file", path, "bytes", size)
		}
		return json.Unmarshal(m.log.Origin(), &m.origin)
	} else if !errors.Is(err, raftlog.ErrNoLog) {
		return err
	}
	if slices.ContainsFunc(names, isState) {
		return &raftlog.DamageError{Path: m.cfg.Dir, Reason: "it holds a state but no log"}
	}
	if slices.Contains(names, markName) {
		return &raftlog.DamageError{Path: m.cfg.Dir, Reason: "it holds " + markName + " but no log"}
	}
	if m.origin, err = m.firstOrigin(); err != nil {
		return err
	}
	return m.createLog()
}

func (m *Member) createLog() error {
	base := raftlog.Base{Generation: 1}
	if m.origin.How != joined {
		base.Index, base.Term = founding.Index, founding.Term
	}
	data, err := json.Marshal(m.origin)
	if err != nil {
		return err
	}
	log, err := raftlog.Create(m.logOptions(), data, base)
	if err == nil {
		m.log = log
	}
	return err
}

// replay applies what is known to be committed and that the state had not flushed.
func (m *Member) replay() error {
	if m.machine.Applied().Index == 0 && m.origin.How == founded {
		if err := m.found(m.machine.Begin()); err != nil {
			return err
		}
	}
	applied := m.machine.Applied().Index
	if m.cfg.ForceNewCluster {
		if err := m.forceAlone(); err != nil {
			return err
		}
	}
	for commit := m.log.HardState().Commit; applied < commit; applied = m.machine.Applied().Index {
		entries, err := m.log.Entries(applied+1, commit+1, maxApplyBytes)
		if err != nil {
			return err
		}
		if _, err := m.execute(entries); err != nil {
			return err
		}
	}
	m.applied.raise(applied)
	return nil
}

// found writes the first members into a state.
func (m *Member) found(b *machine.Batch) error {
	b.Skip(founding)
	if err := b.SetCluster(&machine.Cluster{Version: 1, Members: slices.Clone(m.origin.Members)}); err != nil {
		return err
	}
	return commitQuietly(b)
}

// commitQuietly is for a state that has no watchers yet.
func commitQuietly(b *machine.Batch) error {
	_, reveal, err := b.Commit()
	if err == nil {
		reveal()
	}
	return err
}

// forceAlone commits the whole log, and after it an entry that drops the other
// members. The commit index on disk may lag, so cutting the log there could lose acknowledged writes.
func (m *Member) forceAlone() error {
	last, _ := m.log.Last()
	if last == 0 {
		return fmt.Errorf("%s holds no data to make a new cluster from", m.cfg.Dir)
	}
	term := m.log.HardState().Term + 1
	self := &pb.Member{ID: m.ID(), Name: m.cfg.Name, PeerURLs: m.cfg.PeerURLs, ClientURLs: m.cfg.ClientURLs}
	data, err := machine.Command{Kind: machine.MemberAlone, Term: term, Request: self}.Encode()
	if err != nil {
		return err
	}
	m.logger.Warn("forcing a new cluster of this member alone")
	return m.log.Append(raftlog.HardState{Term: term, Commit: last + 1}, []*raftpb.Entry{{Index: new(last + 1), Term: &term, Data: data}})
}

func (m *Member) checkCluster() error {
	switch c := m.machine.Cluster(); {
	case slices.Contains(c.Removed, m.ID()):
		return fmt.Errorf("%w: add it again and start it with an empty data directory in place of %s", ErrRemoved, m.cfg.Dir)
	case c.Version > machine.Version:
		return fmt.Errorf("the cluster is at version %d and this release supports %d: run a later release", c.Version, machine.Version)
	case m.cfg.Transport == nil && len(c.Members) != 1:
		return fmt.Errorf("%s belongs to a cluster of several members: start it with its peer URLs, or force a new cluster", m.cfg.Dir)
	}
	return nil
}
