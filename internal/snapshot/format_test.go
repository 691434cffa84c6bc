package snapshot

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
)

func TestVersionsAreEncodedAsProtobufDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	number := func() int64 { return int64(random.Uint64() >> random.IntN(80)) }
	text := func() []byte { return bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(3)*random.IntN(200)) }
	var key, value []byte
	for range 2000 {
		kv := &mvccpb.KeyValue{Key: text(), CreateRevision: number(), ModRevision: number(), Version: number(), Value: text(), Lease: number()}
		if key, value = encodeVersion(key, value, kv, 1); kv.Version == 0 {
			kv = &mvccpb.KeyValue{Key: kv.Key}
		}
		if want := must.Get(proto.Marshal(kv)); !bytes.Equal(value, want) {
			t.Fatalf("%v is %x, want %x", kv, value, want)
		}
	}
}
