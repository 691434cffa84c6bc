package store

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

func dial(t *testing.T, url string) *grpc.ClientConn {
	conn := harness.Must(grpc.NewClient(strings.TrimPrefix(url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials())))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

type member struct {
	*harness.Process
	url  string
	argv []string
}

func (m *member) start(t *testing.T) {
	m.Process = harness.Start(t, exec.Command(m.argv[0], m.argv[1:]...))
}

func startCluster(t *testing.T, size int, flags ...string) []*member {
	return startClusterOf(t, harness.Keelson(t), size, flags...)
}

func startClusterOf(t *testing.T, binary string, size int, flags ...string) []*member {
	addresses := must.FreeAddresses(t, 2*size)
	var founders []string
	for i := range size {
		founders = append(founders, fmt.Sprintf("m%d=http://%s", i, addresses[size+i]))
	}
	members := make([]*member, size)
	for i := range members {
		client, peer := "http://"+addresses[i], "http://"+addresses[size+i]
		members[i] = &member{url: client, argv: slices.Concat([]string{
			binary, "store", fmt.Sprint("--name=m", i), "--data-dir=" + t.TempDir(), "--initial-cluster=" + strings.Join(founders, ","),
			"--listen-client-urls=" + client, "--advertise-client-urls=" + client, "--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer,
		}, flags)}
		members[i].start(t)
	}
	for _, m := range members {
		m.AwaitOutput("ready to serve client requests")
	}
	return members
}

// leaderOf returns the position of the member that leads.
func leaderOf(t *testing.T, members []*member) (leader int) {
	harness.Eventually(t, "a leader", func() error {
		leader = slices.IndexFunc(members, func(m *member) bool {
			s, err := pb.NewMaintenanceClient(dial(t, m.url)).Status(t.Context(), &pb.StatusRequest{})
			return err == nil && s.Leader == s.Header.MemberId
		})
		if leader < 0 {
			return errors.New("no member leads")
		}
		return nil
	})
	return leader
}

func wantEqualHashes(t *testing.T, members []*member) {
	t.Helper()
	var revision int64
	hashes := map[uint32]bool{}
	for _, m := range members {
		conn := dial(t, m.url)
		harness.Eventually(t, "a linearizable read", func() error {
			read, err := pb.NewKVClient(conn).Range(t.Context(), &pb.RangeRequest{Key: []byte("any")})
			revision = cmp.Or(revision, read.GetHeader().GetRevision())
			return err
		})
		hashes[harness.Must(pb.NewMaintenanceClient(conn).HashKV(t.Context(), &pb.HashKVRequest{Revision: revision}))(t).Hash] = true
	}
	if len(hashes) != 1 {
		t.Errorf("the members' hashes at revision %d differ: %v", revision, hashes)
	}
}
