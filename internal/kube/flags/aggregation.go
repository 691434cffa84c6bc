package flags

func aggregation(t *topic) configure {
	const reason = "no request is passed on to an aggregated server"
	t.ignore(reason, text, "proxy-client-cert-file", "proxy-client-key-file")
	t.ignore(reason, boolean, "enable-aggregator-routing", "aggregator-reject-forwarding-redirect")
	t.ignore("it needs the UnknownVersionInteroperabilityProxy gate, which is off", text, "peer-advertise-ip", "peer-advertise-port", "peer-ca-file")
	t.refuse("Keelson connects directly, and would bypass the tunnel", text, "egress-selector-config-file")
	return nil
}
