package snapshot

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/datadir"
)

// DefaultBump is more revisions than a cluster makes between a backup and its loss.
const DefaultBump = 1_000_000_000

// Restore makes cfg.Dir, which must be absent or empty, the data directory of a founder of a new
// cluster, and returns its revision. After an error nothing is left.
//
// A bump of 0 keeps revisions and history as saved. Any other is added to the revision, and all
// before is compacted, so that clients that saw later revisions list again instead of staying stale.
func (f *File) Restore(ctx context.Context, cfg store.Config, bump int64) (revision int64, err error) {
	if err := f.checkBump(bump); err != nil {
		return 0, err
	}
	return f.revision + bump, store.Restore(ctx, cfg, f.filler(bump))
}

// Replace is Restore for the directory of a stopped member. It returns where the old data has been set aside.
func (f *File) Replace(ctx context.Context, cfg store.Config, bump int64) (aside string, err error) {
	if err := f.checkBump(bump); err != nil {
		return "", err
	}
	return store.Replace(ctx, cfg, f.filler(bump))
}

// FreshBump returns a bump that leads past every revision that a lost timeline can have reached. A fixed amount wouldn't:
// two restores of one backup would use the same numbers. So the revision becomes the time in microseconds, which
// rises faster than any store writes, and which JSON's numbers still hold exactly.
func FreshBump(revision int64) int64 {
	if ahead := time.Now().UnixMicro() - revision; ahead > 0 {
		return ahead
	}
	return DefaultBump // The clock has gone back.
}

// DropAuth leaves etcd's users and roles out of a restore.
func (f *File) DropAuth() { f.noAuth = true }

func (f *File) checkBump(bump int64) error {
	if bump < 0 || bump > maxRevision-f.revision {
		return fmt.Errorf("the revision can be raised by 0 to %d, not by %d", maxRevision-f.revision, bump)
	}
	return nil
}

func (f *File) filler(bump int64) func(*datadir.Importer) error {
	return func(in *datadir.Importer) error {
		if err := f.versions(in.AddVersion); err != nil {
			return err
		}
		err := f.importLeases(in)
		if err == nil && !f.noAuth {
			err = f.importAuth(in.Auth())
		}
		if err != nil {
			return f.unusable(err)
		}
		return in.Finish(f.revision, f.compacted, bump)
	}
}

func (f *File) importLeases(in *datadir.Importer) error {
	return f.db.Each(leaseBucket, func(_, value []byte) error {
		lease, err := decodeLease(value)
		if err == nil {
			in.AddLease(lease)
		}
		return err
	})
}

func (f *File) importAuth(access *auth.Edit) error {
	err := f.db.Each(authBucket, func(key, value []byte) error {
		switch {
		case string(key) == authEnabledKey && len(value) == 1 && value[0] <= 1:
			access.Enabled = value[0] == 1
		case string(key) == authRevisionKey && len(value) == 8:
			access.Revision = binary.BigEndian.Uint64(value)
		default: // To pass over it might open the store to everyone.
			return fmt.Errorf("the setting %q of authentication is malformed", key)
		}
		return nil
	})
	return errors.Join(err,
		f.db.Each(rolesBucket, func(name, value []byte) error { return importNamed(name, value, &authpb.Role{}, access.SetRole) }),
		f.db.Each(usersBucket, func(name, value []byte) error { return importNamed(name, value, &authpb.User{}, access.SetUser) }),
	)
}

func importNamed[M interface {
	proto.Message
	GetName() []byte
}](name, value []byte, record M, set func(M) error) error {
	if proto.Unmarshal(value, record) != nil || !bytes.Equal(record.GetName(), name) {
		return fmt.Errorf("the record of the user or role %q is malformed", name)
	}
	return set(record)
}
