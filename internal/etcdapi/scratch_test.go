package etcdapi

import (
	"fmt"
	"math/rand/v2"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

// Each answer is looked at only after later ones have used the same memory.
func TestRangesThroughAScratchAreThePlainOnes(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		const keys = 100
		source := rand.NewChaCha8([32]byte{})
		random, m := rand.New(source), sim.NewCluster(t, 1, 1, store.Config{}).Leader().Member()
		s := must.Get(New(m, Options{}))
		defer s.Shutdown(t.Context())
		key := func(i int) []byte { return fmt.Appendf(nil, "%03d", i) }
		for _, i := range random.Perm(keys) {
			value := make([]byte, i*i*i/3)
			must.Get(source.Read(value))
			must.Get(m.Put(t.Context(), &pb.PutRequest{Key: key(i), Value: value}))
		}
		if size := m.Status().Size; size < 3*maxScratch/2 {
			t.Fatalf("%d bytes would all fit in a scratch", size)
		}
		answers := map[*pb.RangeRequest]mem.BufferSlice{}
		for i := range 30 {
			r := &pb.RangeRequest{Key: key(i * random.IntN(4)), RangeEnd: key(keys - random.IntN(1+3*i)), SortTarget: pb.RangeRequest_SortTarget(i % 5)}
			answer := must.Get(s.encodeRanges(t.Context(), r, &grpc.UnaryServerInfo{FullMethod: pb.KV_Range_FullMethodName}, nil))
			answers[r] = must.Get(codec{s.opts.Metrics}.Marshal(answer))
		}
		for r, data := range answers {
			got := &pb.RangeResponse{}
			if must.Pass(t, proto.Unmarshal(data.Materialize(), got)); !proto.Equal(got, must.Get(m.Range(t.Context(), r))) {
				t.Fatalf("%v: the answer differs from the member's", r)
			}
		}
	})
}
