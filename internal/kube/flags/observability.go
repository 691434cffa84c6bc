package flags

func observability(t *topic) configure {
	t.ignore("no profiles are served", boolean, "profiling", "contention-profiling")
	t.ignore("no profiles are served", text, "debug-socket-path")
	t.ignore("no metrics are served", text, "allow-metric-labels", "allow-metric-labels-manifest", "disabled-metrics", "show-hidden-metrics-for-version")
	t.ignore("no traces are sent", text, "tracing-config-file")
	t.refuseUnless("false", "Keelson doesn't serve the machine's /var/log", boolean, "enable-logs-handler")
	return nil
}
