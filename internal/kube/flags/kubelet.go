package flags

func kubelet(t *topic) configure {
	const reason = "no kubelet is called"
	t.ignore(reason, text, "kubelet-certificate-authority", "kubelet-client-certificate", "kubelet-client-key", "kubelet-preferred-address-types")
	t.ignore(reason, duration, "kubelet-timeout")
	t.ignore(reason, number, "kubelet-port", "kubelet-read-only-port")
	return nil
}
