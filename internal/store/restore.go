package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
)

// Importer takes the content of a backup, in bounded memory but for the index of keys.
type Importer struct {
	member   *Member
	batch    *machine.Batch
	pending  int
	revision int64
	bumped   bool
}

// Restore makes cfg.Dir, which must be empty, the data directory of a founder
// of a new cluster, holding what fill imports. All founders must import the same.
// After an error the directory is of no use, and the caller removes it.
func Restore(cfg Config, fill func(*Importer) error) (err error) {
	if cfg, err = cfg.withDefaults(); err != nil {
		return err
	}
	m := newMember(cfg)
	defer func() {
		m.stop(errClosed)
		err = errors.Join(err, m.closeFiles())
	}()
	if m.origin, err = foundingOrigin(cfg); err != nil {
		return err
	}
	names, err := m.claimDir()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool { return name != lockName }) {
		return fmt.Errorf("%s is not empty: restore into a new directory", cfg.Dir)
	}
	if err := m.openState(m.statePath(1)); err != nil {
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
	return m.createLog() // Last, so that a half-made directory can't be started.
}

// AddVersion adds one version of a key, and keeps kv. A deletion has Version 0. Versions must come in order of revision.
func (in *Importer) AddVersion(kv *mvccpb.KeyValue) error {
	if kv.ModRevision < max(in.revision, 1) {
		return fmt.Errorf("revision %d follows revision %d", kv.ModRevision, in.revision)
	}
	if kv.ModRevision > in.revision && in.pending > maxApplyBytes {
		if err := commitQuietly(in.batch); err != nil {
			return err
		}
		in.batch, in.pending = in.member.machine.Begin(), 0
	}
	in.batch.Writer().Import(kv)
	in.revision, in.pending = kv.ModRevision, in.pending+len(kv.Key)+len(kv.Value)
	return nil
}

// AddLease adds a lease, with its TTL in seconds.
func (in *Importer) AddLease(id, ttl int64) { in.batch.AddLease(machine.Lease{ID: id, TTL: ttl}) }

// AddRecord adds one of the state machine's records, such as a user.
func (in *Importer) AddRecord(t mvcc.Table, name, data []byte) {
	in.batch.Writer().SetRecord(t, name, data)
}

// Finish follows the last version. It compacts at compacted, unless that is 0,
// and adds bump to the current revision; with markCompacted it then compacts
// there too. It returns the resulting revision.
func (in *Importer) Finish(compacted, bump int64, markCompacted bool) (int64, error) {
	w := in.batch.Writer()
	w.SkipTo(compacted)
	w.SkipTo(w.Revision() + bump)
	in.bumped = bump > 0
	if markCompacted {
		compacted = w.Revision()
	}
	return w.Revision(), w.Compact(compacted)
}
