package flags

func audit(t *topic) configure {
	const reason = "not built"
	t.refuse(reason, text, "audit-policy-file", "audit-log-path", "audit-log-format", "audit-webhook-config-file")
	t.refuse(reason, number, "audit-log-maxage", "audit-log-maxbackup", "audit-log-maxsize")
	t.refuse(reason, boolean, "audit-log-compress")
	t.refuse(reason, duration, "audit-webhook-initial-backoff")
	for _, sink := range []string{"audit-log-", "audit-webhook-"} {
		t.refuse(reason, text, sink+"mode", sink+"version")
		t.refuse(reason, number, sink+"batch-buffer-size", sink+"batch-max-size", sink+"batch-throttle-burst", sink+"batch-throttle-qps",
			sink+"truncate-max-batch-size", sink+"truncate-max-event-size")
		t.refuse(reason, boolean, sink+"batch-throttle-enable", sink+"truncate-enabled")
		t.refuse(reason, duration, sink+"batch-max-wait")
	}
	return nil
}
