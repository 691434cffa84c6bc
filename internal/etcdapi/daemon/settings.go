package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/tlsutil"
)

// maxYears is about the most that a time.Duration holds.
const maxYears = 290

type fate int

const (
	honoured fate = iota
	noEffect
	refused
)

// setting is one of etcd's flags. Its variable is ETCD_NAME, and its key in a configuration file is the name.
type setting struct {
	name    string
	fate    fate
	value   value
	initial string
	about   string // What it does, or why it doesn't.
	// formerly is its name in earlier releases of etcd, if that was another.
	formerly string
	// dropped says that etcd 3.7 no longer has it. Like etcd, Keelson then refuses only the flag, and ignores a variable or a key.
	dropped bool
	// findsPeers says that it was meant to decide which cluster a first start belongs to.
	findsPeers bool
}

func honour(name string, v value, initial, about string) setting {
	return setting{name: name, fate: honoured, value: v, initial: initial, about: about}
}

// ignore accepts a setting whose purpose Keelson meets without it. Its value is still read, to catch a slip.
func ignore(name string, v value, why string) setting {
	return setting{name: name, fate: noEffect, value: v, about: why}
}

// refuse stops the start, unless the value is empty or one that asks for nothing.
func refuse(name, kind, why string, harmless ...string) setting {
	return setting{name: name, fate: refused, about: why, value: value{kind, func(text string) error {
		if text == "" || slices.Contains(harmless, strings.ToLower(text)) {
			return nil
		}
		return errors.New("it is refused: " + why)
	}}}
}

func (s setting) onceExperimental() setting { return s.once("experimental-" + s.name) }

func (s setting) once(name string) setting {
	s.formerly = name
	return s
}

func (s setting) asFlag() setting {
	s.dropped = true
	s.about += ". As a variable or a key of the configuration file, it has no effect"
	return s
}

func (s setting) asFlagOrAtFirstStart() setting {
	s = s.asFlag()
	s.findsPeers = true
	s.about += " on a member that has data or --initial-cluster"
	return s
}

// settings returns every flag of etcd 3.5 to 3.7, bound to c.
func settings(c *config) []setting {
	return slices.Concat(memberSettings(c), securitySettings(c), reportingSettings(c), idleSettings(), refusedSettings())
}

