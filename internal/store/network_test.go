package store_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/peer"
)

func TestClusterOverTLS(t *testing.T) {
	certified := httptest.NewTLSServer(nil) // Only for its certificate.
	certified.Close()
	initial := map[string][]string{}
	configure := func(name string) store.Config {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must.Pass(t, err)
		initial[name] = []string{"https://" + l.Addr().String()}
		return store.Config{Dir: "/data", FS: sim.NewDisk(1), Name: name, InitialCluster: initial, Transport: peer.NewHTTP(peer.Options{
			Listeners: []net.Listener{tls.NewListener(l, certified.TLS)},
			ClientTLS: func() *tls.Config { return certified.Client().Transport.(*http.Transport).TLSClientConfig },
		})}
	}
	first := start(t, configure("first"))
	value := strings.Repeat("v", 1<<20)
	put(t, first, "k", value)

	cfg := configure("second")
	cfg.Join = true
	must.Pass(t, failure(first.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: initial["second"], IsLearner: true})))
	second := start(t, cfg)
	want(t, "the value from the snapshot", get(t, second, "k") == value, true)
	for i := range 3 {
		put(t, second, "k", fmt.Sprint(value, i))
		want(t, "the forwarded value", get(t, first, "k") == fmt.Sprint(value, i), true)
	}
	want(t, "TTL", renew(t, second, grant(t, second, "leased", 600)), 600)

	must.Pass(t, failure(first.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: second.ID()})))
	<-second.Done()
	wantError(t, second.Err(), store.ErrRemoved)
}
