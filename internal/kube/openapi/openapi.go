// Package openapi publishes the schemas and routes of a catalog.
package openapi

import (
	"net/http"

	"github.com/keelson/keelson/internal/kube/kind"
)

// NewHandler serves /openapi/v2, and /openapi/v3 with the documents below it.
func NewHandler(catalog func() *kind.Catalog) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "OpenAPI is not built yet", http.StatusNotImplemented)
	})
}