func memberSettings(c *config) []setting {
	m := &c.member
	return []setting{
		honour("config-file", text(new(string)), "", "YAML file of settings. With it, all other flags and variables are left out, as in etcd"),
		honour("name", text(&m.Name), "default", "This member's name"),
		honour("data-dir", text(&m.Dir), "", "Directory for the data. By default NAME.etcd"),
		honour("listen-client-urls", urls(&c.listenClient), "http://localhost:2379", "Where to serve clients"),
		honour("listen-client-http-urls", urls(&c.listenHTTP), "", "Where to serve clients' HTTP, which then leaves only gRPC at --listen-client-urls"),
		honour("listen-peer-urls", urls(&c.listenPeer), "http://localhost:2380", "Where to serve other members"),
		honour("advertise-client-urls", urls(&c.advertiseClient), "http://localhost:2379", "Where clients reach this member"),
		honour("initial-advertise-peer-urls", urls(&c.advertisePeer), "http://localhost:2380", "Where other members reach this one"),
		honour("initial-cluster", text(&c.initialCluster), "", "NAME=PEER-URL of each member, for the first start. By default this member alone"),
		honour("initial-cluster-state", oneOf(&m.Join, map[string]bool{"new": false, "existing": true}), "new", "Whether the first start founds a cluster (new) or joins one (existing)"),
		honour("initial-cluster-token", text(&m.ClusterToken), "etcd-cluster", "Tells clusters apart that are founded with the same URLs"),
		honour("discovery-srv", text(&c.srvDomain), "", "Domain whose SRV records list the initial cluster"),
		honour("discovery-srv-name", text(&c.srvName), "", "Suffix of those records' service name"),
		honour("force-new-cluster", toggle(&m.ForceNewCluster), "false", "Drop all other members, and keep this one's data"),
		honour("strict-reconfig-check", negated(&m.SkipQuorumChecks), "true", "Refuse a change of membership that would lose quorum"),
		honour("max-learners", number(&m.MaxLearners, 1, math.MaxInt32), "1", "Most learners at a time, at least 1").onceExperimental(),
		honour("heartbeat-interval", counted(&m.HeartbeatInterval, time.Millisecond), "100", "Milliseconds between heartbeats"),
		honour("election-timeout", counted(&m.ElectionTimeout, time.Millisecond), "1000", "Milliseconds of silence before an election"),
		honour("quota-backend-bytes", number(&m.QuotaBytes, math.MinInt64, math.MaxInt64), "0", "Quota of logical bytes. 0 is 2 GiB, and below 0 is none"),
		honour("max-request-bytes", number(&m.MaxRequestBytes, 0, 128<<20), "1572864", "Largest request, up to 128 MiB. 0 is the default"),
		honour("max-txn-ops", number(&m.MaxTxnOps, 0, math.MaxInt32), "128", "Most operations in a transaction. 0 is the default"),
		honour("auto-compaction-mode", oneOf(&c.retainRevisions, map[string]bool{"periodic": false, "revision": true}), "periodic", "Keep history by age (periodic) or by count (revision)"),
		honour("auto-compaction-retention", text(&c.retention), "0", "History to keep: hours, a duration, or revisions. 0 keeps all"),
		honour("watch-progress-notify-interval", durationOrNone(&c.api.ProgressInterval), "10m", "How often an idle watch that asked for it is told the revision").onceExperimental(),
		honour("corrupt-check-time", duration(&m.HashCheckInterval), "0s", "How often the leader compares members' hashes. 0 is 15m").onceExperimental(),
		honour("experimental-initial-corrupt-check", toggle(&c.checkHashesFirst), "false", "Compare hashes with the other members before serving"),
		honour("feature-gates", value{"list", c.setGates}, "", "NAME=true or false. InitialCorruptCheck is honoured, and etcd's other gates have no effect"),
		honour("unsafe-no-fsync", toggle(&m.UnsafeNoSync), "false", "Never sync. A power cut then loses acknowledged writes"),
		honour("enable-grpc-gateway", negated(&c.api.NoGateway), "true", "Serve the API as JSON under /v3/"),
		honour("max-concurrent-streams", number(&c.maxStreams, 0, math.MaxUint32), "4294967295", "Most calls at a time on one connection"),
		honour("grpc-keepalive-min-time", durationOrNone(&c.shortestClientPingGap), "5s", "Shortest time between a client's pings"),
		honour("grpc-keepalive-interval", durationOrNone(&c.keepalive.Time), "2h", "Silence after which a client is pinged"),
		honour("grpc-keepalive-timeout", durationOrNone(&c.keepalive.Timeout), "20s", "Time for a client to answer a ping"),
		honour("socket-reuse-port", toggle(&c.sockets.ReusePort), "false", "Set SO_REUSEPORT on listeners"),
		honour("socket-reuse-address", toggle(&c.sockets.ReuseAddress), "false", "Set SO_REUSEADDR on listeners"),
	}
}

func securitySettings(c *config) []setting {
	client, peer := &c.clientTLS, &c.peerTLS
	suites := into("list", &c.protocol.suites, func(s string) ([]uint16, error) { return tlsutil.GetCipherSuites(split(s)) })
	// The server takes an empty list for every host, and etcd takes an empty flag for none.
	hosts := into("list", &c.api.Hosts, func(s string) ([]string, error) {
		if names := split(s); len(names) > 0 {
			return names, nil
		}
		return []string{""}, nil
	})
	return []setting{
		honour("cert-file", text(&client.cert), "", "Certificate shown to clients"),
		honour("key-file", text(&client.key), "", "Its key"),
		honour("trusted-ca-file", text(&client.authorities), "", "Authorities of clients' certificates. With it, every client needs one"),
		honour("client-cert-auth", toggle(&client.demandCert), "false", "Demand a client's certificate, and take its common name for the user"),
		honour("client-crl-file", text(&client.revocations), "", "List of revoked client certificates"),
		honour("client-cert-allowed-hostname", list(&client.hosts), "", "A client's certificate must be valid for one of these hosts"),
		honour("auto-tls", toggle(&client.auto), "false", "Show clients a self-signed certificate"),
		honour("peer-cert-file", text(&peer.cert), "", "Certificate shown to other members"),
		honour("peer-key-file", text(&peer.key), "", "Its key"),
		honour("peer-client-cert-file", text(&peer.dialCert), "", "Certificate shown when dialling a member, if it is another"),
		honour("peer-client-key-file", text(&peer.dialKey), "", "Its key"),
		honour("peer-trusted-ca-file", text(&peer.authorities), "", "Authorities of members' certificates. With it, every member needs one"),
		honour("peer-client-cert-auth", toggle(&peer.demandCert), "false", "Demand a member's certificate"),
		honour("peer-crl-file", text(&peer.revocations), "", "List of revoked member certificates"),
		honour("peer-cert-allowed-cn", list(&peer.names), "", "A member's certificate must have one of these common names"),
		honour("peer-cert-allowed-hostname", list(&peer.hosts), "", "A member's certificate must be valid for one of these hosts"),
		honour("peer-skip-client-san-verification", negated(&peer.matchAddress), "false", "Don't require a member's certificate to name the address that it dials from").onceExperimental(),
		honour("peer-auto-tls", toggle(&peer.auto), "false", "Encrypt between members with self-signed certificates, which prove nothing"),
		honour("self-signed-cert-validity", number(&c.selfSignedYears, 0, maxYears), "1", "Years for which a self-signed certificate holds"),
		honour("tls-min-version", into(kindText, &c.protocol.oldest, tlsutil.GetTLSVersion), "TLS1.2", "TLS1.2 or TLS1.3"),
		honour("tls-max-version", into(kindText, &c.protocol.newest, tlsutil.GetTLSVersion), "", "TLS1.2 or TLS1.3"),
		honour("cipher-suites", suites, "", "Cipher suites of TLS 1.2. By default Go's"),
		honour("cors", list(&c.api.Origins), "*", "Origins that may call from a browser"),
		honour("host-whitelist", hosts, "*", "Hosts that an HTTP request without TLS may name. An empty flag allows none"),
		honour("auth-token", text(&c.api.Auth.Token), "simple", "Kind of token: simple, or jwt with its options"),
		honour("auth-token-ttl", counted(&c.api.Auth.TokenTTL, time.Second), "300", "Seconds for which an unused simple token holds"),
		honour("bcrypt-cost", number(&c.api.Auth.BcryptCost, 0, math.MaxInt32), "10", "Cost of a password's hash"),
	}
}

