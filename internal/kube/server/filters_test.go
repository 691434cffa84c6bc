package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/must"
)

// eachProtocol serves h over HTTP/1.1, and then over HTTP/2.
func eachProtocol(t *testing.T, h http.Handler, test func(*testing.T, *httptest.Server)) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2"} {
		t.Run(protocol, func(t *testing.T) {
			s := httptest.NewUnstartedServer(h)
			s.EnableHTTP2 = protocol == "HTTP/2"
			s.StartTLS()
			defer s.Close()
			test(t, s)
		})
	}
}

func fetch(s *httptest.Server, path string) (string, error) {
	resp, err := s.Client().Get(s.URL + path)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

type lineWriter chan string

func (w lineWriter) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}

func TestPanicEndsOnlyItsRequest(t *testing.T) {
	logged := make(lineWriter, 8)
	handler := withRecovery(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, "answer")
		if req.URL.Path == "/panic" {
			_ = http.NewResponseController(w).Flush()
			panic("broken")
		}
	}), slog.New(slog.NewTextHandler(logged, nil)))

	eachProtocol(t, handler, func(t *testing.T, s *httptest.Server) {
		if body, err := fetch(s, "/panic"); err == nil {
			t.Errorf("half an answer, %q, looked whole", body)
		}
		if line := <-logged; !strings.Contains(line, "panic=broken") {
			t.Errorf("logged %s", line)
		}
		if body, err := fetch(s, "/"); body != "answer" || err != nil {
			t.Errorf("the next request got %q, %v", body, err)
		}
	})
}

func endAfter(limit time.Duration, h http.Handler) http.Handler {
	e := ending{newDrain(Shutdown{}), limit, func(*http.Request) bool { return false }, slog.New(slog.DiscardHandler)}
	return withEndableStream(filters.WithRequestInfo(e.wrap(h), &request.RequestInfoFactory{}))
}

func TestStuckHandlerIsAnsweredFor(t *testing.T) {
	release, late := make(chan struct{}), make(chan error)
	stuck := endAfter(time.Minute, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("X-Own", "set")
		if req.URL.Path == "/stuck" {
			<-release
			_, err := io.WriteString(w, "too late")
			late <- err
		}
	}))
	eachProtocol(t, stuck, func(t *testing.T, s *httptest.Server) {
		resp := must.Get(s.Client().Post(s.URL+"/stuck?timeout=1ms", "text/plain", strings.NewReader("unread")))
		body, err := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if resp.StatusCode != http.StatusGatewayTimeout || err != nil || resp.ProtoMajor == 1 && !json.Valid(body) || resp.Header.Get("X-Own") != "" {
			t.Errorf("got %s, %v, %q, %v", resp.Status, resp.Header, body, err)
		}
		resp = must.Get(s.Client().Get(s.URL))
		if _ = resp.Body.Close(); resp.StatusCode != http.StatusOK || resp.Header.Get("X-Own") != "set" {
			t.Errorf("the next request got %s, %v", resp.Status, resp.Header)
		}
		release <- struct{}{}
		if err := <-late; !errors.Is(err, http.ErrHandlerTimeout) {
			t.Errorf("the handler's own answer gave %v", err)
		}
	})
}

// BenchmarkDeadline is what every request pays for its deadline.
func BenchmarkDeadline(b *testing.B) {
	h := endAfter(time.Minute, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "application/json") }))
	w, req := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	b.ReportAllocs()
	for b.Loop() {
		h.ServeHTTP(w, req)
	}
}

func TestDeadlineFreesAHandlerFromAStalledBody(t *testing.T) {
	readErr := make(chan error, 1)
	reader := endAfter(10*time.Millisecond, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_, err := io.ReadAll(req.Body)
		readErr <- err
	}))

	eachProtocol(t, reader, func(t *testing.T, s *httptest.Server) {
		body, sender := io.Pipe()
		defer func() { _ = sender.Close() }()
		go func() {
			if resp, err := s.Client().Post(s.URL, "text/plain", body); err == nil {
				_ = resp.Body.Close()
			}
		}()
		_, _ = io.WriteString(sender, "the start of a body")
		if <-readErr == nil {
			t.Error("a body that never ended was read whole")
		}
	})
}

func TestConnectionOutlivesARequestThatTimedOut(t *testing.T) {
	slow := endAfter(time.Minute, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		if req.URL.Query().Has("timeout") {
			<-req.Context().Done()
			time.Sleep(20 * time.Millisecond) // Gives the cut-off time to do harm.
		}
		_, _ = fmt.Fprint(w, req.Context().Err())
	}))

	eachProtocol(t, slow, func(t *testing.T, s *httptest.Server) {
		for _, body := range []string{"", "a body"} {
			resp, err := s.Client().Post(s.URL+"?timeout=20ms", "text/plain", strings.NewReader(body))
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
			if ended, err := fetch(s, "/"); ended != "<nil>" || err != nil {
				t.Errorf("after %q, the next request began with %q, %v", body, ended, err)
			}
		}
	})
}
