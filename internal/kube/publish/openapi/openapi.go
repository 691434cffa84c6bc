// Package openapi publishes the schemas and routes of a catalog.
//   - Built-in schemas are the API level's, custom ones come from their kinds, and routes from descriptors.
//   - A document is built when it is first asked for. Only its compressed bytes are kept, and only while it is current.
//   - A hash stands for what a document is made from, so the index costs no building.
package openapi

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/munnerz/goautoneg"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/trace"
)

const jsonType = "application/json"

type handler struct {
	catalog func() *kind.Catalog

	mu      sync.Mutex
	current *edition
}

// NewHandler serves /openapi/v2, and /openapi/v3 with the documents below it.
func NewHandler(catalog func() *kind.Catalog) http.Handler {
	return &handler{catalog: catalog, current: &edition{}}
}

func (h *handler) edition() *edition {
	h.mu.Lock()
	defer h.mu.Unlock()
	if catalog := h.catalog(); catalog != h.current.catalog {
		h.current = newEdition(catalog, h.current)
	}
	return h.current
}

func (h *handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	defer trace.EndStep(req.Context(), trace.Encoding)
	e := h.edition()
	switch path := req.URL.Path; path {
	case "/openapi/v2":
		serveDocument(w, req, e.v2, "v2")
	case "/openapi/v3":
		serveIndex(w, req, e)
	default:
		name := strings.TrimPrefix(path, "/openapi/v3/")
		doc, ok := e.v3[name]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		if hash := req.URL.Query().Get("hash"); hash == doc.hash {
			w.Header().Set("Cache-Control", "public, immutable")
			w.Header().Set("Expires", time.Now().AddDate(1, 0, 0).UTC().Format(http.TimeFormat))
		} else if hash != "" {
			http.Redirect(w, req, hashedURL(name, doc), http.StatusMovedPermanently)
			return
		}
		serveDocument(w, req, doc, "v3")
	}
}

func hashedURL(name string, doc *document) string { return "/openapi/v3/" + name + "?hash=" + doc.hash }

func serveIndex(w http.ResponseWriter, req *http.Request, e *edition) {
	type entry struct {
		URL string `json:"serverRelativeURL"`
	}
	paths := make(map[string]entry, len(e.v3))
	for name, doc := range e.v3 {
		paths[name] = entry{hashedURL(name, doc)}
	}
	hash := e.v2.hash
	for _, d := range e.catalog.Delegations {
		hash = chain(hash, d.OpenAPIV3.Hash)
	}
	if !notModified(w, req, hash) {
		w.Header().Set("Content-Type", jsonType)
		_ = json.NewEncoder(w).Encode(map[string]map[string]entry{"paths": paths}) // Fails only if the client has gone.
	}
}

func serveDocument(w http.ResponseWriter, req *http.Request, doc *document, version string) {
	protobufType := "application/com.github.proto-openapi.spec." + version + ".v1.0+protobuf"
	// client-go still asks under this name, which is no valid media type and so can't be the answer's.
	oldProtobufType := "application/com.github.proto-openapi.spec." + version + "@v1.0+protobuf"
	w.Header().Add("Vary", "Accept")
	w.Header().Add("Vary", "Accept-Encoding")
	mediaType, content := jsonType, doc.json
	if accept := req.Header.Get("Accept"); accept != "" {
		switch goautoneg.Negotiate(accept, []string{jsonType, protobufType, oldProtobufType}) {
		case protobufType, oldProtobufType:
			mediaType, content = protobufType, doc.protobuf
		case "":
			w.WriteHeader(http.StatusNotAcceptable)
			return
		}
	}
	if notModified(w, req, doc.hash) {
		return
	}
	body, err := content()
	if err != nil {
		w.Header().Del("ETag")
		w.Header().Set("Cache-Control", "no-store")
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", mediaType)
	// From here on, an error means that the client has gone.
	if strings.Contains(req.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(body)
	} else {
		_ = body.expand(w)
	}
}

// notModified tags the answer, and ends it if the client has that one already.
func notModified(w http.ResponseWriter, req *http.Request, hash string) bool {
	etag := strconv.Quote(hash)
	w.Header().Set("ETag", etag)
	if !strings.Contains(req.Header.Get("If-None-Match"), etag) {
		return false
	}
	w.WriteHeader(http.StatusNotModified)
	return true
}