func reportingSettings(c *config) []setting {
	levels := map[string]slog.Level{
		"": slog.LevelInfo, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError, "panic": slog.LevelError, "fatal": slog.LevelError,
	}
	for name, level := range maps.Clone(levels) {
		levels[strings.ToUpper(name)] = level
	}
	return []setting{
		honour("listen-metrics-urls", urls(&c.listenMetrics), "", "Where else to serve /metrics and the probes"),
		honour("metrics", oneOf(&c.extensiveMetrics, map[string]bool{"": false, "basic": false, "extensive": true}), "basic", "With extensive, each method gets a histogram"),
		honour("enable-pprof", toggle(&c.api.Profiling), "false", "Serve /debug/pprof/ to clients. --log-level=debug does so too"),
		honour("log-level", oneOf(&c.log.level, levels), "info", "debug, info, warn or error"),
		honour("log-format", oneOf(&c.log.format, map[string]logFormat{"": automatic, "json": asJSON, "console": asText}), "", "json or console. By default console on a terminal, and json elsewhere"),
		honour("log-outputs", list(&c.log.outputs), "default", "stderr, stdout or files. default and systemd/journal mean stderr"),
		honour("enable-log-rotation", toggle(&c.log.rotate), "false", "Rotate the one file in --log-outputs"),
		honour("log-rotation-config-json", text(&c.log.rotation), `{"maxsize": 100}`, "maxsize (MB), maxage (days), maxbackups, localtime and compress"),
		honour("warning-unary-request-duration", duration(&c.api.SlowRequest), "300ms", "Log calls that take longer").onceExperimental(),
		honour("enable-distributed-tracing", toggle(&c.tracing.enabled), "false", "Send calls and their steps to OpenTelemetry").onceExperimental(),
		honour("distributed-tracing-address", text(&c.tracing.address), "localhost:4317", "The collector, which takes OTLP over gRPC without TLS").onceExperimental(),
		honour("distributed-tracing-service-name", text(&c.tracing.service), "etcd", "The spans' service.name").onceExperimental(),
		honour("distributed-tracing-instance-id", text(&c.tracing.instance), "", "The spans' service.instance.id").onceExperimental(),
		honour("distributed-tracing-sampling-rate", number(&c.tracing.perMillion, 0, million), "0", "Calls in a million to send, of those whose caller hasn't decided").onceExperimental(),
	}
}

