package store

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/keelson/keelson/compat/harness"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the generated requests")
	steps = flag.Int("steps", 1500, "number of generated requests")
)

// sides are etcd's and Keelson's.
type sides[T any] [2]T

// comparison sends each request to both stores, and fails at the first difference.
type comparison struct {
	*generator
	t         *testing.T
	conns     sides[*grpc.ClientConn]
	watches   sides[*watchLog]
	live      map[int64]bool
	compacted int64
}

func TestSameAnswersAsEtcd(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " members"), func(t *testing.T) {
			t.Parallel()
			members := startCluster(t, size, "--unsafe-no-fsync")
			follower := members[(leaderOf(t, members)+1)%size]
			c := &comparison{t: t, generator: &generator{rand.New(rand.NewPCG(*seed, uint64(size))), 1}, live: map[int64]bool{}}
			for i, url := range []string{harness.StartEtcd(t, "--unsafe-no-fsync").URL, follower.url} {
				c.conns[i] = dial(t, url)
				c.watches[i] = openWatchLog(t, c.conns[i])
			}
			// etcd reports progress only to a stream that has a watch. This one is never cancelled.
			c.createWatch(&pb.WatchCreateRequest{Key: []byte{0}, RangeEnd: []byte{0}, PrevKv: true})
			clear(c.live)
			for range *steps {
				c.step()
			}
			c.compareEvents()
			wantEqualHashes(t, members)
		})
	}
}

func (c *comparison) step() {
	switch n := c.IntN(200); {
	case n < 40:
		ask[pb.RangeResponse](c, pb.KV_Range_FullMethodName, c.read())
	case n < 50:
		r := c.read()
		c.same(r, func(i int) (proto.Message, error) { return c.streamRange(i, r) })
	case n < 90:
		ask[pb.PutResponse](c, pb.KV_Put_FullMethodName, c.put())
	case n < 98:
		ask[pb.DeleteRangeResponse](c, pb.KV_DeleteRange_FullMethodName, c.remove())
	case n < 168:
		ask[pb.TxnResponse](c, pb.KV_Txn_FullMethodName, c.txn(2, c.oneIn(2)))
	case n < 192:
		c.leaseStep()
	case n < 197:
		c.createWatch(c.watch())
	case n < 199 && len(c.live) > 0:
		c.compareEvents()
		c.cancelWatch(pick(c.generator, slices.Sorted(maps.Keys(c.live))...))
	default:
		c.compareEvents()
		r := &pb.CompactionRequest{Revision: c.someRevision(), Physical: true}
		if ask[pb.CompactionResponse](c, pb.KV_Compact_FullMethodName, r) {
			c.compacted = r.Revision
		}
	}
}

func (c *comparison) leaseStep() {
	switch id := c.lease(); c.IntN(6) {
	case 0, 1:
		ask[pb.LeaseGrantResponse](c, pb.Lease_LeaseGrant_FullMethodName, &pb.LeaseGrantRequest{ID: id, TTL: pick(c.generator, int64(9000), 90000, 1<<40)})
	case 2:
		ask[pb.LeaseRevokeResponse](c, pb.Lease_LeaseRevoke_FullMethodName, &pb.LeaseRevokeRequest{ID: id})
	case 3:
		ask[pb.LeaseTimeToLiveResponse](c, pb.Lease_LeaseTimeToLive_FullMethodName, &pb.LeaseTimeToLiveRequest{ID: id, Keys: c.oneIn(2)})
	case 4:
		ask[pb.LeaseLeasesResponse](c, pb.Lease_LeaseLeases_FullMethodName, &pb.LeaseLeasesRequest{})
	case 5:
		r := &pb.LeaseKeepAliveRequest{ID: id}
		c.same(r, func(i int) (proto.Message, error) {
			stream := harness.Must(pb.NewLeaseClient(c.conns[i]).LeaseKeepAlive(c.t.Context()))(c.t)
			harness.Must(0, errors.Join(stream.Send(r), stream.CloseSend()))(c.t)
			return stream.Recv()
		})
	}
}

