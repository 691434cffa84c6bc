package store

import (
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/raftlog"
	"github.com/keelson/keelson/internal/store/watch"
)

// maxApplyBytes bounds the entries of one batch.
const maxApplyBytes = 4 << 20

// open brings the log and the state to where they were when the member last ran.
func (m *Member) open() (err error) {
	opts := m.cfg.dirOptions()
	opts.Damaged = m.fail
	if m.dir, err = datadir.Open(m.life, opts); err != nil {
		return m.cfg.explainEtcdDir(err)
	}
	if m.log, m.origin, err = m.dir.OpenLog(m.firstOrigin); err != nil {
		return err
	}
	if m.kv, m.machine, err = m.dir.OpenState(m.log, m.origin); err != nil {
		return err
	}
	m.hub = watch.NewHub(m.kv)
	if err := m.replay(); err != nil {
		return err
	}
	if err := m.dir.DropLeftovers(m.log); err != nil {
		return err
	}
	m.sessions.EndAll() // The replay began them anew, however long ago they expired.
	m.guessLeases()
	return m.checkCluster()
}

// ballastLoop hands leadership over once for each time that the disk fills: if every disk is full, a leader is still needed for deletions.
func (m *Member) ballastLoop() error {
	m.dir.KeepBallast(m.HandOver)
	return nil
}

// progressLoop is none of the workers: a stop waits only briefly for it, and no error of its own ends the member.
func (m *Member) progressLoop() {
	defer close(m.marked)
	m.dir.RecordProgress(m.applied.get, func(index uint64) { _ = m.awaitMark(m.life, &m.applied, index+1) })
}

func (m *Member) awaitLastProgress() {
	select {
	case <-m.marked:
	case <-time.After(datadir.ProgressInterval):
	}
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

// replay applies what is known to be committed and that the state had not flushed.
func (m *Member) replay() error {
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
