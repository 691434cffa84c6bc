package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
)

const (
	// compareMemory is about the most that Compare holds of one file's keys.
	compareMemory = 32 << 20
	// keyOverhead is what a key costs in memory besides its name.
	keyOverhead = 128
)

// Compare reports each way in which to differs from from: in its current keys with their values, revisions and leases,
// and in its leases, users and roles. A report names keys and users, but never a value or a password.
// History isn't compared, and a higher revision of the whole store is no difference: a restore raises it on purpose.
func Compare(ctx context.Context, from, to *File, report func(difference string)) (keys int, err error) {
	if to.revision < from.revision {
		report(fmt.Sprintf("the store's revision has gone back from %d to %d", from.revision, to.revision))
	}
	if err := compareAuth(from, to, report); err != nil {
		return 0, err
	}
	if err := compareLeases(from, to, report); err != nil {
		return 0, err
	}
	return compareKeys(ctx, from, to, compareMemory, report)
}

// compareRecords reports the records that only one side has, and what changes says of the others.
func compareRecords[V any](noun string, from, to map[string]V, changes func(old, now V) string, report func(string)) {
	var found []string
	for name, old := range from {
		if now, kept := to[name]; !kept {
			found = append(found, fmt.Sprintf("%s %q is missing%s", noun, name, remark(old)))
		} else if change := changes(old, now); change != "" {
			found = append(found, fmt.Sprintf("%s %q differs in %s", noun, name, change))
		}
	}
	for name, now := range to {
		if _, known := from[name]; !known {
			found = append(found, fmt.Sprintf("%s %q is extra%s", noun, name, remark(now)))
		}
	}
	slices.Sort(found)
	for _, difference := range found {
		report(difference)
	}
}

// remark tells of a key that may have gone without any writer.
func remark[V any](record V) string {
	if key, isKey := any(record).(keyState); isKey && key.lease != 0 {
		return fmt.Sprintf(" (it has the lease %x, which may have expired)", key.lease)
	}
	return ""
}

func compareAuth(from, to *File, report func(string)) error {
	old, err := from.Auth()
	if err != nil {
		return err
	}
	now, err := to.Auth()
	if err != nil {
		return err
	}
	enabled := func(a Auth) bool { return bytes.Equal(a[authBucket][authEnabledKey], []byte{1}) }
	if enabled(old) != enabled(now) {
		report(fmt.Sprintf("whether authentication is on has changed from %t to %t", enabled(old), enabled(now)))
	}
	compareRecords("user", old[usersBucket], now[usersBucket], messageChanges(&authpb.User{}, &authpb.User{}, "its password or roles"), report)
	compareRecords("role", old[rolesBucket], now[rolesBucket], messageChanges(&authpb.Role{}, &authpb.Role{}, "its permissions"), report)
	return nil
}

// messageChanges compares what records mean, since etcd's releases encode the same one in different ways.
func messageChanges(a, b proto.Message, change string) func(old, now []byte) string {
	return func(old, now []byte) string {
		if bytes.Equal(old, now) || proto.Unmarshal(old, a) == nil && proto.Unmarshal(now, b) == nil && proto.Equal(a, b) {
			return ""
		}
		return change
	}
}

func compareLeases(from, to *File, report func(string)) error {
	var sides [2]map[string]int64
	for i, f := range []*File{from, to} {
		leases, err := f.Leases()
		if err != nil {
			return err
		}
		sides[i] = map[string]int64{}
		for id, ttl := range leases {
			sides[i][fmt.Sprintf("%x", id)] = ttl
		}
	}
	compareRecords("lease", sides[0], sides[1], func(old, now int64) string { return numberChange("its TTL", old, now) }, report)
	return nil
}

func numberChange(what string, old, now int64) string {
	if old == now {
		return ""
	}
	return fmt.Sprintf("%s (%d, then %d)", what, old, now)
}

// keyState is all that is compared of a key.
type keyState struct {
	value                             [sha256.Size]byte
	created, modified, version, lease int64
}

func (old keyState) changes(now keyState) string {
	changes := []string{
		"", numberChange("its mod revision", old.modified, now.modified), numberChange("its create revision", old.created, now.created),
		numberChange("its version", old.version, now.version), numberChange("its lease", old.lease, now.lease),
	}
	if old.value != now.value {
		changes[0] = "its value"
	}
	return strings.Join(slices.DeleteFunc(changes, func(change string) bool { return change == "" }), ", ")
}

// compareKeys bounds its memory by going through the files several times. A file is in order of revision, so a key's state
// is known only at its end. Each pass therefore follows just one share of the keys, chosen by a hash of their names.
func compareKeys(ctx context.Context, from, to *File, memory int, report func(string)) (keys int, err error) {
	shares := 1
	for _, f := range []*File{from, to} {
		size := 0
		if err := f.versions(func(kv *mvccpb.KeyValue) error {
			size += len(kv.Key) + keyOverhead
			return ctx.Err()
		}); err != nil {
			return 0, err
		}
		shares = max(shares, size/memory+1)
	}
	for share := range shares {
		old, err := from.shareOfKeys(ctx, share, shares)
		if err != nil {
			return 0, err
		}
		now, err := to.shareOfKeys(ctx, share, shares)
		if err != nil {
			return 0, err
		}
		if keys += len(old); !maps.Equal(old, now) {
			compareRecords("key", old, now, keyState.changes, report)
		}
	}
	return keys, nil
}

func (f *File) shareOfKeys(ctx context.Context, share, shares int) (map[string]keyState, error) {
	keys := map[string]keyState{}
	return keys, f.versions(func(kv *mvccpb.KeyValue) error {
		switch {
		case crc32.ChecksumIEEE(kv.Key)%uint32(shares) != uint32(share):
		case kv.Version == 0:
			delete(keys, string(kv.Key))
		default:
			keys[string(kv.Key)] = keyState{sha256.Sum256(kv.Value), kv.CreateRevision, kv.ModRevision, kv.Version, kv.Lease}
		}
		return ctx.Err()
	})
}
