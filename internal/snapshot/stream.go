package snapshot

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/snapshot/bolt"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
)

// chunkBytes is the most that a Stream hands to its writer at once.
const chunkBytes = 256 << 10

// Stream is a snapshot of a running member. It takes no room on the member's disk, and holds up no request.
type Stream struct {
	view *mvcc.View
	plan *bolt.Plan
}

// Of freezes a member's state. The member can't finish stopping until the Stream is closed.
func Of(ctx context.Context, member *store.Member) (*Stream, error) {
	view, err := member.View()
	if err != nil {
		return nil, err
	}
	s := &Stream{view: view}
	buckets, err := bucketsOf(ctx, view)
	if err == nil {
		s.plan, err = bolt.Measure(buckets)
	}
	if err != nil {
		view.Close()
		return nil, err
	}
	return s, nil
}

// Size returns the length of the database. Its checksum follows it.
func (s *Stream) Size() int64 { return s.plan.Size() }

// Length returns how many bytes Write writes.
func (s *Stream) Length() int64 { return s.Size() + sha256.Size }

// Write writes the database, and then, in a call of its own, the checksum.
func (s *Stream) Write(to io.Writer) error { return writeSummed(to, s.plan) }

func writeSummed(to io.Writer, plan *bolt.Plan) error {
	sum := sha256.New()
	buffer := bufio.NewWriterSize(io.MultiWriter(to, sum), chunkBytes)
	if err := plan.Write(buffer); err != nil {
		return err
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	_, err := to.Write(sum.Sum(nil))
	return err
}

// Close releases the member's state.
func (s *Stream) Close() { s.view.Close() }

type (
	putter        = func(key, value []byte) error
	versionSource = func(visit func(kv *mvccpb.KeyValue, step int64) error) error
)

func bucketsOf(ctx context.Context, view *mvcc.View) ([]bolt.Bucket, error) {
	access, err := auth.Load(view)
	if err != nil {
		return nil, err
	}
	current, _, err := view.Revisions()
	versions := func(each versionSource) func(putter) error {
		return func(put putter) error { return putVersions(ctx, put, current, each) }
	}
	buckets := layOut(map[string]func(putter) error{
		authBucket:  func(put putter) error { return putAuth(put, access) },
		rolesBucket: func(put putter) error { return putNamed(put, access.RoleNames(), access.Role) },
		usersBucket: func(put putter) error { return putNamed(put, access.UserNames(), access.User) },
		keyBucket:   versions(view.Versions),
		leaseBucket: func(put putter) error { return putLeases(put, view) },
		metaBucket:  func(put putter) error { return putMeta(put, view) },
	})
	buckets[slices.Index(bucketNames, keyBucket)].Outline = versions(view.Outline)
	return buckets, err
}

var bucketNames = []string{"alarm", authBucket, rolesBucket, usersBucket, "cluster", keyBucket, leaseBucket, "members", "members_removed", metaBucket}

// layOut returns all of etcd's buckets, in order. Those that aren't given are empty.
func layOut(fills map[string]func(putter) error) (buckets []bolt.Bucket) {
	for _, name := range bucketNames {
		bucket := bolt.Bucket{Name: name, Fill: fills[name]}
		if bucket.Fill == nil {
			bucket.Fill = func(putter) error { return nil }
		}
		buckets = append(buckets, bucket)
	}
	return buckets
}

func putAuth(put putter, access *auth.State) error {
	enabled := []byte{0}
	if access.Enabled {
		enabled[0] = 1
	}
	return errors.Join(put([]byte(authEnabledKey), enabled), put([]byte(authRevisionKey), encodeNumber(access.Revision)))
}

func putNamed[M proto.Message](put putter, names []string, find func(string) (M, error)) error {
	for _, name := range names {
		message, err := find(name)
		if err != nil {
			return err
		}
		value, err := proto.Marshal(message)
		if err != nil {
			return err
		}
		if err := put([]byte(name), value); err != nil {
			return err
		}
	}
	return nil
}

func putVersions(ctx context.Context, put putter, current int64, each versionSource) error {
	const checkEvery = 256 // Versions between two looks at ctx.
	var key, value []byte
	last, count := int64(1), 0
	err := each(func(kv *mvccpb.KeyValue, step int64) error {
		if count++; count%checkEvery == 1 && ctx.Err() != nil {
			return ctx.Err()
		}
		key, value = encodeVersion(key, value, kv, step)
		last = kv.ModRevision
		return put(key, value)
	})
	if err != nil || last >= current {
		return err
	}
	return put(encodePosition(current, 0), nil) // No write has followed a bump. etcdutl marks one in this way.
}

func putLeases(put putter, view *mvcc.View) error {
	return machine.LeasesIn(view, func(l machine.Lease) error {
		key, value, err := encodeLease(l)
		if err != nil {
			return err
		}
		return put(key, value)
	})
}

func putMeta(put putter, view *mvcc.View) error {
	_, compacted, err := view.Revisions()
	if err != nil {
		return err
	}
	applied, cluster, err := machine.Describe(view)
	if err != nil {
		return err
	}
	return putPosition(put, cluster.Voters(), uint64(applied.Index), uint64(applied.Term), compacted)
}

func putPosition(put putter, voters []uint64, index, term uint64, compacted int64) error {
	// etcd knows the layout of 3.5 by these two keys and the term. A restore replaces all three.
	state, err := json.Marshal(map[string][]uint64{"voters": voters})
	err = errors.Join(err, put([]byte(confStateKey), state), put([]byte(consistentIndexKey), encodeNumber(index)))
	if compacted > 0 {
		at := encodePosition(compacted, 0)
		err = errors.Join(err, put([]byte(finishedCompactKey), at), put([]byte(scheduledCompactKey), at))
	}
	return errors.Join(err, put([]byte(termKey), encodeNumber(term)))
}
