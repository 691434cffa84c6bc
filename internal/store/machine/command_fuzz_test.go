package machine

import (
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store/auth"
)

// Whatever Decode takes shares no memory with its input, and survives another trip through the log.
func FuzzDecode(f *testing.F) {
	put := &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte("k"), Value: []byte("v"), Lease: 7}}}
	f.Add(must.Get(Command{Kind: Txn, Request: &pb.TxnRequest{Compare: []*pb.Compare{{Key: []byte("k")}}, Success: []*pb.RequestOp{put}}}.Encode()))
	for kind, o := range operations {
		f.Add(must.Get(Command{Kind: kind, Proposer: 1, Sequence: 2, Term: 3, AsOf: 4, Caller: auth.Caller{User: "root", Client: true}, Request: o.request()}.Encode()))
	}
	f.Fuzz(func(t *testing.T, entry []byte) {
		scratch := append([]byte(nil), entry...)
		command, err := Decode(scratch)
		if err != nil {
			return
		}
		clear(scratch)
		got, want := must.Get(Decode(must.Get(command.Encode()))), must.Get(Decode(entry))
		if !proto.Equal(got.Request, want.Request) || Growth(got.Request) < 0 {
			t.Errorf("got the request %v, want %v", got.Request, want.Request)
		}
		got.Request, want.Request, want.Version = nil, nil, got.Version // Encode writes this build's version.
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
