package etcdapi

import (
	"expvar"
	"fmt"
	"net/http"
	"net/http/pprof"
	"net/url"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/health"
)

// MonitoringHandler serves what probes and scrapers ask for, and no data.
func (s *Server) MonitoringHandler() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(prometheus.Gatherers{s.opts.Metrics.registry, prometheus.DefaultGatherer}, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /version", ServeVersion)
	s.addProbes(mux)
	return mux
}

// ServeVersion answers /version.
func ServeVersion(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"etcdserver":%q,"etcdcluster":%q,"storage":%[2]q}`, Version, clusterVersion)
}

// serveVars leaves out the command line, which etcd shows there to anyone.
func serveVars(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	_, _ = fmt.Fprintf(w, `{"memstats":%s}`, expvar.Get("memstats"))
}

// ClientHandler serves all HTTP of a client URL.
func (s *Server) ClientHandler() http.Handler {
	mux := s.MonitoringHandler()
	mux.Handle("GET "+health.Path, health.Handler(s.report))
	mux.HandleFunc("GET /debug/vars", serveVars)
	if !s.opts.NoGateway {
		mux.HandleFunc("/v3/", s.serveGateway)
		mux.HandleFunc("/v3beta/", s.serveGateway)
	}
	if s.opts.Profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Without TLS, a web page can reach a private address through a name of its own.
		if host := (&url.URL{Host: r.Host}).Hostname(); r.TLS == nil && !allows(s.opts.Hosts, host) {
			http.Error(w, fmt.Sprintf("the host %q is not in --host-whitelist: add it, or use TLS", host), http.StatusMisdirectedRequest)
			return
		}
		s.allowOrigin(w.Header(), r.Header.Get("Origin"))
		if r.Method != http.MethodOptions {
			mux.ServeHTTP(w, r)
		}
	})
}

// report is as open as the metrics are, so it names keys and users only where the same port lets anyone read the keys.
func (s *Server) report(*http.Request) health.Report {
	report := s.member.Report()
	report.Slowest = s.slowLog.Slowest()
	if s.authEnabled() || s.opts.NoGateway {
		for i := range report.Slowest {
			report.Slowest[i].Object, report.Slowest[i].User = "", ""
		}
	}
	return report
}

func (s *Server) serveGateway(w http.ResponseWriter, r *http.Request) {
	if err := s.awaitOpen(r.Context()); err != nil {
		writeStatus(w, status.Convert(toStatus(err)))
	} else if s.opts.Auth.ClientCertAuth && s.authEnabled() && hasCommonName(r) {
		http.Error(w, "CommonName of client sending a request against gateway will be ignored and not used as expected", http.StatusBadRequest)
	} else if _, pattern := s.gateway.Handler(r); pattern == "" {
		writeStatus(w, status.New(codes.NotFound, http.StatusText(http.StatusNotFound)))
	} else {
		s.gateway.ServeHTTP(w, r)
	}
}

func hasCommonName(r *http.Request) bool {
	return r.TLS != nil && len(r.TLS.VerifiedChains) > 0 && r.TLS.VerifiedChains[0][0].Subject.CommonName != ""
}

func (s *Server) allowOrigin(h http.Header, origin string) {
	if allows(s.opts.Origins, "*") {
		origin = "*"
	} else if !allows(s.opts.Origins, origin) {
		return
	}
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Allow-Methods", "POST, GET, OPTIONS, PUT, DELETE")
	h.Set("Access-Control-Allow-Headers", "accept, content-type, authorization")
}

func allows(list []string, name string) bool {
	return len(list) == 0 || slices.Contains(list, "*") || slices.Contains(list, name)
}
