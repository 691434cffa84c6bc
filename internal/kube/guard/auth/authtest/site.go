package authtest

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

// A Site is what surrounds a configured server: its files, and one HTTPS server that is
// its OIDC issuer and its webhooks for tokens, authorization and audit.
type Site struct {
	// Dir holds the files, and the audit log.
	Dir string
	// URL is the issuer.
	URL string

	key     crypto.Signer // Signs for the issuer, and legacy ServiceAccount tokens.
	proxies *pki.Authority
	audited sync.Map // The IDs of the requests that the audit webhook has heard of.
}

// NewSite copies the files of a directory, with ${dir}, ${url}, ${ca} and ${caBundle} replaced.
func NewSite(t *testing.T, templates string) *Site {
	key, err := pki.NewKey()
	must.Pass(t, err)
	s := &Site{Dir: t.TempDir(), key: key}
	s.proxies, err = pki.NewAuthority(key)
	must.Pass(t, err)
	server := httptest.NewTLSServer(s.routes())
	t.Cleanup(server.Close)
	s.URL = server.URL

	public, err := x509.MarshalPKIXPublicKey(key.Public())
	must.Pass(t, err)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.Write(t, "site.crt", string(ca))
	s.Write(t, "proxies.crt", string(s.proxies.CertPEM()))
	s.Write(t, "legacy.pub", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})))
	for _, hook := range []string{"tokens", "access", "audit"} {
		s.Write(t, hook+".kubeconfig", `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}],
  clusters: [{name: c, cluster: {server: "`+s.URL+"/"+hook+`", certificate-authority-data: `+base64.StdEncoding.EncodeToString(ca)+`}}]}`)
	}
	variables := strings.NewReplacer("${dir}", s.Dir, "${url}", s.URL, "${ca}", compact(t, string(ca)), "${caBundle}", base64.StdEncoding.EncodeToString(ca))
	must.Pass(t, fs.WalkDir(os.DirFS(templates), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.MkdirAll(filepath.Join(s.Dir, name), 0o700))
		}
		text, err := os.ReadFile(filepath.Join(templates, name))
		s.Write(t, name, variables.Replace(string(text)))
		return err
	}))
	return s
}

// Write replaces one of the site's files in one step.
func (s *Site) Write(t *testing.T, name, text string) {
	path := filepath.Join(s.Dir, name)
	must.Pass(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must.Pass(t, os.Rename(path+".new", path))
}

// Read returns one of the site's files.
func (s *Site) Read(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(s.Dir, name))
	must.Pass(t, err)
	return string(text)
}

// Flags are those in the site's file of that name, one on each line.
func (s *Site) Flags(t *testing.T, name string) []string {
	return strings.Split(strings.TrimSpace(s.Read(t, name)), "\n")
}

// Sign returns a token with those claims.
func (s *Site) Sign(t *testing.T, claims map[string]any) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: s.key}, nil)
	must.Pass(t, err)
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	must.Pass(t, err)
	return token
}

func (s *Site) proxyCertificate(t *testing.T, name string) tls.Certificate {
	pair, err := s.proxies.IssueClient(name)
	must.Pass(t, err)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	must.Pass(t, err)
	return certificate
}

func (s *Site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, map[string]string{"issuer": s.URL, "jwks_uri": s.URL + "/keys"})
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: s.key.Public()}}})
	})
	// The token "remote-NAME" is that user's.
	mux.Handle("/tokens", reviewer(func(review *authenticationv1.TokenReview) {
		if name, ok := strings.CutPrefix(review.Spec.Token, "remote-"); ok {
			review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: authenticationv1.UserInfo{Username: name, Groups: []string{"remote"}}}
		}
	}))
	// The end of a user's name says what is decided.
	mux.Handle("/access", reviewer(func(review *authorizationv1.SubjectAccessReview) {
		name := review.Spec.User
		review.Status = authorizationv1.SubjectAccessReviewStatus{
			Allowed: strings.HasSuffix(name, "-allowed"), Denied: strings.HasSuffix(name, "-denied"), Reason: "the webhook was asked",
		}
	}))
	mux.Handle("/deny", reviewer(func(review *admissionv1.AdmissionReview) {
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID}
	}))
	mux.Handle("/audit", reviewer(func(events *auditv1.EventList) {
		for _, event := range events.Items {
			s.audited.Store(string(event.AuditID), true)
		}
	}))
	return mux
}

func reviewer[T any](judge func(*T)) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		review := new(T)
		if err := json.NewDecoder(req.Body).Decode(review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		judge(review)
		answer(w, review)
	}
}

func answer[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The API server reports an answer that breaks off.
}
