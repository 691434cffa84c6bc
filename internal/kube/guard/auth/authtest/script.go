// Package authtest holds scripts about who may do what, and runs them against an API server.
// Their answers are recorded from kube-apiserver: `go test ./access -rewrite` in compat/.
//
//	create            YAML documents; prints only those that fail or have something to show
//	get, delete PATH
//	post, patch PATH  a YAML body, for patch a merge patch; other methods likewise
//	claims token=VAR  prints a token's payload, its dates counted from its issue
//	lag DURATION      how long kube-apiserver may take to act on the last write; Keelson gets no time
//	sign VAR          has the site's issuer sign YAML claims
//	audit             prints the audit events of the last request
//
// A request takes as=USER, groups=(A,B), token=VAR, bearer=TOKEN, proxy=NAME or anonymous; header=(NAME,VALUE,...);
// show=(PATH,PATH) to print
// parts of the answer; and save=(VAR,PATH). ${VAR} is replaced in a body.
package authtest

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/must"
)

// Run runs the scripts of a directory as an administrator. A server that lags is given time after each write.
func Run(t *testing.T, dir string, admin *rest.Config, lags bool) {
	(*Site)(nil).Run(t, dir, admin, lags)
}

// Run runs scripts against a server that has the site's flags.
func (site *Site) Run(t *testing.T, dir string, admin *rest.Config, lags bool) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(admin.CAData)
	stranger := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	t.Cleanup(stranger.CloseIdleConnections)
	client, err := rest.HTTPClientFor(admin)
	must.Pass(t, err)
	datadriven.Walk(t, dir, func(t *testing.T, file string) {
		s := &script{site: site, host: admin.Host, admin: client, stranger: stranger, lags: lags, variables: startWebhook(t)}
		datadriven.RunTest(t, file, func(t *testing.T, d *datadriven.TestData) string { return steady(s.run(t, d)) })
	})
}

type script struct {
	host            string
	admin, stranger *http.Client
	lags            bool
	site            *Site
	auditID         string
	variables       map[string]string
}

func (s *script) run(t *testing.T, d *datadriven.TestData) string {
	body := os.Expand(d.Input, func(name string) string { return s.variables[name] })
	switch d.Cmd {
	case "create":
		var out strings.Builder
		for document := range strings.SplitSeq(body, "\n---\n") {
			if answer := s.request(t, d, http.MethodPost, collectionOf(t, document), document); answer != "201\n" {
				out.WriteString(answer)
			}
		}
		return out.String()
	case "claims":
		return s.claims(t, d)
	case "sign":
		s.sign(t, d.CmdArgs[0].Key, body)
		return ""
	case "audit":
		return s.audit(t, d)
	case "lag":
		wait, err := time.ParseDuration(d.CmdArgs[0].Key)
		must.Pass(t, err)
		s.allow(wait)
		return ""
	}
	return s.request(t, d, strings.ToUpper(d.Cmd), d.CmdArgs[0].String(), body)
}

func (s *script) allow(wait time.Duration) {
	if s.lags {
		time.Sleep(wait)
	}
}

func collectionOf(t *testing.T, document string) string {
	var obj metav1.PartialObjectMetadata
	must.Pass(t, yaml.Unmarshal([]byte(document), &obj))
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	root := "/apis/" + obj.APIVersion
	if resource.Group == "" {
		root = "/api/v1"
	}
	if obj.Namespace != "" {
		root += "/namespaces/" + obj.Namespace
	}
	return path.Join(root, resource.Resource)
}

func (s *script) request(t *testing.T, d *datadriven.TestData, method, target, body string) string {
	var payload []byte
	if body != "" {
		var err error
		payload, err = yaml.YAMLToJSON([]byte(body))
		must.Pass(t, err)
	}
	req, err := http.NewRequestWithContext(t.Context(), method, s.host+target, bytes.NewReader(payload))
	must.Pass(t, err)
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := s.identify(t, d, req).Do(req)
	must.Pass(t, err)
	defer func() { _ = response.Body.Close() }()
	s.auditID = response.Header.Get("Audit-Id")
	text, err := io.ReadAll(response.Body)
	must.Pass(t, err)
	if method != http.MethodGet && response.StatusCode < 300 && !strings.HasSuffix(target, "reviews") {
		s.allow(100 * time.Millisecond)
	}
	return s.report(t, d, response, text)
}

