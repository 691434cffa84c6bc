package server

import (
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

func TestDeadlineFreesAHandlerFromAStalledBody(t *testing.T) {
	readErr := make(chan error, 1)
	reader := withEnding(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_, err := io.ReadAll(req.Body)
		readErr <- err
	}), newDrain(Shutdown{}), 10*time.Millisecond)
	handler := filters.WithRequestInfo(reader, &request.RequestInfoFactory{})

	eachProtocol(t, handler, func(t *testing.T, s *httptest.Server) {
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
	slow := withEnding(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		if req.URL.Query().Has("timeout") {
			<-req.Context().Done()
			time.Sleep(20 * time.Millisecond) // Gives the cut-off time to do harm.
		}
		_, _ = fmt.Fprint(w, req.Context().Err())
	}), newDrain(Shutdown{}), time.Minute)

	eachProtocol(t, filters.WithRequestInfo(slow, &request.RequestInfoFactory{}), func(t *testing.T, s *httptest.Server) {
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
