package daemon

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/srv"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/keelson/keelson/internal/etcdapi"
	"github.com/keelson/keelson/internal/store"
)

// Both are etcd's.
const (
	maxElectionTimeout = 50 * time.Second
	settleTime         = 5 * time.Second
)

// config is what the settings say. The table fills it in, and complete derives the rest.
type config struct {
	help, version bool
	given         map[string]string // By flag name.
	flagged       map[string]bool   // Which of them came as flags.
	notices       []notice
	// locate, if set, says where the configuration file is to be found.
	locate func(path string) string
	// leftover is the refusal of a setting that was ignored, but that was meant to decide what a first start does.
	leftover error

	member  store.Config
	api     etcdapi.Options
	log     logConfig
	tracing tracingConfig

	listenClient, listenHTTP, listenPeer, listenMetrics types.URLs
	advertiseClient, advertisePeer                      types.URLs
	sockets                                             transport.SocketOpts

	clientTLS, peerTLS tlsFiles
	protocol           tlsProtocol
	selfSignedYears    int

	initialCluster        string
	srvDomain, srvName    string
	discoveredIn          atomic.Pointer[string]
	retention             string
	retainRevisions       bool
	checkHashesFirst      bool
	extensiveMetrics      bool
	maxStreams            uint32
	keepalive             keepalive.ServerParameters
	shortestClientPingGap time.Duration
}

// notice is something about a setting that is logged at the start.
type notice struct{ setting, message string }

func (c *config) has(name string) bool {
	_, ok := c.given[name]
	return ok
}

func (c *config) complete() error {
	m := &c.member
	m.Dir, m.SettleTime = cmp.Or(m.Dir, m.Name+".etcd"), settleTime
	m.PeerURLs, m.ClientURLs = c.advertisePeer.StringSlice(), c.advertiseClient.StringSlice()
	m.PeerURLsByDefault = !c.has("initial-advertise-peer-urls")
	if m.UnsafeNoSync {
		c.notices = append(c.notices, notice{"unsafe-no-fsync", "a power cut will lose acknowledged writes"})
	}
	c.api.MaxRequestBytes, c.api.ElectionTimeout = m.MaxRequestBytes, m.ElectionTimeout
	c.api.Profiling = c.api.Profiling || c.log.level == slog.LevelDebug // As in etcd.
	c.api.Auth.ClientCertAuth = c.clientTLS.demandCert
	c.api.GRPC = []grpc.ServerOption{grpc.MaxConcurrentStreams(c.maxStreams)}
	if c.shortestClientPingGap > 0 {
		c.api.GRPC = append(c.api.GRPC, grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: c.shortestClientPingGap}))
	}
	if c.keepalive.Time > 0 && c.keepalive.Timeout > 0 {
		c.api.GRPC = append(c.api.GRPC, grpc.KeepaliveParams(c.keepalive))
	}
	return cmp.Or(c.api.Auth.Check(), c.checkTimes(), c.checkURLs(), c.checkTLS(), c.resolveRetention(), c.resolveCluster())
}

func (c *config) checkTimes() error {
	switch heartbeat, election := c.member.HeartbeatInterval, c.member.ElectionTimeout; {
	case heartbeat == 0:
		return errors.New("--heartbeat-interval must be above 0")
	case election < 5*heartbeat:
		return fmt.Errorf("--election-timeout (%v) must be at least 5 times --heartbeat-interval (%v)", election, heartbeat)
	case election > maxElectionTimeout:
		return fmt.Errorf("--election-timeout (%v) can be at most %v", election, maxElectionTimeout)
	}
	return nil
}

func (c *config) checkURLs() error {
	if c.has("listen-client-urls") && !c.has("advertise-client-urls") && !c.has("config-file") {
		return errors.New("--advertise-client-urls is required when --listen-client-urls is set explicitly")
	}
	if len(c.advertisePeer) == 0 {
		return errors.New("--initial-advertise-peer-urls can't be empty")
	}
	for _, u := range c.listenHTTP {
		if slices.ContainsFunc(c.listenClient, func(other url.URL) bool { return addressOf(other) == addressOf(u) }) {
			return fmt.Errorf("%s is in both --listen-client-urls and --listen-client-http-urls", u.String())
		}
	}
	for name, urls := range map[string]types.URLs{
		"listen-client-urls": c.listenClient, "listen-client-http-urls": c.listenHTTP, "listen-peer-urls": c.listenPeer, "listen-metrics-urls": c.listenMetrics,
	} {
		for _, u := range urls {
			if host := u.Hostname(); addressOf(u).network == "tcp" && host != "" && host != "localhost" && net.ParseIP(strings.Split(host, "%")[0]) == nil {
				return fmt.Errorf("--%s: expected IP in URL for binding (%s)", name, u.String())
			}
		}
	}
	return nil
}

func (c *config) checkTLS() error {
	if p := c.protocol; p.newest != 0 && p.oldest > p.newest {
		return errors.New("--tls-min-version is above --tls-max-version")
	} else if p.oldest == tls.VersionTLS13 && len(p.suites) > 0 {
		return errors.New("--cipher-suites can't be chosen with --tls-min-version=TLS1.3")
	}
	return cmp.Or(
		c.checkSide(c.clientTLS, "", slices.Concat(c.listenClient, c.listenHTTP), c.listenMetrics),
		c.checkSide(c.peerTLS, "peer-", c.listenPeer, nil),
	)
}

