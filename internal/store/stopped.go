package store

import (
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/machine"
)

// Replace is Restore for the directory of a stopped member. It returns where the old data has been set aside.
func Replace(ctx context.Context, cfg Config, fill func(*datadir.Importer) error) (aside string, err error) {
	if cfg, err = cfg.withDefaults(); err != nil {
		return "", err
	}
	origin, err := foundingOrigin(cfg)
	if err != nil {
		return "", err
	}
	return datadir.Replace(ctx, cfg.dirOptions(), origin, fill)
}

// HasData reports whether a directory holds a member's data.
func HasData(dir string) (bool, error) {
	cfg, err := Config{Dir: dir}.withDefaults()
	if err != nil {
		return false, err
	}
	return datadir.HasData(cfg.dirOptions())
}

// Membership reads a stopped member's name, and the peer URLs of its cluster's voters. The directory must have data.
func Membership(dir string) (name string, voters map[string][]string, err error) {
	cfg, err := Config{Dir: dir}.withDefaults()
	if err != nil {
		return "", nil, err
	}
	m := newMember(cfg)
	defer func() {
		m.workers.Stop(errClosed)
		err = errors.Join(err, closeStorage(m.storage))
	}()
	if err := m.load(func() error { return nil }); err != nil {
		return "", nil, err
	}
	voters = map[string][]string{}
	for _, member := range m.storage.Machine.Cluster().Members {
		if member.Learner {
			continue
		}
		if _, twice := voters[member.Name]; twice || member.Name == "" {
			return "", nil, fmt.Errorf("member %x has no name of its own", member.ID)
		}
		if voters[member.Name] = member.PeerURLs; member.ID == m.ID() {
			name = member.Name
		}
	}
	if name == "" {
		return "", nil, errors.New("it is no voter of its cluster")
	}
	return name, voters, nil
}

// StartCopy starts a lone member in scratch, with all that the stopped member in dir has in its log. It leaves dir as it is.
func StartCopy(dir, scratch string) (*Member, error) {
	cfg, err := Config{Dir: dir}.withDefaults()
	if err == nil {
		err = datadir.Copy(cfg.dirOptions(), scratch)
	}
	if err != nil {
		return nil, err
	}
	return Start(Config{Dir: scratch, ForceNewCluster: true, UnsafeNoSync: true, QuotaBytes: -1})
}

// RaiseRevision skips ahead to a revision and compacts all before it, so that every client has to list again.
// It is for a lone member that has no watchers yet.
func (m *Member) RaiseRevision(ctx context.Context, revision int64) error {
	if len(m.storage.Machine.Cluster().Members) != 1 {
		return errors.New("only a lone member can raise its revision")
	}
	_, err := m.propose(ctx, machine.RaiseRevision, &pb.CompactionRequest{Revision: revision})
	return err
}
