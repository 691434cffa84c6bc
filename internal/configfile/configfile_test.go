package configfile

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

func write(path string, content []byte) { must.Do(os.WriteFile(path, content, 0o600)) }

func TestFilesAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for content, want := range map[string]string{
		"\uFEFFa: b\r\n":                 `{"a":"b"}`,
		"\uFEFF{\"a\": \"b\"}":           `{"a":"b"}`,
		"\xff\xfea\x00:\x00 \x00b\x00":   `{"a":"b"}`,
		"---\n# none\n---\na: b\n---\n":  `{"a":"b"}`,
		"a: '0123'\nb: 1\nc: 2001-01-01": `{"a":"0123","b":1,"c":"2001-01-01"}`,
		"a: b\n---\nc: d\n":              `{"a":"b"} <nil> [all that follows the first document]`,
		"a: b\n---\n[":                   `{"a":"b"} <nil> [all that follows`,
		"a: b\na: c\n":                   `key "a" already set`,
		"# nothing\n":                    "is empty",
	} {
		write(path, []byte(content))
		var warnings []string
		document, err := Load(path, func(content []byte) ([]byte, error) {
			return JSON(content, func(warning string) { warnings = append(warnings, warning) })
		})
		if got := fmt.Sprintf("%s %v %v", document, err, warnings); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", content, got, want)
		}
	}
}

func TestClientFilesAsWindowsSavesThem(t *testing.T) {
	authority := must.Get(pki.NewAuthority(must.Get(pki.NewKey())))
	pair := must.Get(authority.IssueClient("alice"))
	save := func(text []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		must.Do(os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600))
		return path
	}
	config := must.Get(ClientFiles{save(authority.CertPEM()), save(pair.Cert), save(pair.Key)}.TLS(nil))
	if shown := must.Get(config.GetClientCertificate(nil)).Leaf.Subject.CommonName; shown != "alice" || !config.RootCAs.Equal(authority.Pool()) {
		t.Errorf("it shows %q, or trusts the wrong authorities", shown)
	}
	empty := save(nil)
	if _, err := (ClientFiles{CA: empty}).TLS(nil); err == nil || !strings.Contains(err.Error(), empty) {
		t.Errorf("a file with no certificate gives %v", err)
	}
}

func TestCertificatesAreChosenByNameAndReloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, authority := t.TempDir(), must.Get(pki.NewAuthority(must.Get(pki.NewKey())))
		var log strings.Builder
		follow := func(file, host string) func() *tls.Certificate {
			pair, path := must.Get(authority.IssueServer(host)), filepath.Join(dir, file)
			write(path+".crt", pair.Cert)
			write(path+".key", pair.Key)
			return must.Get(KeyPair(path+".crt", path+".key", slog.New(slog.NewTextHandler(&log, nil))))
		}
		pick := ByName([]Named{
			{Certificate: follow("wide", "*.example.com")},
			{Certificate: follow("given", "own.example.org"), Names: []string{"given.example.com"}},
		}, follow("usual", "first"))
		expect := func(asked, want string) {
			t.Helper()
			if got := must.Get(pick(&tls.ClientHelloInfo{ServerName: asked})).Leaf.DNSNames[0]; got != want {
				t.Errorf("%s is served the certificate of %s, want %s", asked, got, want)
			}
		}
		expect("Any.example.com", "*.example.com")
		expect("given.example.com", "own.example.org")
		expect("own.example.org", "first")

		next := must.Get(authority.IssueServer("second"))
		write(filepath.Join(dir, "usual.crt"), next.Cert)
		for range 3 {
			time.Sleep(checkEvery)
			expect("other", "first")
		}
		if strings.Count(log.String(), "usual.crt") != 1 {
			t.Errorf("want one complaint, got %s", &log)
		}
		write(filepath.Join(dir, "usual.key"), next.Key)
		time.Sleep(checkEvery)
		expect("other", "second")
	})
}
