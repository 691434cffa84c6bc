package server

import "github.com/keelson/keelson/internal/kube/model/level"

// startSteps returns kube-apiserver's checks for work that Keelson finishes before it answers anything, or has no need of.
func startSteps() (names []string) {
	for _, hook := range []struct {
		name  string
		since level.Level
	}{
		{"poststarthook/start-apiserver-admission-initializer", 34},
		{"poststarthook/generic-apiserver-start-informers", 34},
		{"poststarthook/priority-and-fairness-config-consumer", 34},
		{"poststarthook/priority-and-fairness-filter", 34},
		{"poststarthook/storage-object-count-tracker-hook", 34},
		{"poststarthook/start-apiextensions-informers", 34},
		{"poststarthook/start-apiextensions-controllers", 34},
		{"poststarthook/crd-informer-synced", 34},
		{"poststarthook/start-system-namespaces-controller", 34},
		{"poststarthook/peer-endpoint-reconciler-controller", 36},
		{"poststarthook/start-cluster-authentication-info-controller", 34},
		{"poststarthook/start-kube-apiserver-identity-lease-controller", 34},
		{"poststarthook/start-kube-apiserver-identity-lease-garbage-collector", 34},
		{"poststarthook/storage-readiness", 36},
		{"poststarthook/start-legacy-token-tracking-controller", 34},
		{"poststarthook/start-service-ip-repair-controllers", 34},
		{"poststarthook/rbac/bootstrap-roles", 34},
		{"poststarthook/scheduling/bootstrap-system-priority-classes", 34},
		{"poststarthook/priority-and-fairness-config-producer", 34},
		{"poststarthook/bootstrap-controller", 34},
		{"poststarthook/start-kubernetes-service-cidr-controller", 34},
		{"poststarthook/start-kube-aggregator-informers", 34},
		{"poststarthook/apiservice-status-local-available-controller", 34},
		{"poststarthook/apiservice-status-remote-available-controller", 34},
		{"poststarthook/apiservice-registration-controller", 34},
		{"poststarthook/apiservice-discovery-controller", 34},
		{"poststarthook/kube-apiserver-autoregistration", 34},
		{"autoregister-completion", 34},
		{"poststarthook/apiservice-openapi-controller", 34},
		{"poststarthook/apiservice-openapiv3-controller", 34},
	} {
		if level.AtLeast(hook.since) {
			names = append(names, hook.name)
		}
	}
	return names
}
