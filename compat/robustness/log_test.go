//go:build slow

package robustness

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/tests/v3/robustness/model"
	"go.etcd.io/etcd/tests/v3/robustness/report"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/raftlog"
)

// persistedRequests returns what the stopped members' logs hold. Without them the validator would skip its checks of
// watches and of serializable reads. Each log is rewritten as etcd's, so that etcd's code compares and interprets them.
func persistedRequests(t *testing.T, c *cluster) []model.EtcdRequest {
	var dirs []string
	for _, m := range c.members {
		log := must.Get(raftlog.Open(raftlog.Options{FS: vfs.Default, Dir: filepath.Join(m.dir, "member")}))
		if log.Base().Index != 1 {
			t.Fatal("the log has been cut, and the validator needs all of it: give fewer -faults")
		}
		last, _ := log.Last()
		entries := []*raftpb.Entry{{Index: new(uint64(1)), Term: new(uint64(1))}}
		for _, e := range must.Get(log.Entries(2, last+1, math.MaxInt64)) {
			entries = append(entries, &raftpb.Entry{Index: e.Index, Term: e.Term, Data: asEtcdRequest(e)})
		}
		dir, hard := t.TempDir(), log.HardState()
		w := must.Get(wal.Create(zap.NewNop(), datadir.ToWALDir(dir), nil))
		must.Do(w.Save(&raftpb.HardState{Term: &hard.Term, Commit: &hard.Commit}, entries))
		must.Do(w.Close())
		must.Do(log.Close())
		dirs = append(dirs, dir)
	}
	requests, err := report.PersistedRequests(zap.NewNop(), dirs)
	must.Pass(t, err)
	return requests
}

// asEtcdRequest returns nil for an entry that has no effect on keys or leases.
func asEtcdRequest(e *raftpb.Entry) []byte {
	if e.GetType() != raftpb.EntryNormal || len(e.Data) == 0 {
		return nil
	}
	command := must.Get(machine.Decode(e.Data))
	if command.Term != machine.Term(e.GetTerm()) { // It counts only in the term for which it was proposed.
		return nil
	}
	var request pb.InternalRaftRequest
	switch r := command.Request.(type) {
	case *pb.PutRequest:
		request.Put = r
	case *pb.DeleteRangeRequest:
		request.DeleteRange = r
	case *pb.TxnRequest:
		request.Txn = r
	case *pb.CompactionRequest:
		request.Compaction = r
	case *pb.LeaseGrantRequest:
		request.LeaseGrant = r
	case *pb.LeaseRevokeRequest:
		request.LeaseRevoke = r
	default:
		return nil
	}
	return must.Get(proto.Marshal(&request))
}
