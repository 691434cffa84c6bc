package server_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"net/http"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
)

func TestClientThatSendsBeforeItReadsLearnsThatItsBodyIsTooLarge(t *testing.T) {
	config := servertest.Start(t)
	req := must.Get(http.NewRequest(http.MethodPost, config.Host+"/api/v1/namespaces/default/configmaps", bytes.NewReader(make([]byte, 8<<20))))
	req.Header.Set("Content-Type", "application/json")
	var err error
	for range 5 { // The server waits only a second for the rest, which a loaded machine may overrun.
		conn := must.Get(tls.Dial("tcp", req.Host, must.Get(rest.TLSConfigFor(config))))
		t.Cleanup(func() { _ = conn.Close() })
		req.Body = must.Get(req.GetBody())
		if err = req.Write(conn); err != nil {
			continue
		}
		if answer := must.Get(http.ReadResponse(bufio.NewReader(conn), req)); answer.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("got %s", answer.Status)
		}
		return
	}
	t.Errorf("the body can't be sent: %v", err)
}
