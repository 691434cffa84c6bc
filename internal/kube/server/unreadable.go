package server

import (
	"log/slog"

	"github.com/keelson/keelson/internal/kube/kind"
)

// reportUnreadable names each resource that has objects that can't be read, such as for want of a key.
func reportUnreadable(api kind.API, logger *slog.Logger) error {
	for _, r := range api.Catalog().Resources {
		if !r.Stored().Serves("watch") {
			continue
		}
		var objects []func() (kind.Ties, error)
		stop, err := api.Observe(r.Stored().GVR(), func(c kind.Change) { objects = append(objects, c.Ties) })
		if err != nil {
			return err
		}
		stop()
		var failures []error
		for _, read := range objects {
			if _, err := read(); err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) > 0 {
			logger.Warn("a resource can't be read", "resource", r.Stored().GroupResource().String(),
				"unreadable", len(failures), "of", len(objects), "first", failures[0])
		}
	}
	return nil
}
