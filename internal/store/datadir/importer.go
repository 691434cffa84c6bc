package datadir

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/wake"
)

const (
	importBatchBytes = 4 << 20
	congestionPause  = 5 * time.Millisecond
)

// Importer takes the content of a backup, in bounded memory but for the index of keys.
// Versions come first, then leases and users, then Finish.
type Importer struct {
	life     context.Context
	kv       *mvcc.Store
	machine  *machine.Machine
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
	if kv.ModRevision > in.revision && in.pending > importBatchBytes {
		for in.kv.Congested() && wake.Sleep(in.life, congestionPause) {
		}
		if err := errors.Join(in.life.Err(), commitQuietly(in.batch)); err != nil {
			return err
		}
		in.batch, in.pending = in.machine.Begin(), 0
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
	w.SkipTo(mvcc.Revision(current + bump))
	if in.bumped = bump > 0; in.bumped {
		return w.Compact(w.Revision())
	}
	return w.Compact(mvcc.Revision(compacted))
}

// flush adds the first members, and makes the state durable.
func (in *Importer) flush(o Origin) error {
	if err := o.found(in.batch); err != nil {
		return err
	}
	flushed, err := in.kv.Flush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-in.life.Done():
		return context.Cause(in.life)
	}
}
