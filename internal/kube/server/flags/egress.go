package flags

import (
	"context"

	"github.com/keelson/keelson/internal/kube/proxy/egress"
	"github.com/keelson/keelson/internal/kube/server"
)

// egressSelector must be configured before the topics that connect to anything: audit, traces and the store.
func egressSelector(t *topic) configure {
	file := t.String("egress-selector-config-file", "", "`file` with an EgressSelectorConfiguration, which sends connections to the cluster, to webhooks or to the store through proxies")

	return func(_ context.Context, cfg *server.Config) (err error) {
		if *file != "" {
			cfg.Egress, err = egress.Load(*file, cfg.Logger)
		}
		return inFlag("egress-selector-config-file", err)
	}
}