func values(d *datadriven.TestData, key string) []string {
	arg, _ := d.Arg(key)
	return arg.Vals
}

// identify says who sends a request, and returns the client to send it with.
func (s *script) identify(t *testing.T, d *datadriven.TestData, req *http.Request) *http.Client {
	for key, header := range map[string]string{"as": "Impersonate-User", "groups": "Impersonate-Group", "uid": "Impersonate-Uid", "extra": "Impersonate-Extra-Example.com%2fScope"} {
		for _, value := range values(d, key) {
			req.Header.Add(header, value)
		}
	}
	if token := values(d, "token"); token != nil {
		req.Header.Set("Authorization", "Bearer "+s.variables[token[0]])
	}
	if token := values(d, "bearer"); token != nil {
		req.Header.Set("Authorization", "Bearer "+token[0])
	}
	for pair := range slices.Chunk(values(d, "header"), 2) {
		if pair[0] == "Content-Type" {
			req.Header.Del(pair[0])
		}
		req.Header.Add(pair[0], pair[1])
	}
	if name := values(d, "proxy"); name != nil {
		return s.asProxy(t, name[0])
	}
	if req.Header.Get("Authorization") != "" || d.HasArg("anonymous") {
		return s.stranger
	}
	return s.admin
}

func (s *script) report(t *testing.T, d *datadriven.TestData, response *http.Response, text []byte) string {
	var answer map[string]any
	if strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") && len(text) > 0 {
		must.Pass(t, json.Unmarshal(text, &answer))
	}
	out := fmt.Sprintln(response.StatusCode)
	if response.StatusCode >= 400 {
		out = fmt.Sprintln(response.StatusCode, answer["message"])
	}
	for _, warning := range response.Header.Values("Warning") {
		out += fmt.Sprintln("warning:", warning)
	}
	if save := values(d, "save"); save != nil {
		s.variables[save[0]] = fmt.Sprint(at(answer, save[1]))
	}
	return out + show(t, d, answer)
}

func at(object map[string]any, dotted string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, strings.Split(dotted, ".")...)
	return value
}

func show(t *testing.T, d *datadriven.TestData, object map[string]any) (out string) {
	for _, dotted := range values(d, "show") {
		if value := at(object, dotted); value != nil && value != metav1.StatusFailure {
			out += fmt.Sprintf("%s: %s\n", dotted, compact(t, value))
		}
	}
	return out
}

func (s *script) claims(t *testing.T, d *datadriven.TestData) string {
	token, err := jwt.ParseSigned(s.variables[values(d, "token")[0]], []jose.SignatureAlgorithm{jose.RS256, jose.ES256})
	must.Pass(t, err)
	var claims map[string]any
	must.Pass(t, token.UnsafeClaimsWithoutVerification(&claims))
	issued := claims["iat"].(float64)
	for _, part := range []map[string]any{claims, claims["kubernetes.io"].(map[string]any)} {
		for name, value := range part {
			if date, ok := value.(float64); ok {
				part[name] = date - issued
			}
		}
	}
	return compact(t, claims)
}

func compact(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	must.Pass(t, err)
	return string(text)
}

// steady hides what differs from one run to the next.
func steady(text string) string {
	// Only Keelson says where a failing webhook is configured.
	text = regexp.MustCompile(` \(\w+WebhookConfiguration ".*\)\n`).ReplaceAllString(text, "\n")
	return regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d(?:T[\d:]+Z)?|(kube-api-access-|X509SHA256=|threshold: |127\.0\.0\.1:)\w+`).ReplaceAllString(text, "${2}...")
}