// checkSide checks the TLS of clients or of peers, whose flags differ by a prefix.
func (c *config) checkSide(f tlsFiles, prefix string, guarded, others types.URLs) error {
	switch {
	case (f.cert == "") != (f.key == ""):
		return fmt.Errorf("--%scert-file and --%[1]skey-file go together", prefix)
	case f.auto && f.cert == "" && c.selfSignedYears == 0:
		return errors.New("--self-signed-cert-validity must be at least a year")
	case (f.dialCert == "") != (f.dialKey == ""):
		return fmt.Errorf("--%sclient-cert-file and --%[1]sclient-key-file go together", prefix)
	}
	all := slices.Concat(guarded, others)
	if i := slices.IndexFunc(all, isSecure); i >= 0 && f.cert == "" && !f.auto {
		return fmt.Errorf("%s needs --%scert-file and --%[2]skey-file, or --%[2]sauto-tls", all[i].String(), prefix)
	}
	if prefix == "peer-" && f.auto && f.cert == "" && f.verifies() && slices.ContainsFunc(guarded, isSecure) {
		return errors.New("no one signs the certificates of --peer-auto-tls, so they can't be verified: give --peer-cert-file, or drop --peer-client-cert-auth and --peer-trusted-ca-file")
	}
	if len(f.names) > 0 && len(f.hosts) > 0 {
		return errors.New("--peer-cert-allowed-cn and --peer-cert-allowed-hostname exclude each other")
	}
	if f.restricts() && !f.verifies() {
		restrictions := "--client-cert-allowed-hostname and --client-crl-file"
		if prefix == "peer-" {
			restrictions = "--peer-cert-allowed-cn, --peer-cert-allowed-hostname and --peer-crl-file"
		}
		return fmt.Errorf("%s need verified certificates: set --%strusted-ca-file", restrictions, prefix)
	}
	for _, u := range guarded {
		if !isSecure(u) && f.verifies() {
			c.notices = append(c.notices, notice{prefix + "client-cert-auth", u.String() + " has no TLS, and asks for no certificate"})
		}
	}
	return nil
}

func (c *config) resolveRetention() (err error) {
	count, notCount := strconv.ParseInt(cmp.Or(c.retention, "0"), 10, 64)
	switch {
	case notCount == nil && c.retainRevisions:
		c.member.KeepRevisions = count
	case notCount == nil:
		c.member.KeepHistoryFor, err = time.ParseDuration(fmt.Sprint(count, "h"))
	case c.retainRevisions:
		return fmt.Errorf("--auto-compaction-retention: %q is not a number of revisions, which --auto-compaction-mode=revision asks for", c.retention)
	default:
		c.member.KeepHistoryFor, err = time.ParseDuration(c.retention)
	}
	if err != nil || c.member.KeepHistoryFor < 0 || c.member.KeepRevisions < 0 {
		return fmt.Errorf("--auto-compaction-retention: %q is neither a number of hours nor a duration such as 30m", c.retention)
	}
	return nil
}

func (c *config) resolveCluster() error {
	if c.srvDomain != "" && c.initialCluster != "" {
		return errors.New("--discovery-srv and --initial-cluster exclude each other")
	}
	if c.initialCluster != "" || c.srvDomain != "" {
		c.member.Founders = c.founders
	} else if c.leftover != nil { // It would found a cluster of its own, where it was meant to find others.
		c.member.Founders = func() (map[string][]string, error) { return nil, c.leftover }
	}
	return nil
}

// founders gives the initial cluster. Only a member's first start asks, so stale flags stop no later one.
func (c *config) founders() (map[string][]string, error) {
	list := c.initialCluster
	if c.srvDomain != "" {
		secure, errSecure := srv.GetCluster("https", srv.GetSRVService("etcd-server", c.srvName, "https"), c.member.Name, c.srvDomain, c.advertisePeer)
		plain, errPlain := srv.GetCluster("http", srv.GetSRVService("etcd-server", c.srvName, "http"), c.member.Name, c.srvDomain, c.advertisePeer)
		if len(secure)+len(plain) == 0 {
			return nil, fmt.Errorf("--discovery-srv: %s lists no members: %w", c.srvDomain, errors.Join(errSecure, errPlain))
		}
		c.discoveredIn.Store(&c.srvDomain)
		list = strings.Join(append(secure, plain...), ",")
	}
	members, err := types.NewURLsMap(list)
	if err != nil {
		return nil, fmt.Errorf("--initial-cluster: %w", err)
	}
	own, listed := members[c.member.Name]
	if !listed {
		return nil, fmt.Errorf("--initial-cluster has no member with the --name %q, only %q", c.member.Name, slices.Sorted(maps.Keys(members)))
	}
	if own.String() != c.advertisePeer.String() && !slices.Equal(resolved(own), resolved(c.advertisePeer)) {
		return nil, fmt.Errorf("--initial-cluster has %s=%s, but --initial-advertise-peer-urls is %s", c.member.Name, own, c.advertisePeer)
	}
	founders := map[string][]string{}
	for name, urls := range members {
		founders[name] = urls.StringSlice()
	}
	return founders, nil
}

// resolved puts addresses for names, as far as they are known, so that two spellings of a URL compare equal.
func resolved(urls types.URLs) (texts []string) {
	for _, u := range urls {
		if address, err := net.ResolveTCPAddr("tcp", u.Host); err == nil {
			u.Host = address.String()
		}
		texts = append(texts, u.String())
	}
	return slices.Sorted(slices.Values(texts))
}
