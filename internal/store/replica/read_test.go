package replica

import (
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/machine"
)

func TestOnlyAQuestionOfThisTermConfirmsAnEstablishedLeader(t *testing.T) {
	for name, c := range map[string]struct {
		leader, vouched uint64
		applied         machine.Term
		want            bool
	}{
		"of this term":            {1, 7, 7, true},
		"of an earlier term":      {1, 6, 7, false},
		"of a later term":         {1, 8, 7, false},
		"of an earlier release":   {1, 0, 7, false},
		"before the first commit": {1, 7, 6, false},
		"to a follower":           {3, 7, 7, false},
	} {
		n := node{r: &Replica{cfg: Config{Origin: datadir.Origin{Member: 1}}}, leader: c.leader, term: 7, appliedTerm: c.applied}
		n.cluster = &machine.Cluster{Members: []machine.Member{{ID: 1}, {ID: 2}, {ID: 3}}}
		if got := n.confirmsItself(&raftpb.Message{From: new(uint64(2)), LogTerm: &c.vouched}); got != c.want {
			t.Errorf("a question %s: %v", name, got)
		}
	}
}
