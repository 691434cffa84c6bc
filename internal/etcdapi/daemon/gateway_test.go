package daemon

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
)

// OpenStack's etcd3gw parses each chunk by itself.
func TestEachChunkOfAGatewayStreamIsOneMessage(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	conn := must.Get(net.Dial("unix", m.socket))
	defer func() { must.Do(conn.Close()) }()
	const request = `{"create_request":{"key":"aw=="}}`
	must.Get(fmt.Fprintf(conn, "POST /v3/watch HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", len(request), request))
	answer := bufio.NewReader(conn)
	for must.Get(answer.ReadString('\n')) != "\r\n" {
	}
	kv := pb.NewKVClient(m.connect())
	for _, next := range []int{10, 1400, 3000, 100_000, 0} {
		var size int
		must.Get(fmt.Sscanf(must.Get(answer.ReadString('\n')), "%x", &size))
		chunk := make([]byte, size+len("\r\n"))
		must.Get(io.ReadFull(answer, chunk))
		if !json.Valid(chunk) || !strings.HasSuffix(string(chunk), "}\n\r\n") {
			t.Fatalf("a chunk of %d bytes is not one line of JSON: %.40q", size, chunk)
		}
		must.Get(kv.Put(t.Context(), &pb.PutRequest{Key: []byte("k"), Value: make([]byte, next)}))
	}
}
