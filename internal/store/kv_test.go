package store_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
)

// method takes a request in protobuf's text format, and returns the answer or the error as text.
type method func(*testing.T, string) string

func textual[Q any, P interface {
	*Q
	proto.Message
}, A interface {
	proto.Message
	GetHeader() *pb.ResponseHeader
}](call func(context.Context, P) (A, error)) method {
	return func(t *testing.T, input string) string {
		request := P(new(Q))
		must.Pass(t, prototext.Unmarshal([]byte(input), request))
		answer, err := call(ctx, request)
		if err != nil {
			return fmt.Sprint(status.Code(err), ": ", status.Convert(err).Message())
		}
		h := answer.GetHeader()
		h.ClusterId, h.MemberId, h.RaftTerm = 0, 0, 0
		return strings.Join(strings.Fields(prototext.MarshalOptions{}.Format(answer)), " ")
	}
}

func methodsOf(m *store.Member) map[string]method {
	return map[string]method{
		"range": textual(m.Range), "put": textual(m.Put), "delete": textual(m.DeleteRange), "txn": textual(m.Txn),
		"compact": textual(m.Compact), "grant": textual(m.LeaseGrant), "revoke": textual(m.LeaseRevoke),
	}
}

// TestRequests holds a member to the answers that etcd 3.7.4 gave, but for the leases that it forgets in a keys-only range.
func TestRequests(t *testing.T) {
	methods := methodsOf(start(t, store.Config{Dir: "/data", FS: vfs.NewMem()}))
	datadriven.RunTest(t, "testdata/requests", func(t *testing.T, d *datadriven.TestData) string {
		return methods[d.Cmd](t, d.Input)
	})
}