func idleSettings() []setting {
	const (
		noBolt      = "The state is not kept in bbolt"
		ownLog      = "The log is cut as the state is flushed, and by size"
		background  = "Compaction gives space back in the background"
		leases      = "A lease keeps its remaining time across a change of leader"
		hashes      = "Hashes are always compared: see --corrupt-check-time"
		noV2        = "There is no v2 API"
		noDiscovery = "There is no discovery service"
	)
	words, flag, span := text(new(string)), toggle(new(bool)), duration(new(time.Duration))
	count := number(new(int64), math.MinInt64, math.MaxInt64)
	all := []setting{
		ignore("wal-dir", words, "The log is kept in --data-dir"),
		ignore("snapshot-count", count, ownLog),
		ignore("snapshot-catchup-entries", count, ownLog).onceExperimental(),
		ignore("max-snapshots", count, ownLog),
		ignore("max-wals", count, ownLog),
		ignore("backend-batch-interval", span, noBolt),
		ignore("backend-batch-limit", count, noBolt),
		ignore("backend-bbolt-freelist-type", words, noBolt).onceExperimental(),
		ignore("memory-mlock", flag, noBolt).onceExperimental(),
		ignore("experimental-txn-mode-write-with-shared-buffer", flag, noBolt),
		ignore("bootstrap-defrag-threshold-megabytes", count, background).onceExperimental(),
		ignore("compaction-batch-limit", count, background).onceExperimental(),
		ignore("compaction-sleep-interval", span, background).onceExperimental(),
		ignore("experimental-stop-grpc-service-on-defrag", flag, background),
		ignore("compact-hash-check-time", span, hashes).onceExperimental(),
		ignore("experimental-compact-hash-check-enabled", flag, hashes),
		ignore("experimental-enable-lease-checkpoint", flag, leases),
		ignore("experimental-enable-lease-checkpoint-persist", flag, leases),
		ignore("pre-vote", flag, "A member always asks before it calls an election"),
		ignore("initial-election-tick-advance", flag, "A lone member leads at once, and others wait one election timeout"),
		ignore("raft-read-timeout", span, "Connections between members have fixed timeouts"),
		ignore("raft-write-timeout", span, "Connections between members have fixed timeouts"),
		ignore("experimental-wait-cluster-ready-timeout", span, "Probes are served at once, and clients when there is a quorum"),
		ignore("experimental-set-member-localaddr", flag, "The system chooses the address to dial from"),
		ignore("downgrade-check-time", span, "There is no downgrade").onceExperimental(),
		ignore("warning-apply-duration", span, "Slow calls are logged whole: see --warning-unary-request-duration").onceExperimental(),
		ignore("client-cert-file", words, "A member never dials its own client URL"),
		ignore("client-key-file", words, "A member never dials its own client URL"),
		ignore("logger", words, "There is one logger"),
		ignore("v2-deprecation", words, noV2),
		ignore("discovery-insecure-transport", flag, noDiscovery),
		ignore("discovery-insecure-skip-tls-verify", flag, noDiscovery),
	}
	for _, name := range []string{"fallback", "proxy", "dial-timeout", "request-timeout", "keepalive-time", "keepalive-timeout", "cert", "key", "cacert", "user", "password"} {
		all = append(all, ignore("discovery-"+name, words, noDiscovery))
	}
	for _, name := range []string{"failure-wait", "refresh-interval", "dial-timeout", "write-timeout", "read-timeout"} {
		all = append(all, ignore("proxy-"+name, count, noV2))
	}
	return all
}

func refusedSettings() []setting {
	const noDiscovery = "there is no discovery service; use --initial-cluster or --discovery-srv"
	return []setting{
		refuse("discovery", "string", noDiscovery).asFlagOrAtFirstStart(),
		refuse("discovery-token", "string", noDiscovery),
		refuse("discovery-endpoints", "list", noDiscovery),
		refuse("enable-v2", kindSwitch, "there is no v2 API; move its clients to v3", "false", "0").asFlag(),
		refuse("experimental-enable-v2v3", "string", "there is no v2 API; move its clients to v3").asFlag(),
		refuse("proxy", "string", "there is no v2 proxy; give clients the members' URLs", "off").asFlagOrAtFirstStart(),
	}
}

var idleGates = []string{
	"StopGRPCServiceOnDefrag", "TxnModeWriteWithSharedBuffer", "CompactHashCheck", "LeaseCheckpoint", "LeaseCheckpointPersist",
	"SetMemberLocalAddr", "FastLeaseKeepAlive", "PriorityRequest", "AllAlpha", "AllBeta",
}

func (c *config) setGates(text string) error {
	for _, gate := range split(text) {
		name, state, _ := strings.Cut(gate, "=")
		name = strings.TrimSpace(name)
		on, err := parseSwitch(strings.TrimSpace(state))
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", name, err)
		case name == "InitialCorruptCheck":
			c.checkHashesFirst = on
		case slices.Contains(idleGates, name):
			c.notices = append(c.notices, notice{"feature-gates", "the gate " + name + " has no effect"})
		default:
			return fmt.Errorf("etcd has no gate %s", name)
		}
	}
	return nil
}
