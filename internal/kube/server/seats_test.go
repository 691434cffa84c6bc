package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
)

const asStaff = "Impersonate-User: ann"

func withSeats(cfg *server.Config) {
	cfg.FlowControl, cfg.Auth.Authorization.Modes = flowcontrol.Config{Reads: 400, Writes: 200}, []string{"AlwaysAllow"}
}

// awaitSeats waits until the users that are no administrators hold that many.
func (c *cluster) awaitSeats(seats int) {
	c.Helper()
	c.await("GET /metrics", fmt.Sprintf(`current_executing_seats\{flow_schema="global-default",priority_level="global-default"\} %d\n`, seats))
}

// stall makes a request as ann, and reads no more than a small window of its answer.
func (c *cluster) stall(path string) io.ReadCloser {
	transport := &http.Transport{
		TLSClientConfig: must.Get(rest.TLSConfigFor(c.admin)), ForceAttemptHTTP2: true, DisableCompression: true,
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10},
	}
	c.Cleanup(transport.CloseIdleConnections)
	req := must.Get(http.NewRequestWithContext(c.Context(), http.MethodGet, c.admin.Host+path, nil))
	req.Header.Set("Impersonate-User", "ann")
	return must.Get(transport.RoundTrip(req)).Body
}

func TestLargeReadsTakeSeatsByTheirCost(t *testing.T) {
	c := startCluster(t, func(_ *cluster, cfg *server.Config) { withSeats(cfg) })
	c.want(`POST `+core+`configmaps {"metadata":{"name":"large"},"data":{"a":"`+strings.Repeat("a", 450_000)+`"}}`, `^201 `)

	list := c.stall(core + "configmaps")
	c.awaitSeats(5)
	_ = list.Close()
	c.awaitSeats(0)

	watch := c.stall(core + "configmaps?watch=true")
	defer func() { _ = watch.Close() }()
	c.awaitSeats(5)
	must.Get(io.ReadFull(watch, make([]byte, 450_000)))
	c.awaitSeats(0)
}

func TestDeadlineFreesTheSeatOfAStuckRequest(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	c := startCluster(t, func(_ *cluster, cfg *server.Config) {
		withSeats(cfg)
		cfg.ReadyChecks = append(cfg.ReadyChecks, healthz.NamedCheck("stuck", func(*http.Request) error {
			<-release // It heeds no context.
			return nil
		}))
	})
	c.want("GET /version", `^200 `, asStaff)
	c.want("GET /readyz/stuck?timeout=100ms", `^504 `, asStaff)
	c.awaitSeats(0)
}

func TestUpgradeToAnAggregatedServerOutlastsTheDeadline(t *testing.T) {
	const timeout = 2 * time.Second
	c := startCluster(t, func(_ *cluster, cfg *server.Config) {
		withSeats(cfg)
		auditTo(cfg, auditinternal.LevelMetadata, func(*auditinternal.Event) {})
	})
	const plum = "/apis/" + orchardVersion + "/namespaces/default/plums/vm"
	o := c.startOrchard(allVerbs)
	o.HandleFunc(plum+"/mute", func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() })
	o.HandleFunc(plum+"/console", func(w http.ResponseWriter, req *http.Request) {
		conn := must.Get(new(websocket.Upgrader).Upgrade(w, req, nil))
		_, said, _ := conn.ReadMessage()
		_, _ = conn.WriteMessage(websocket.TextMessage, said), conn.Close()
	})
	dialer := websocket.Dialer{TLSClientConfig: must.Get(rest.TLSConfigFor(c.admin))}
	dial := func(subresource string) (*websocket.Conn, error) {
		address := strings.Replace(c.admin.Host, "https", "wss", 1) + plum + subresource + "?timeout=" + timeout.String()
		conn, _, err := dialer.Dial(address, http.Header{"Impersonate-User": {"ann"}})
		return conn, err
	}
	console := must.Get(dial("/console"))
	defer func() { _ = console.Close() }()
	c.awaitSeats(0)
	if _, err := dial("/mute"); err == nil { // This outlasts the console's deadline.
		t.Error("an upgrade that was never answered succeeded")
	}
	must.Pass(t, console.WriteMessage(websocket.TextMessage, []byte("still there")))
	if said := string(next(console)); said != "still there" {
		t.Errorf("the console said %q", said)
	}
}
