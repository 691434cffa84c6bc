package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/keelson/keelson/internal/kube/guard/auth"
)

// Limits on one connection.
const (
	maxHeaderBytes = 1 << 20
	// maxStreams is high because a client multiplexes all its watches over one connection.
	maxStreams = 1000
	// headerTimeout covers the TLS handshake too.
	headerTimeout = 32 * time.Second
	idleTimeout   = 90 * time.Second
	// stalledWriteTimeout drops an HTTP/2 connection whose peer has stopped reading.
	stalledWriteTimeout = time.Minute
	// The windows let nearly every request body arrive without waiting for flow control.
	streamWindow     = 256 << 10
	connectionWindow = 16 * streamWindow
	// frameSize is what each connection may have to buffer.
	frameSize = 256 << 10
)

// newHTTPServer serves TLS only.
func newHTTPServer(cfg Config, handler http.Handler) *http.Server {
	return &http.Server{
		Handler:     handler,
		Protocols:   cfg.HTTP.protocols(),
		BaseContext: func(net.Listener) context.Context { return cfg.baseContext() },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return auth.ConnContext(context.WithValue(ctx, connKey{}, conn), conn)
		},
		ConnState: gatherForHTTP2,
		TLSConfig: &tls.Config{
			MinVersion:       cmp.Or(cfg.TLSMinVersion, tls.VersionTLS12),
			CipherSuites:     cfg.TLSCipherSuites,
			CurvePreferences: cfg.TLSCurves,
			GetCertificate:   cfg.Certificate,
			// The authenticator verifies, so that a bad certificate gets a 401 and a token still works.
			ClientAuth: tls.RequestClientCert,
			// Small first records help a browser to paint; here they only cost system calls.
			DynamicRecordSizingDisabled: true,
		},
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          cmp.Or(cfg.HTTP.MaxStreams, maxStreams),
			MaxReadFrameSize:              frameSize,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: connectionWindow,
			// Each answer has an audit ID of its own, which would only churn a table of headers on every connection. 0 means the default.
			MaxEncoderHeaderTableSize: 1,
			WriteByteTimeout:          stalledWriteTimeout,
		},
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		// What net/http logs is what strangers do, such as a port probe's failed handshake.
		ErrorLog: slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelDebug),
	}
}
