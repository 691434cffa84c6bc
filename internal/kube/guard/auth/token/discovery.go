package token

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/go-jose/go-jose/v4"
	"k8s.io/apimachinery/pkg/util/sets"
)

const keysPath = "/openid/v1/jwks"

type providerMetadata struct {
	Issuer        string   `json:"issuer"`
	KeysURL       string   `json:"jwks_uri"`
	ResponseTypes []string `json:"response_types_supported"`
	SubjectTypes  []string `json:"subject_types_supported"`
	Algorithms    []string `json:"id_token_signing_alg_values_supported"`
}

// Documents returns, by path, what others need to verify our tokens as OpenID Connect's.
// The address is the server's host and port. An issuer that isn't a plain HTTPS URL has no documents.
func (a *Authority) Documents(address string) map[string]http.Handler {
	issuer, err := url.Parse(a.issuers[0])
	if err != nil || issuer.Scheme != "https" || issuer.RawQuery != "" || issuer.Fragment != "" {
		return nil
	}
	return map[string]http.Handler{
		keysPath: document("application/jwk-set+json", func() jose.JSONWebKeySet { return jose.JSONWebKeySet{Keys: a.publishedKeys()} }),
		"/.well-known/openid-configuration": document("application/json", func() providerMetadata {
			algorithms := sets.New[string]()
			for _, key := range a.publishedKeys() {
				algorithms.Insert(key.Algorithm)
			}
			return providerMetadata{
				Issuer: a.issuers[0], KeysURL: cmp.Or(a.cfg.KeysURL, "https://"+address+keysPath),
				ResponseTypes: []string{"id_token"}, SubjectTypes: []string{"public"}, Algorithms: sets.List(algorithms),
			}
		}),
	}
}

func (a *Authority) publishedKeys() []jose.JSONWebKey {
	if a.cfg.External != nil {
		return a.cfg.External.current("", fetchPause).published
	}
	return a.keys().public
}

func document[T any](contentType string, content func() T) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodGet {
			http.Error(w, "only GET is allowed", http.StatusMethodNotAllowed)
			return
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Cache-Control", "public, max-age=3600")
		_ = json.NewEncoder(w).Encode(content()) // It fails only if the client has gone.
	})
}
