package authtest

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/must"
)

// sign saves a token of the site's in a variable, and in base64 in the variable of that name with 64 added.
func (s *script) sign(t *testing.T, name, body string) {
	claims := map[string]any{"iss": s.site.URL, "exp": time.Now().Add(time.Hour).Unix()}
	must.Pass(t, yaml.Unmarshal([]byte(body), &claims))
	token := s.site.Sign(t, claims)
	s.variables[name], s.variables[name+"64"] = token, base64.StdEncoding.EncodeToString([]byte(token))
}

// asProxy returns a client with a certificate from the CA of front proxies.
func (s *script) asProxy(t *testing.T, name string) *http.Client {
	transport := s.stranger.Transport.(*http.Transport).Clone()
	transport.TLSClientConfig.Certificates = append(transport.TLSClientConfig.Certificates, s.site.proxyCertificate(t, name))
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// audit prints parts of the last request's events, once it has its last one and the webhook has heard of it.
func (s *script) audit(t *testing.T, d *datadriven.TestData) (out string) {
	last := "ResponseComplete"
	d.MaybeScanArgs(t, "until", &last)
	must.Pass(t, wait.ExponentialBackoff(wait.Backoff{Duration: time.Millisecond, Factor: 1.5, Steps: 26}, func() (ended bool, err error) {
		out = ""
		for line := range strings.Lines(s.site.Read(t, "audit.log")) {
			var event map[string]any
			if strings.Contains(line, s.auditID) && json.Unmarshal([]byte(line), &event) == nil {
				ended = event["stage"] == last
				out += compact(t, event["stage"]) + "\n" + show(t, d, event)
			}
		}
		_, heard := s.site.audited.Load(s.auditID)
		return ended && heard, nil
	}))
	return out
}
