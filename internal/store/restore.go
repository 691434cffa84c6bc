package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/machine"
)

const (
	// restoringSuffix ends the name of a data directory until it is whole. The next restore takes over what a crash left.
	restoringSuffix = ".keelson-restoring"
	// restoringState does the same for a state. No member starts beside it.
	restoringState = statePrefix + "restoring"
)

// Restore makes cfg.Dir, which must be absent or empty, the data directory of a founder of a new
// cluster, holding what fill imports. All founders must import the same. After an error nothing is left.
func Restore(ctx context.Context, cfg Config, fill func(*Importer) error) (err error) {
	if cfg, err = cfg.withDefaults(); err != nil {
		return err
	}
	if _, err := cfg.FS.Stat(cfg.Dir); !errors.Is(err, fs.ErrNotExist) {
		return restoreInPlace(ctx, cfg, fill) // It may be a mount point, which nothing can be renamed to.
	}
	final := filepath.Clean(cfg.Dir)
	cfg.Dir = final + restoringSuffix
	if err = cfg.FS.RemoveAll(cfg.Dir); err == nil {
		err = restoreInPlace(ctx, cfg, fill)
	}
	if err == nil {
		err = cfg.FS.Rename(cfg.Dir, final)
	}
	if err != nil {
		return errors.Join(err, cfg.FS.RemoveAll(cfg.Dir))
	}
	return durable.SyncDir(cfg.FS, cfg.FS.PathDir(final))
}

func restoreInPlace(ctx context.Context, cfg Config, fill func(*Importer) error) (err error) {
	m := newMember(cfg)
	defer m.stop(errClosed)
	if m.origin, err = foundingOrigin(cfg); err != nil {
		return err
	}
	foreign := func(name string) bool { return name != lockName && name != restoringState && name != "lost+found" }
	notEmpty := fmt.Errorf("%s is not empty: restore into a new directory", cfg.Dir)
	if names, _ := cfg.FS.List(cfg.Dir); slices.ContainsFunc(names, foreign) { // Before the lock adds a file to it.
		return notEmpty
	}
	names, err := m.claimDir()
	if err == nil && slices.ContainsFunc(names, foreign) {
		err = notEmpty
	}
	if err != nil {
		return errors.Join(err, m.closeFiles())
	}
	go func() {
		select {
		case <-ctx.Done():
			m.stop(context.Cause(ctx))
		case <-m.disk.filled:
			m.stop(fmt.Errorf("the disk of %s is full", cfg.Dir))
		case <-m.life.Done():
		}
	}()
	if err = m.importAll(fill); err == nil {
		return m.closeFiles()
	}
	if m.life.Err() != nil {
		err = context.Cause(m.life)
	}
	m.stop(err)
	err = errors.Join(err, m.closeFiles())
	names, _ = cfg.FS.List(cfg.Dir)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" }) {
		err = errors.Join(err, cfg.FS.RemoveAll(cfg.FS.PathJoin(cfg.Dir, name)))
	}
	return err
}

func (m *Member) importAll(fill func(*Importer) error) error {
	state := m.disk.PathJoin(m.cfg.Dir, restoringState)
	if err := m.disk.RemoveAll(state); err != nil {
		return err
	}
	if err := m.openState(state); err != nil {
		return err
	}
	in := &Importer{member: m, batch: m.machine.Begin()}
	if err := fill(in); err != nil {
		return err
	}
	if err := m.found(in.batch); err != nil {
		return err
	}
	if err := m.flushState(); err != nil {
		return err
	}
	m.origin.How = restored
	if in.bumped { // Founders that were raised to different revisions must refuse each other.
		seed := binary.BigEndian.AppendUint64(nil, m.origin.Cluster)
		m.origin.Cluster = hashID(binary.BigEndian.AppendUint64(seed, uint64(m.kv.Revision())))
	}
	kv := m.kv
	m.kv = nil
	if err := kv.Close(); err != nil {
		return err
	}
	if err := m.disk.Rename(state, m.statePath(1)); err != nil {
		return err
	}
	return m.createLog() // Last, so that a half-made directory can't be started.
}

// Importer takes the content of a backup, in bounded memory but for the index of keys.
// Versions come first, then leases and users, then Finish.
type Importer struct {
	member   *Member
	batch    *machine.Batch
	access   *auth.Edit
	pending  int
	revision int64
	bumped   bool
}

// AddVersion adds one version of a key, and keeps kv. A deletion has Version 0. Versions must come in order of revision.
func (in *Importer) AddVersion(kv *mvccpb.KeyValue) error {
	if kv.ModRevision < max(in.revision, 1) {
		return fmt.Errorf("revision %d follows revision %d", kv.ModRevision, in.revision)
	}
	if m := in.member; kv.ModRevision > in.revision && in.pending > maxApplyBytes {
		for m.kv.Congested() && sleep(m.life, congestionPause) {
		}
		if err := errors.Join(m.running(), commitQuietly(in.batch)); err != nil {
			return err
		}
		in.batch, in.pending = m.machine.Begin(), 0
	}
	in.batch.Writer().Import(kv)
	const overhead = 200 // What the batch holds for a version, however small.
	in.revision, in.pending = kv.ModRevision, in.pending+len(kv.Key)+len(kv.Value)+overhead
	return nil
}

// AddLease adds a lease.
func (in *Importer) AddLease(l machine.Lease) { in.batch.AddLease(l) }

// Auth returns the users and roles, to be filled in.
func (in *Importer) Auth() *auth.Edit {
	if in.access == nil {
		in.access = in.batch.Auth().Edit(in.batch.Writer())
	}
	return in.access
}

// Finish takes the backup's current and compacted revisions. A bump other than 0 is added to the first, and all before is compacted.
func (in *Importer) Finish(current, compacted, bump int64) error {
	if _, err := in.Auth().Finish(); err != nil {
		return err
	}
	w := in.batch.Writer()
	w.SkipTo(current + bump)
	if in.bumped = bump > 0; in.bumped {
		compacted = w.Revision()
	}
	return w.Compact(compacted)
}
