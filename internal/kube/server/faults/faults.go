// Package faults makes a test plane misbehave on demand, so that a client's handling of failures can be tested.
//   - It is driven over the plane's own port, behind its authorization, so any language can use it.
//   - A fault is in force when the request for it returns, and touches only requests for resources that were permitted.
package faults

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/pipeline/rest"
)

const (
	root         = "/keelson/"
	maxRules     = 1000
	maxRuleBytes = 4 << 10
)

// An Injector holds one plane's faults. They outlast a restart of its server.
type Injector struct {
	restart func()

	mu    sync.Mutex
	rules []*rule
	// watches ends when the watches that are open now should expire.
	watches context.Context
	expire  context.CancelFunc
}

// New returns an injector without faults. It calls restart when it is asked to.
func New(restart func()) *Injector {
	in := &Injector{restart: restart}
	in.watches, in.expire = context.WithCancel(context.Background())
	return in
}

// Wrap serves the injector's own paths, and applies its faults to the requests for next.
func (in *Injector) Wrap(next http.Handler) http.Handler {
	control := http.NewServeMux()
	control.HandleFunc("POST "+root+"faults", in.add)
	control.HandleFunc("GET "+root+"faults", in.list)
	control.HandleFunc("DELETE "+root+"faults", in.clear)
	control.HandleFunc("POST "+root+"expire-watches", in.expireWatches)
	control.HandleFunc("POST "+root+"restart", in.restartServer)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch info, _ := request.RequestInfoFrom(req.Context()); {
		case info.IsResourceRequest:
			in.disturb(w, req, info, next)
		case strings.HasPrefix(req.URL.Path, root):
			control.ServeHTTP(w, req)
		default:
			next.ServeHTTP(w, req)
		}
	})
}

func (in *Injector) disturb(w http.ResponseWriter, req *http.Request, info *request.RequestInfo, next http.Handler) {
	who, _ := request.UserFrom(req.Context())
	fault, watches := in.take(who.GetName(), info)
	if fault != nil {
		select {
		case <-time.After(fault.Delay.Duration):
		case <-req.Context().Done():
			rest.WriteError(w, req, apierrors.NewTimeoutError("the request timed out during an injected delay", 0))
			return
		}
		if fault.Status != 0 {
			rest.WriteError(w, req, fault.refusal(req.Method, info))
			return
		}
	}
	if info.Verb == "watch" {
		ctx, end := context.WithCancelCause(req.Context())
		defer end(nil)
		defer context.AfterFunc(watches, func() { end(apierrors.NewResourceExpired("too old resource version: a test expired this watch")) })()
		req = req.WithContext(ctx)
	}
	next.ServeHTTP(w, req)
}

// take returns the first rule that matches, and counts the request against it.
func (in *Injector) take(user string, info *request.RequestInfo) (*rule, context.Context) {
	in.mu.Lock()
	defer in.mu.Unlock()
	i := slices.IndexFunc(in.rules, func(r *rule) bool { return r.matches(user, info) })
	if i < 0 {
		return nil, in.watches
	}
	in.rules[i].Hits++
	return in.rules[i], in.watches
}

func (in *Injector) add(w http.ResponseWriter, req *http.Request) {
	r, decoder := &rule{}, json.NewDecoder(http.MaxBytesReader(w, req.Body, maxRuleBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(r)
	if err == nil {
		err = r.check()
	}
	if err != nil {
		rest.WriteError(w, req, apierrors.NewBadRequest("the fault is refused: "+err.Error()))
		return
	}
	in.mu.Lock()
	full := len(in.rules) == maxRules
	if !full {
		in.rules = append(in.rules, r)
	}
	in.mu.Unlock()
	if full {
		rest.WriteError(w, req, apierrors.NewBadRequest("there are too many faults: delete them first"))
		return
	}
	in.list(w, req)
}

func (in *Injector) list(w http.ResponseWriter, _ *http.Request) {
	in.mu.Lock()
	rules := make([]rule, len(in.rules))
	for i, r := range in.rules {
		rules[i] = *r
	}
	in.mu.Unlock()
	responsewriters.WriteRawJSON(http.StatusOK, rules, w)
}

func (in *Injector) clear(w http.ResponseWriter, req *http.Request) {
	in.mu.Lock()
	in.rules = nil
	in.mu.Unlock()
	in.list(w, req)
}

func (in *Injector) expireWatches(http.ResponseWriter, *http.Request) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.expire()
	in.watches, in.expire = context.WithCancel(context.Background())
}

// restartServer answers once the old server takes no more requests, so the client's next one reaches the new server.
func (in *Injector) restartServer(w http.ResponseWriter, req *http.Request) {
	stopping := make(chan struct{})
	req.Context().Value(http.ServerContextKey).(*http.Server).RegisterOnShutdown(func() { close(stopping) })
	in.restart()
	select {
	case <-stopping:
	case <-req.Context().Done():
	}
	w.Header().Set("Connection", "close")
}
