package store

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/watch"
)

// A put that keeps its value is a tiny entry and a large write.
func TestSmallEntriesThatWriteMuchAreSplitIntoBatches(t *testing.T) {
	const valueBytes, puts = 1 << 20, 20
	cfg, err := Config{Dir: "/data", FS: vfs.NewMem()}.withDefaults()
	if err != nil {
		t.Fatal(err)
	}
	m := newMember(cfg)
	if err := m.open(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = m.closeFiles() }()

	var entries []*raftpb.Entry
	request := &pb.PutRequest{Key: []byte("k"), Value: make([]byte, valueBytes)}
	for i := range uint64(puts + 1) {
		if i == puts {
			request = &pb.PutRequest{Key: []byte("last")}
		}
		e, err := entryFor(machine.Command{Kind: machine.Put, Term: 2, Request: request})
		if err != nil {
			t.Fatal(err)
		}
		e.Index, e.Term = new(datadir.Founding.Index+1+i), new(uint64(2))
		entries, request = append(entries, e), &pb.PutRequest{Key: []byte("k"), IgnoreValue: true}
	}
	var revealedBeforeLast int64
	m.Watch(watch.Options{Key: []byte("last"), Notify: func() { revealedBeforeLast = m.kv.Revision() }})
	if _, err := m.execute(entries); err != nil {
		t.Fatal(err)
	}
	if want := int64(1 + maxBatchBytes/valueBytes); revealedBeforeLast != want {
		t.Errorf("the last batch began after revision %d, want %d", revealedBeforeLast, want)
	}
}
