package flags

type topicEntry struct {
	title string
	// policy topics are keelson up's too.
	policy bool
	define func(*topic) configure
}

// topics are configured in this order. The store is last, since it is waited for: any mistake is told at once.
func topics() []topicEntry {
	return []topicEntry{
		{"Version", true, version},
		{"Logs", true, logs},
		{"Serving", true, serving},
		{"Egress", true, egressSelector},
		{"Services and objects", true, objects},
		{"The server's address and shutdown", true, presence},
		{"The API level and feature gates", true, apis},
		{"Serving certificates", true, certificates},
		{"Authentication", true, authentication},
		{"ServiceAccount tokens", true, serviceAccounts},
		{"OpenID Connect", true, openID},
		{"Front proxies", true, frontProxy},
		{"Authorization", true, authorization},
		{"Admission", true, admission},
		{"Audit", true, audit},
		{"Encryption at rest", true, encryption},
		{"Flow control", true, flowControl},
		{"Aggregation", true, aggregation},
		{"Kubelets", true, kubelet},
		{"Metrics, traces and profiles", true, observability},
		{"The store", false, store},
	}
}
