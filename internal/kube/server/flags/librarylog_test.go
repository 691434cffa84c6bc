package flags

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/gorilla/websocket"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"
	"k8s.io/streaming/pkg/httpstream/wsstream"
)

// lines passes on each line of a log.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestEndOfASessionIsNoError(t *testing.T) {
	log := make(lines, 100)
	logger := logr.FromSlogHandler(libraryLog{Handler: slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		session := wsstream.NewConn(wsstream.NewDefaultChannelProtocols([]wsstream.ChannelType{wsstream.WriteChannel}))
		if _, _, err := session.Open(w, req.WithContext(klog.NewContext(req.Context(), logger))); err == nil {
			_ = session.Close() // As when a command has ended.
		}
	}))
	defer server.Close()
	client, _, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(server.URL, "http"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	if line := <-log; !strings.Contains(line, "level=DEBUG") {
		t.Errorf("got %s", line)
	}
}

func TestAMalformedQueryIsNoError(t *testing.T) {
	log := make(lines, 100)
	defer klog.CaptureState().Restore()
	klog.SetSlogLogger(slog.New(libraryLog{Handler: slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})}))
	parser := request.RequestInfoFactory{APIPrefixes: sets.NewString("api"), GrouplessAPIPrefixes: sets.NewString("api")}
	if _, err := parser.NewRequestInfo(httptest.NewRequest(http.MethodGet, "/api/v1/pods?fieldSelector=a", nil)); err != nil {
		t.Fatal(err)
	}
	if line := <-log; !strings.Contains(line, "level=DEBUG") {
		t.Errorf("got %s", line)
	}
}
