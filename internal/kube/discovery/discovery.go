// Package discovery tells clients which groups, versions and resources a catalog holds.
package discovery

import (
	"net/http"

	"github.com/keelson/keelson/internal/kube/kind"
)

// NewHandler serves /api, /apis and the groups and versions below them.
func NewHandler(catalog func() *kind.Catalog, serverAddress string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "discovery is not built yet", http.StatusNotImplemented)
	})
}
