package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/guard/admission"
	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/proxy/egress"
	"github.com/keelson/keelson/internal/kube/publish/aggregation"
	"github.com/keelson/keelson/internal/kube/server/datalevel"
	"github.com/keelson/keelson/internal/kube/server/endpointreconciler"
)

// Config says what a server serves, and to whom. It holds settings, and Run joins the parts.
type Config struct {
	// Backend stays the caller's to close.
	Backend storage.Backend
	// Overrides, Prefix, CompactEvery and Transformer are the registry's.
	Overrides    []registry.Override
	Prefix       string
	CompactEvery time.Duration
	Transformer  func(schema.GroupResource) value.Transformer

	Listener net.Listener
	// Advertised is the host and port that discovery names. Default: the listener's.
	Advertised string
	HTTP       HTTP
	// Certificate is asked at each handshake, so a new certificate needs no restart.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// TLSMinVersion defaults to 1.2, and the other two to Go's.
	TLSMinVersion   uint16
	TLSCipherSuites []uint16
	TLSCurves       []tls.CurveID

	// Dial makes the connections to nodes, workloads, webhooks and aggregated servers. Default: TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Egress takes the place of Dial for the traffic that it sends through proxies.
	Egress egress.Selector
	// Offline refuses all of those, for a copy of a cluster that mustn't touch the original.
	Offline bool
	// WrapDial, if set, sees each of those connections first, and may make or refuse it itself.
	WrapDial func(utilnet.DialFunc) utilnet.DialFunc
	// RouteToEndpoints reaches a webhook's or an aggregated server's Service at an endpoint, not at its cluster IP.
	RouteToEndpoints bool
	LocalWebhooks    LocalWebhooks
	// Intercept, if set, stands between a permitted request and its handler.
	Intercept func(http.Handler) http.Handler
	// Explain logs refused requests and warning Events.
	Explain bool

	Auth         auth.Config
	FlowControl  flowcontrol.Config
	Admission    admission.Config
	Aggregation  aggregation.Config
	Builtin      builtin.Config
	Housekeeping housekeeping.Config
	// Companion, if set, starts more controllers before the server answers. They run until ctx ends, and wait returns when they have stopped.
	Companion func(ctx context.Context, api kind.API) (wait func(), err error)
	// AsSaved is for the copy of a cluster: the server creates and repairs nothing, and says at its start what it can't read.
	AsSaved bool
	Insight Insight

	Endpoints endpointreconciler.Config
	// Hostname, if it is set, names the server's identity Lease.
	Hostname string
	Shutdown Shutdown
	// DataLevel, if set, records the API level in the store, and stops the server if others raise it too far.
	DataLevel *datalevel.Keeper
	// Switched says whether a built-in resource gets routes. By default the stable versions do, and the beta ones don't.
	Switched map[schema.GroupVersionResource]bool

	// AuditPolicy says which events go to AuditSink. Without both, nothing is audited.
	AuditPolicy audit.PolicyRuleEvaluator
	AuditSink   audit.Sink

	// ReadyChecks are added to /readyz and /healthz.
	ReadyChecks []healthz.HealthChecker
	// StoreLiveTimeout and StoreReadyTimeout are how long the health checks wait for a store. Default: 2 seconds.
	StoreLiveTimeout, StoreReadyTimeout time.Duration
	// RequestTimeout bounds every request but streams. Default: a minute.
	RequestTimeout time.Duration
	// MinWatchTime is the least that a watch without a timeout lasts. Default: half an hour.
	MinWatchTime time.Duration
	Logger       *slog.Logger
}
