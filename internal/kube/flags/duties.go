package flags

func duties(t *topic) configure {
	const reason = "the server keeps no record of itself"
	t.ignore(reason, text, "advertise-address", "endpoint-reconciler-type", "external-hostname")
	t.ignore(reason, number, "apiserver-count", "kubernetes-service-node-port")
	t.ignore("the server stops at once", duration, "shutdown-delay-duration", "shutdown-watch-termination-grace-period")
	t.ignore("the server stops at once", boolean, "shutdown-send-retry-after")
	return nil
}
