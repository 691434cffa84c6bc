package flags

func flowControl(t *topic) configure {
	t.ignore("requests are not queued", boolean, "enable-priority-and-fairness")
	t.ignore("requests are not queued", number, "max-requests-inflight", "max-mutating-requests-inflight")
	return nil
}