// streamRange merges the chunks, whose sizes are the server's choice.
func (c *comparison) streamRange(side int, r *pb.RangeRequest) (proto.Message, error) {
	// etcd sorts each chunk by itself, and then miscounts.
	if r.Limit = max(r.Limit, 0); r.SortOrder == pb.RangeRequest_NONE {
		r.SortTarget = pb.RangeRequest_KEY
	}
	stream := harness.Must(pb.NewKVClient(c.conns[side]).RangeStream(c.t.Context(), r))(c.t)
	whole := &pb.RangeResponse{}
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return whole, nil
		} else if err != nil {
			return nil, err
		}
		proto.Merge(whole, chunk.RangeResponse)
	}
}

// ask compares a unary call, and reports whether it succeeded.
func ask[R any, P interface {
	*R
	proto.Message
}](c *comparison, method string, request proto.Message) bool {
	return c.same(request, func(i int) (proto.Message, error) {
		resp := P(new(R))
		return resp, c.conns[i].Invoke(c.t.Context(), method, request, resp)
	}) != nil
}

var likeness = gocmp.Options{
	protocmp.Transform(),
	protocmp.IgnoreFields(&pb.ResponseHeader{}, "cluster_id", "member_id", "raft_term"),
}

// same returns the answer that both gave, or nil if they refused alike.
func (c *comparison) same(request proto.Message, call func(side int) (proto.Message, error)) proto.Message {
	var answers sides[proto.Message]
	var refusals sides[string]
	for i := range answers {
		if answer, err := call(i); err != nil {
			refusals[i] = err.Error()
		} else {
			dropKeysOnlyLeases(request, answer)
			answers[i] = settled(answer)
		}
	}
	if diff := gocmp.Diff(refusals[0], refusals[1]) + gocmp.Diff(answers[0], answers[1], likeness); diff != "" {
		c.t.Fatalf("seed %d, at revision %d: %T{%[3]v}\n-etcd +keelson:\n%s", *seed, c.revision, request, diff)
	}
	if answer, ok := answers[0].(interface{ GetHeader() *pb.ResponseHeader }); ok {
		c.revision = max(c.revision, answer.GetHeader().GetRevision())
	}
	return answers[0]
}

// settled takes out what depends on the clock or on the order of a map.
func settled(answer proto.Message) proto.Message {
	switch answer := answer.(type) {
	case *pb.LeaseTimeToLiveResponse:
		answer.TTL = min(answer.TTL, 1)
		slices.SortFunc(answer.Keys, bytes.Compare)
	case *pb.LeaseLeasesResponse:
		slices.SortFunc(answer.Leases, func(a, b *pb.LeaseStatus) int { return cmp.Compare(a.ID, b.ID) })
	}
	return answer
}

// dropKeysOnlyLeases takes out the leases that etcd 3.7 forgets, and that Keelson gives as earlier releases did.
func dropKeysOnlyLeases(request, answer proto.Message) {
	switch r := request.(type) {
	case *pb.RangeRequest:
		if r.KeysOnly && r.SortTarget != pb.RangeRequest_VALUE {
			for _, kv := range answer.(*pb.RangeResponse).Kvs {
				kv.Lease = 0
			}
		}
	case *pb.TxnRequest:
		txn, ops := answer.(*pb.TxnResponse), r.Failure
		if txn.Succeeded {
			ops = r.Success
		}
		for i, response := range txn.Responses {
			if read := response.GetResponseRange(); read != nil {
				dropKeysOnlyLeases(ops[i].GetRequestRange(), read)
			} else if nested := response.GetResponseTxn(); nested != nil {
				dropKeysOnlyLeases(ops[i].GetRequestTxn(), nested)
			}
		}
	}
}
