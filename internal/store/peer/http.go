package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The protocol is HTTP/1.1. A call is a POST to callPath + method. Raft's
// messages flow one way over a connection that is upgraded at streamPath.
// Both carry the sender's and the addressee's identity in headers.
const (
	streamPath = "/keelson/v1/raft"
	callPath   = "/keelson/v1/call/"
	upgradeTo  = "keelson-raft"

	clusterHeader = "Keelson-Cluster"
	fromHeader    = "Keelson-From"
	toHeader      = "Keelson-To"
	urlHeader     = "Keelson-Peer-Url"

	maxAnswerBytes = 256 << 20
	maxErrorBytes  = 1 << 10
	dialTimeout    = 3 * time.Second
	idleTimeout    = time.Minute
)

// Options configure the HTTP transport.
type Options struct {
	// Listeners accept peers, and are closed with the transport. Wrap those of https URLs with tls.NewListener.
	Listeners []net.Listener
	// ClientTLS is asked at each dial of an https URL, so that new certificates take effect.
	ClientTLS func() *tls.Config
	// OnlyTLS says that this member takes no peer without TLS. It then never falls back from a URL with TLS on one without.
	OnlyTLS bool
	// Other serves all other paths, such as /version. Nil means 404.
	Other  http.Handler
	Logger *slog.Logger
}

// HTTP is the Transport of a real cluster.
type HTTP struct {
	opts    Options
	server  *http.Server
	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	self    Address
	handler Handler
	clients map[string]*http.Transport // By peer URLs.
	outlets map[uint64]*outlet
}

// NewHTTP starts to listen. Until Serve, peers are told to come back later.
func NewHTTP(opts Options) *HTTP {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	t := &HTTP{opts: opts, clients: map[string]*http.Transport{}, outlets: map[uint64]*outlet{}}
	t.life, t.stop = context.WithCancel(context.Background())
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+streamPath, t.admitting(t.serveStream))
	mux.HandleFunc("POST "+callPath+"{method}", t.admitting(serveCall))
	if opts.Other != nil {
		mux.Handle("/", opts.Other)
	}
	t.server = &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * idleTimeout, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(sparingLog{opts.Logger.Handler(), rate.NewLimiter(1, 10)}, slog.LevelWarn),
	}
	for _, l := range opts.Listeners {
		t.workers.Go(func() {
			if err := t.server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				opts.Logger.Error("no longer listening for peers", "address", l.Addr().String(), "error", err)
			}
		})
	}
	return t
}

// A sparingLog keeps a port scanner, or a machine with stale keys, from flooding the log with failed handshakes.
type sparingLog struct {
	slog.Handler
	lines *rate.Limiter
}

func (l sparingLog) Handle(ctx context.Context, record slog.Record) error {
	if !l.lines.Allow() {
		return nil
	}
	return l.Handler.Handle(ctx, record)
}

// Serve is Transport's.
func (t *HTTP) Serve(self Address, h Handler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.self, t.handler = self, h
}

func (t *HTTP) served() (Address, Handler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.self, t.handler
}

// Close is Transport's.
func (t *HTTP) Close() error {
	t.mu.Lock()
	t.stop()
	for _, c := range t.clients {
		c.CloseIdleConnections()
	}
	t.mu.Unlock()
	err := t.server.Close()
	t.workers.Wait()
	return err
}

// admitting passes on only the requests that are for this member and that it admits.
func (t *HTTP) admitting(next func(http.ResponseWriter, *http.Request, Handler, Address)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		cluster, errCluster := strconv.ParseUint(r.Header.Get(clusterHeader), 16, 64)
		id, errFrom := strconv.ParseUint(r.Header.Get(fromHeader), 16, 64)
		to, errTo := strconv.ParseUint(r.Header.Get(toHeader), 16, 64)
		from := Address{Cluster: cluster, ID: id, URLs: r.Header.Values(urlHeader)}
		self, h := t.served()
		if errors.Join(errCluster, errFrom, errTo) != nil {
			http.Error(w, "this port is for members of a Keelson cluster", http.StatusBadRequest)
		} else if h == nil {
			http.Error(w, "the member is starting", http.StatusServiceUnavailable)
		} else if err := h.Admit(from); err != nil {
			refuse(w, err)
		} else if to != 0 && to != self.ID {
			http.Error(w, fmt.Sprintf("this is member %x, not %x", self.ID, to), http.StatusMisdirectedRequest)
		} else {
			next(w, r, h, from)
		}
	}
}

