// Package discovery tells clients which groups, versions and resources a catalog holds.
//   - Every answer comes from the catalog that is current when the request arrives.
//   - A document is encoded once for a catalog and a media type.
package discovery

import (
	"bytes"
	"crypto/sha512"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/rest"
)

var aggregatedKind = apidiscoveryv2.SchemeGroupVersion.WithKind("APIGroupDiscoveryList")

type handler struct {
	catalog       func() *kind.Catalog
	serverAddress string
	codecs        runtime.NegotiatedSerializer

	mu sync.Mutex
	// from and terminating are what documents were derived from.
	from        *kind.Catalog
	terminating []*kind.Kind
	documents   map[address]runtime.Object
	encoded     map[encoding]body
}

type address struct {
	path       string
	aggregated bool
}

type encoding struct {
	address
	mediaType string
	pretty    bool
}

type body struct {
	bytes []byte
	etag  string
}

// NewHandler serves /api, /apis and the groups and versions below them.
// It tells clients to use serverAddress, a host and port.
func NewHandler(catalog func() *kind.Catalog, serverAddress string) http.Handler {
	scheme := runtime.NewScheme()
	scheme.AddUnversionedTypes(metav1.Unversioned, &metav1.Status{})
	return &handler{catalog: catalog, serverAddress: serverAddress, codecs: serializer.NewCodecFactory(scheme)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if err := h.serve(w, req); err != nil {
		responsewriters.ErrorNegotiated(err, h.codecs, metav1.Unversioned, w, req)
	}
}

func (h *handler) serve(w http.ResponseWriter, req *http.Request) error {
	if req.Method != http.MethodGet && (req.Method != http.MethodHead || h.isBuiltin(req.URL.Path)) {
		return apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false)
	}
	if !rest.AcceptsByName(req, codec.JSON, codec.YAML, codec.Protobuf) && h.isBuiltin(req.URL.Path) {
		offered, _ := negotiation.MediaTypesForSerializer(h.codecs)
		return negotiation.NewNotAcceptableError(offered)
	}
	accepted, info, err := negotiation.NegotiateOutputMediaType(req, h.codecs, offer{aggregated: req.URL.Path == "/api" || req.URL.Path == "/apis"})
	if err != nil {
		return err
	}
	at := address{strings.TrimSuffix(req.URL.Path, "/"), accepted.Convert != nil}
	answer, err := h.encode(encoding{at, info.MediaType, info.Serializer == info.PrettySerializer}, info.Serializer)
	if err != nil {
		return err
	}
	header := w.Header()
	header.Set("Content-Type", info.MediaType)
	if at.aggregated {
		header.Set("Content-Type", fmt.Sprintf("%s;g=%s;v=%s;as=%s", info.MediaType, aggregatedKind.Group, aggregatedKind.Version, aggregatedKind.Kind))
		header.Set("Cache-Control", "public")
		header.Set("Vary", "Accept")
		header.Set("ETag", answer.etag)
		if req.Header.Get("If-None-Match") == answer.etag {
			w.WriteHeader(http.StatusNotModified)
			return nil
		}
	}
	_, _ = w.Write(answer.bytes) // A client that has gone needs no answer.
	return nil
}

// isBuiltin is true of /api and of the built-in versions, whose routes on kube-apiserver are stricter than the others.
func (h *handler) isBuiltin(path string) bool {
	path = strings.TrimSuffix(path, "/")
	for _, k := range h.catalog().Served {
		if k.Custom == nil && path == "/apis/"+k.APIVersion() {
			return true
		}
	}
	return !strings.HasPrefix(path, "/apis")
}

func (h *handler) encode(as encoding, encoder runtime.Encoder) (body, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refresh()
	if cached, ok := h.encoded[as]; ok {
		return cached, nil
	}
	document, ok := h.documents[as.address]
	if !ok {
		return body{}, apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)
	}
	var out bytes.Buffer
	if err := encoder.Encode(document, &out); err != nil {
		return body{}, fmt.Errorf("encode %s: %w", as.path, err)
	}
	h.encoded[as] = body{out.Bytes(), fmt.Sprintf(`"%X"`, sha512.Sum512(out.Bytes()))}
	return h.encoded[as], nil
}

func (h *handler) refresh() {
	catalog := h.catalog()
	// A CRD that is being deleted loses verbs while its description stays the same.
	var terminating []*kind.Kind
	for _, k := range catalog.Served {
		if isTerminating(k) {
			terminating = append(terminating, k)
		}
	}
	if catalog != h.from || !slices.Equal(terminating, h.terminating) {
		h.from, h.terminating = catalog, terminating
		h.documents, h.encoded = documents(groupsOf(catalog), h.serverAddress), map[encoding]body{}
	}
}

// An offer says which forms of a document may be asked for.
type offer struct{ aggregated bool }

func (o offer) AllowsMediaTypeTransform(_, _ string, target *schema.GroupVersionKind) bool {
	return target == nil || o.aggregated && *target == aggregatedKind
}
func (offer) AllowsServerVersion(string) bool { return false }
func (offer) AllowsStreamSchema(string) bool  { return false }
