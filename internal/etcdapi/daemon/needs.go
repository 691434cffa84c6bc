package daemon

import (
	"slices"
	"strings"
)

// A need is what some settings have no effect without.
type need struct {
	what     string
	met      bool
	settings []string
}

func (c *config) needs() []need {
	clientTLS := slices.ContainsFunc(slices.Concat(c.listenClient, c.listenHTTP, c.listenMetrics), isSecure)
	peerTLS := slices.ContainsFunc(slices.Concat(c.listenPeer, c.advertisePeer), isSecure) || strings.Contains(c.initialCluster, "=https:")
	return []need{
		{"a client URL with TLS", clientTLS, []string{"cert-file", "key-file", "trusted-ca-file", "client-cert-auth", "client-crl-file", "client-cert-allowed-hostname", "auto-tls"}},
		{"a peer URL with TLS", peerTLS, []string{
			"peer-cert-file", "peer-key-file", "peer-client-cert-file", "peer-client-key-file", "peer-trusted-ca-file", "peer-client-cert-auth", "peer-crl-file",
			"peer-cert-allowed-cn", "peer-cert-allowed-hostname", "peer-skip-client-san-verification", "peer-auto-tls",
		}},
		{"a URL with TLS", clientTLS || peerTLS, []string{"tls-min-version", "tls-max-version", "cipher-suites"}},
		{"an empty --cert-file", c.clientTLS.cert == "", []string{"auto-tls"}},
		{"an empty --peer-cert-file", c.peerTLS.cert == "", []string{"peer-auto-tls"}},
		{"--auto-tls or --peer-auto-tls", c.clientTLS.auto || c.peerTLS.auto, []string{"self-signed-cert-validity"}},
		{"--discovery-srv", c.srvDomain != "", []string{"discovery-srv-name"}},
		{"--auto-compaction-retention", c.retention != "" && c.retention != "0", []string{"auto-compaction-mode"}},
		{"simple tokens; a JWT has the option ttl", !strings.HasPrefix(c.api.Auth.Token, "jwt"), []string{"auth-token-ttl"}},
		{"--enable-log-rotation", c.log.rotate, []string{"log-rotation-config-json"}},
		{"--enable-distributed-tracing", c.tracing.enabled, []string{
			"distributed-tracing-address", "distributed-tracing-service-name", "distributed-tracing-instance-id", "distributed-tracing-sampling-rate",
		}},
	}
}

// noteUnmetNeeds leaves out what is set to its default, since many configuration files spell out every setting.
func (c *config) noteUnmetNeeds(table []setting) {
	needs := c.needs()
	for _, s := range table {
		name := s.name
		if c.has(s.formerly) {
			name = s.formerly
		}
		if text := c.given[name]; text == "" || text == s.initial {
			continue
		}
		if i := slices.IndexFunc(needs, func(n need) bool { return !n.met && slices.Contains(n.settings, s.name) }); i >= 0 {
			c.notices = append(c.notices, notice{name, "the setting has no effect: it needs " + needs[i].what})
		}
	}
}
