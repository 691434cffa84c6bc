// Package machine is the store's state machine: what each committed command does, with etcd's semantics.
//
//   - It reads no clock, draws no random number, starts no goroutine and never depends on map order.
//   - The applied index goes into the same batch as the change, for every entry.
//   - A command is checked whole before it changes anything. A refusal is a gRPC
//     status and part of the Result; any other error must stop the member.
//   - One goroutine applies. Any number read.
package machine

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/invariant"
	"github.com/keelson/keelson/internal/store/mvcc"
)

// The tables of records. The numbers are stored: never reuse one. Package auth has 4 to 6.
const (
	appliedTable mvcc.Table = 1 // One record: index and term.
	clusterTable mvcc.Table = 2 // One record: Cluster as JSON.
	leaseTable   mvcc.Table = 3 // ID → TTL and the index of its grant.
)

// LogIndex is a place in the Raft log.
type LogIndex uint64

// Term is a Raft term.
type Term uint64

// EntryID names an entry of the Raft log.
type EntryID struct {
	Index LogIndex
	Term  Term
}

// Machine is the replicated state.
type Machine struct {
	kv      *mvcc.Store
	cluster atomic.Pointer[Cluster]
	auth    atomic.Pointer[auth.State]

	mu      sync.RWMutex // Only the applying goroutine writes, so it reads without.
	applied EntryID
	leases  map[LeaseID]*lease
}

// Open reads the machine's records from kv.
func Open(kv *mvcc.Store) (*Machine, error) {
	m := &Machine{kv: kv}
	return m, m.Reload()
}

// Reload reads the records again, after the key space has adopted a snapshot.
func (m *Machine) Reload() error {
	view, err := m.kv.View()
	if err != nil {
		return err
	}
	defer view.Close()
	applied, cluster, err := Describe(view)
	if err != nil {
		return err
	}
	access, err := auth.Load(view)
	if err != nil {
		return err
	}
	leases := map[LeaseID]*lease{}
	if err := LeasesIn(view, func(l Lease) error { leases[l.ID] = &lease{Lease: l}; return nil }); err != nil {
		return err
	}
	m.kv.Leased(func(key string, id int64) {
		if l := leases[LeaseID(id)]; l != nil {
			l.attach(key)
		}
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.applied, m.leases = applied, leases
	m.cluster.Store(cluster)
	m.auth.Store(access)
	return nil
}

// Describe returns the last entry that a view includes, and the cluster as of that entry.
func Describe(view *mvcc.View) (applied EntryID, cluster *Cluster, err error) {
	cluster = &Cluster{}
	err = errors.Join(
		view.Records(appliedTable, func(_, data []byte) error {
			_, err := binary.Decode(data, binary.BigEndian, &applied)
			return err
		}),
		view.Records(clusterTable, func(_, data []byte) error { return json.Unmarshal(data, cluster) }),
	)
	return applied, cluster, err
}

// Applied returns the last entry of the last committed Batch.
func (m *Machine) Applied() EntryID {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.applied
}

// Cluster returns the members and alarms. The result must not be modified.
func (m *Machine) Cluster() *Cluster { return m.cluster.Load() }

// Result is what a command came to.
type Result struct {
	Response proto.Message
	Refusal  error // One of rpctypes' ErrGRPC errors. Then nothing has changed.
}

// Batch applies consecutive entries as one atomic write.
type Batch struct {
	*Machine
	w       *mvcc.Writer
	entry   EntryID
	command Command
	awaited bool
}

// Begin opens the machine's only Batch.
func (m *Machine) Begin() *Batch { return &Batch{Machine: m, w: m.kv.Write(), entry: m.applied} }

// Skip passes an entry that changes nothing.
func (b *Batch) Skip(entry EntryID) { b.entry = entry }

// Apply stages one committed command. Unless it is awaited by a client of this member, the Result has no Response, and
// the reads that only a response needs are left out. So followers and replays pay for a command's writes alone.
func (b *Batch) Apply(entry EntryID, c Command, awaited bool) (Result, error) {
	b.entry, b.command, b.awaited = entry, c, awaited
	if err := b.admit(c); err != nil {
		return Result{Refusal: err}, nil
	}
	staged := b.w.Staged()
	response, err := operations[c.Kind].apply(b, c)
	b.w.EndRevision()
	switch err = translate(err); {
	case err == nil && awaited:
		return Result{Response: response}, nil
	case err == nil || !IsRefusal(err):
		return Result{}, err
	case b.w.Staged() != staged:
		return Result{}, invariant.Broken("a command of kind %d changed the state and was then refused: %v", c.Kind, err)
	}
	return Result{Refusal: err}, nil
}

// admit is the gate that every command passes, on every member alike.
func (b *Batch) admit(c Command) error {
	cluster := b.Cluster()
	switch c.Kind {
	case Put, DeleteRange, Txn, Compact, LeaseGrant, LeaseRevoke, LeaseExpire:
		if cluster.Alarmed(pb.AlarmType_CORRUPT) {
			return rpctypes.ErrGRPCCorrupt
		}
	}
	if cluster.Alarmed(pb.AlarmType_NOSPACE) && Growth(c.Request) > 0 {
		return rpctypes.ErrGRPCNoSpace
	}
	return b.Permit(c.Caller, c.Request)
}

// Commit writes the batch, and returns its changes and the function that shows them to readers.
func (b *Batch) Commit() (changes []*mvccpb.KeyValue, reveal func(), err error) {
	id := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(b.entry.Index))
	b.w.SetRecord(appliedTable, nil, binary.BigEndian.AppendUint64(id, uint64(b.entry.Term)))
	if changes, err = b.w.Commit(); err != nil {
		return nil, nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.applied = b.entry
	return changes, b.w.Reveal, nil
}

// Writer gives direct access to the key space, to build a store from a backup.
func (b *Batch) Writer() *mvcc.Writer { return b.w }

func (b *Batch) header() *pb.ResponseHeader {
	return &pb.ResponseHeader{Revision: int64(b.w.Revision())}
}

// IsRefusal tells an answer to a client from a failure of the member.
func IsRefusal(err error) bool {
	_, ok := status.FromError(err)
	return ok
}

// translate gives the key space's refusals etcd's words.
func translate(err error) error {
	switch {
	case errors.Is(err, mvcc.ErrCompacted):
		return rpctypes.ErrGRPCCompacted
	case errors.Is(err, mvcc.ErrFuture):
		return rpctypes.ErrGRPCFutureRev
	case errors.Is(err, mvcc.ErrClosed):
		return rpctypes.ErrGRPCStopped
	}
	return err
}

// Hash digests the history up to rev.
func (m *Machine) Hash(rev mvcc.Revision) (mvcc.Digest, error) {
	d, err := m.kv.Hash(rev)
	return d, translate(err)
}

// HashLive digests the keys as they were at a revision.
func (m *Machine) HashLive(rev mvcc.Revision) (mvcc.Digest, error) {
	d, err := m.kv.HashLive(rev)
	return d, translate(err)
}
