package store

import (
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/lease"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/store/watch"
)

// open brings the log and the state to where they were when the member last ran, and makes the member's parts.
func (m *Member) open() (err error) {
	s, opts := &m.storage, m.cfg.dirOptions()
	opts.Damaged = m.workers.Fail
	if s.Dir, err = datadir.Open(m.workers.Life, opts); err != nil {
		return m.cfg.explainEtcdDir(err)
	}
	if s.Log, m.origin, err = s.Dir.OpenLog(func() (datadir.Origin, error) { return m.cfg.firstOrigin(m.workers.Life) }); err != nil {
		return err
	}
	if s.KV, s.Machine, err = s.Dir.OpenState(s.Log, m.origin); err != nil {
		return err
	}
	s.Hub = watch.NewHub(s.KV)
	m.replica = replica.New(m.cfg.replicaConfig(m.origin), *s, m.workers)
	if m.cfg.ForceNewCluster {
		if err := m.replica.ForceAlone(&pb.Member{ID: m.ID(), Name: m.cfg.Name, PeerURLs: m.cfg.PeerURLs, ClientURLs: m.cfg.ClientURLs}); err != nil {
			return err
		}
	}
	if err := m.replica.Replay(); err != nil {
		return err
	}
	if err := s.Dir.DropLeftovers(s.Log); err != nil {
		return err
	}
	m.lessor, m.quota, m.upkeep = lease.New(m.replica, s.Machine, m.workers), quota{m}, newUpkeep(m)
	return m.cfg.checkCluster(s.Machine.Cluster(), m.ID())
}

func closeStorage(s replica.Storage) (err error) {
	if s.KV != nil {
		err = s.KV.Close()
	}
	if s.Log != nil {
		err = errors.Join(err, s.Log.Close())
	}
	if s.Dir != nil {
		err = errors.Join(err, s.Dir.Close())
	}
	return err
}

func (c *Config) checkCluster(cluster *machine.Cluster, self uint64) error {
	switch {
	case slices.Contains(cluster.Removed, self):
		return fmt.Errorf("%w: add it again and start it with an empty data directory in place of %s", ErrRemoved, c.Dir)
	case cluster.Version > machine.Version:
		return fmt.Errorf("the cluster is at version %d and this release supports %d: run a later release", cluster.Version, machine.Version)
	case c.Transport == nil && len(cluster.Members) != 1:
		return fmt.Errorf("%s belongs to a cluster of several members: start it with its peer URLs, or force a new cluster", c.Dir)
	}
	return nil
}
