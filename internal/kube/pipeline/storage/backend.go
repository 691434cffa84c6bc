// Package storage is the API server's only way to a store.
//   - Keys, leases and compaction follow kube-apiserver's conventions, so the two can share a store.
//   - Objects are encoded and encrypted here, by their resource's Folder.
//   - Every write is conditional on the revision of what it replaces.
package storage

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// A Backend is a store: a member in this process, or a cluster behind an etcd client.
type Backend interface {
	Range(context.Context, *pb.RangeRequest) (*pb.RangeResponse, error)
	Txn(context.Context, *pb.TxnRequest) (*pb.TxnResponse, error)
	Compact(context.Context, *pb.CompactionRequest) (*pb.CompactionResponse, error)
	LeaseGrant(context.Context, *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error)
	// Revision returns a revision that covers every acknowledged write.
	Revision(context.Context) (int64, error)
	Usage(context.Context) (Usage, error)
	Follow(Changes) Feed
}

// Changes names those to the keys in [Key, End) after a revision.
type Changes struct {
	Key, End []byte
	After    int64
	// Previous asks for the value that each change replaced.
	Previous bool
}

// A Feed delivers changes in order, with no gap. After an error it is of no more use.
type Feed interface {
	// Open connects, for as long as ctx lasts. Only from then on does the feed notice that the store was replaced, so it comes before the reads that it continues.
	Open(context.Context) error
	Next(context.Context) (Batch, error)
	// RequestProgress asks for a batch, empty if need be, that reaches the current revision.
	RequestProgress()
	Close()
}

// A Batch holds whole revisions. With it the reader has seen everything up to Revision.
type Batch struct {
	Events   []*mvccpb.Event
	Revision int64
}
