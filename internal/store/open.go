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

// ErrNeedsPeers refuses a start without a Transport.
var ErrNeedsPeers = errors.New("belongs to a cluster of several members")

// open loads the member's data, and makes its parts.
func (m *Member) open() error {
	if err := m.load(m.forceOnce); err != nil {
		return err
	}
	if err := m.storage.Dir.DropLeftovers(m.storage.Log); err != nil {
		return err
	}
	m.lessor, m.quota, m.upkeep = lease.New(m.replica, m.storage.Machine, m.workers), quota{m}, newUpkeep(m)
	return m.cfg.checkCluster(m.storage.Machine.Cluster(), m.ID())
}

// load brings the log and the state to where they were when the member last ran.
func (m *Member) load(beforeReplay func() error) (err error) {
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
	if err := beforeReplay(); err != nil {
		return err
	}
	return m.replica.Replay()
}

// forceOnce acts on ForceNewCluster, unless the start before had it too. Left in a unit, the flag would
// otherwise drop the members that have been added since, and they would go on as a cluster of their own.
func (m *Member) forceOnce() error {
	dir := m.storage.Dir
	switch forced := dir.Forced(); {
	case !m.cfg.ForceNewCluster && !forced:
		return nil
	case !m.cfg.ForceNewCluster:
		return dir.SetForced(false)
	case forced:
		m.cfg.Logger.Warn("--force-new-cluster is ignored, since the last start had it too: remove the flag. To force a new cluster again, delete the file", "file", dir.ForcedPath())
		return nil
	}
	if err := m.replica.ForceAlone(&pb.Member{ID: m.ID(), Name: m.cfg.Name, PeerURLs: m.cfg.PeerURLs, ClientURLs: m.cfg.ClientURLs}); err != nil {
		return err
	}
	return dir.SetForced(true)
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
		return fmt.Errorf("%s %w: start it with its peer URLs, or force a new cluster", c.Dir, ErrNeedsPeers)
	}
	return nil
}