func refuse(w http.ResponseWriter, err error) {
	code := http.StatusInternalServerError
	if errors.Is(err, ErrRemoved) {
		code = http.StatusGone
	} else if errors.Is(err, ErrOtherCluster) {
		code = http.StatusPreconditionFailed
	}
	http.Error(w, err.Error(), code)
}

func refusalIn(resp *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // The status says enough without it.
	message := strings.TrimSpace(string(text))
	switch {
	case resp.StatusCode == http.StatusGone && message == ErrRemoved.Error(): // A proxy's 410 must not stop a member.
		return ErrRemoved
	case resp.StatusCode == http.StatusPreconditionFailed:
		return ErrOtherCluster
	}
	return fmt.Errorf("the peer answered %s: %q", resp.Status, message)
}

func serveCall(w http.ResponseWriter, r *http.Request, h Handler, from Address) {
	answer, err := h.Answer(r.Context(), from, r.PathValue("method"), &timedReader{r.Body, http.NewResponseController(w)})
	if err != nil {
		refuse(w, err)
		return
	}
	_, _ = w.Write(answer) // The caller notices a broken connection by itself.
}

// timedReader fails when the sender has been silent for idleTimeout.
type timedReader struct {
	io.Reader
	conn *http.ResponseController
}

func (r *timedReader) Read(p []byte) (int, error) {
	if err := r.conn.SetReadDeadline(time.Now().Add(idleTimeout)); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// Call is Transport's.
func (t *HTTP) Call(ctx context.Context, to Address, method string, body io.Reader) (answer []byte, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://peer"+callPath+method, body)
	if err != nil {
		return nil, err
	}
	resp, err := t.roundTrip(to, req)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, resp.Body.Close()) }()
	if resp.StatusCode != http.StatusOK {
		return nil, refusalIn(resp)
	}
	return io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxAnswerBytes))
}

func (t *HTTP) roundTrip(to Address, req *http.Request) (*http.Response, error) {
	key := strings.Join(to.URLs, ",")
	t.mu.Lock()
	self, client := t.self, t.clients[key]
	if client == nil {
		client = &http.Transport{
			DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return t.dial(ctx, to.URLs) },
			MaxIdleConnsPerHost: 32, MaxConnsPerHost: 256, IdleConnTimeout: idleTimeout, DisableCompression: true,
		}
		t.clients[key] = client
	}
	t.mu.Unlock()
	req.Header.Set(clusterHeader, strconv.FormatUint(to.Cluster, 16))
	req.Header.Set(fromHeader, strconv.FormatUint(self.ID, 16))
	req.Header.Set(toHeader, strconv.FormatUint(to.ID, 16))
	req.Header[urlHeader] = self.URLs
	return client.RoundTrip(req)
}

// dial connects to the first URL that answers.
func (t *HTTP) dial(ctx context.Context, urls []string) (net.Conn, error) {
	var failures []error
	for _, u := range urls {
		if t.opts.OnlyTLS && isSecure(urls[0]) && !isSecure(u) {
			continue
		}
		conn, err := t.dialURL(ctx, u)
		if err == nil {
			return conn, nil
		}
		failures = append(failures, err)
	}
	return nil, cmp.Or(errors.Join(failures...), errors.New("the member has no peer URL"))
}

func isSecure(url string) bool {
	return strings.HasPrefix(url, "https:") || strings.HasPrefix(url, "unixs:")
}

func (t *HTTP) dialURL(ctx context.Context, raw string) (net.Conn, error) {
	u, err := url.Parse(raw)
	if err != nil {
		return nil, err
	}
	network, address := "tcp", u.Host
	if u.Scheme == "unix" || u.Scheme == "unixs" {
		network, address = "unix", u.Host+u.Path
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	if !isSecure(raw) {
		return dialer.DialContext(ctx, network, address)
	}
	secure := &tls.Dialer{NetDialer: dialer}
	if t.opts.ClientTLS != nil {
		secure.Config = t.opts.ClientTLS()
	}
	return secure.DialContext(ctx, network, address)
}
