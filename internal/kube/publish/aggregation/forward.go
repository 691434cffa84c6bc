package aggregation

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/util/proxy"
	"k8s.io/client-go/transport"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/trace"
)

// Before passes on the requests for aggregated versions, and leaves the rest to local. Each must be authorized.
func (a *Aggregator) Before(local http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if b := a.backendFor(req.URL.Path); b != nil {
			b.forward(w, req)
		} else {
			local.ServeHTTP(w, req)
		}
	})
}

// Upgrades reports whether a request asks an aggregated server for a connection of its own, such as a console.
func (a *Aggregator) Upgrades(req *http.Request) bool {
	return httpstream.IsUpgradeRequest(req) && a.backendFor(req.URL.Path) != nil
}

func (a *Aggregator) backendFor(path string) *backend {
	below, named := strings.CutPrefix(path, "/apis/")
	if !named {
		return nil
	}
	group, below, _ := strings.Cut(below, "/")
	version, _, _ := strings.Cut(below, "/")
	return (*a.backends.Load())[schema.GroupVersion{Group: group, Version: version}]
}

func (b *backend) forward(w http.ResponseWriter, req *http.Request) {
	if !b.available.Load() {
		http.Error(w, "service unavailable", http.StatusServiceUnavailable)
		return
	}
	target, err := b.endpoint()
	if err != nil {
		http.Error(w, "service unavailable: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	// The query is encoded anew, so that the backend reads what the authorizer did.
	target.Path, target.RawQuery = req.URL.Path, req.URL.Query().Encode()
	req, cancel := proxy.NewRequestForProxy(target, req)
	defer cancel()
	who, _ := request.UserFrom(req.Context())
	transport.SetAuthProxyHeaders(req, who.GetName(), who.GetUID(), who.GetGroups(), who.GetExtra())
	keepIdentity(req.Header)

	f := b.verified.Forwarder(target, req)
	f.RejectForwardingRedirects = !b.cfg.ForwardRedirects
	defer trace.EndStep(req.Context(), trace.Aggregated)
	if info, _ := request.RequestInfoFrom(req.Context()); info.Verb == "watch" { // Its initial events are the other server's cost.
		flowcontrol.SeatOf(req.Context()).Leave()
	}
	if f.ServeHTTP(w, req); f.Err != nil {
		http.Error(w, f.Err.Error(), http.StatusServiceUnavailable)
	}
}

// keepIdentity keeps a client from naming an identity header in Connection, for which a proxy would drop it.
func keepIdentity(header http.Header) {
	if header.Get("Upgrade") == "" {
		header.Del("Connection")
	} else {
		header.Set("Connection", "Upgrade")
	}
}
