package pki

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelson/keelson/internal/must"
)

func paths(t *testing.T) (cert, key string) {
	dir := t.TempDir()
	return filepath.Join(dir, "ca.crt"), filepath.Join(dir, "ca.key")
}

func TestAuthorityOutlivesItsCertificate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cert, key := paths(t)
		first := must.Get(OpenAuthority(cert, key))
		for _, path := range []string{cert, key} {
			if mode := must.Get(os.Stat(path)).Mode(); mode != 0o600 {
				t.Errorf("%s has mode %v", path, mode)
			}
		}
		if !bytes.Equal(must.Get(OpenAuthority(cert, key)).CertPEM(), first.CertPEM()) {
			t.Error("a second start changed the authority")
		}

		time.Sleep(7 * leafLife)
		renewed := must.Get(OpenAuthority(cert, key))
		if !renewed.cert.NotAfter.After(first.cert.NotAfter) {
			t.Error("an old authority wasn't renewed")
		}
		serving := must.Get(renewed.Serving("localhost")(nil))
		if _, err := serving.Leaf.Verify(x509.VerifyOptions{Roots: first.Pool()}); err != nil {
			t.Errorf("a client that trusts the old certificate is locked out: %v", err)
		}
	})
}

func TestCrashBetweenKeyAndCertificate(t *testing.T) {
	cert, key := paths(t)
	client := must.Get(must.Get(NewAuthority(must.Get(OpenKey(key)))).IssueClient("ann"))
	if !must.Get(OpenAuthority(cert, key)).Keeps(client) {
		t.Error("the key was replaced")
	}
}

func TestDamagedKeyIsLeftAlone(t *testing.T) {
	cert, key := paths(t)
	must.Get(OpenAuthority(cert, key))
	if err := os.WriteFile(key, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, authorityErr := OpenAuthority(cert, key)
	_, keyErr := OpenKey(key)
	for _, err := range []error{authorityErr, keyErr} {
		if err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("got %v, want an error that names the file", err)
		}
	}
	if string(must.Get(os.ReadFile(key))) != "damaged" {
		t.Error("the file was overwritten")
	}
}

func TestLeavesAreRenewedBeforeTheyEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := must.Get(NewAuthority(must.Get(NewKey())))
		client := must.Get(authority.IssueClient("ann"))
		if must.Get(NewAuthority(must.Get(NewKey()))).Keeps(client) {
			t.Error("another authority keeps the client")
		}
		get := authority.Serving("example.test", "::1")
		first := must.Get(get(nil))

		time.Sleep(leafLife / 2)
		if must.Get(get(nil)) != first || !authority.Keeps(client) {
			t.Error("a certificate was dropped in mid-life")
		}
		time.Sleep(leafLife / 4)
		if must.Get(get(nil)) == first || authority.Keeps(client) {
			t.Error("a certificate was kept near its end")
		}
		for _, name := range []string{"example.test", "::1"} {
			if _, err := must.Get(get(nil)).Leaf.Verify(x509.VerifyOptions{Roots: authority.Pool(), DNSName: name}); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestSuppliedAuthorityIsNeverRenewed(t *testing.T) {
	for name, life := range map[string]time.Duration{"kubernetes": authorityLife, authorityName: 9 * leafLife} {
		synctest.Test(t, func(t *testing.T) {
			cert, key := paths(t)
			signer := must.Get(OpenKey(key))
			template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true, IsCA: true}
			supplied := encodeCert(must.Get((&Authority{cert: template, key: signer}).sign(template, signer.Public(), life)))
			must.Pass(t, os.WriteFile(cert, supplied, 0o600))

			time.Sleep(8 * leafLife)
			opened := must.Get(OpenAuthority(cert, key))
			if parsed := must.Get(ParseAuthority(must.Get(opened.Export()))); !bytes.Equal(parsed.CertPEM(), supplied) {
				t.Errorf("%s: an aging authority was replaced", name)
			}
			time.Sleep(3 * leafLife)
			if _, err := OpenAuthority(cert, key); err == nil || !strings.Contains(err.Error(), "expired") || !strings.Contains(err.Error(), cert) {
				t.Errorf("%s: got %v, want an error that names the expired file", name, err)
			}
			if !bytes.Equal(must.Get(os.ReadFile(cert)), supplied) {
				t.Errorf("%s: the file was overwritten", name)
			}
		})
	}
}

func TestABundleIsKeptWholeInAnyOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cert, key := paths(t)
		own, other := must.Get(OpenAuthority(cert, key)).CertPEM(), must.Get(NewAuthority(must.Get(NewKey())))
		saved := strings.ReplaceAll("\ufeff"+string(other.CertPEM())+"# ours\n\ufeff"+string(own), "\n", "\r\n")
		must.Do(os.WriteFile(cert, []byte(saved), 0o600))
		opened := must.Get(OpenAuthority(cert, key))
		if string(opened.CertPEM()) != string(own)+string(other.CertPEM()) {
			t.Errorf("it publishes %s", opened.CertPEM())
		}
		if _, err := must.Get(other.Serving("x")(nil)).Leaf.Verify(x509.VerifyOptions{Roots: opened.Pool()}); err != nil {
			t.Error(err)
		}
		time.Sleep(7 * leafLife)
		must.Get(OpenAuthority(cert, key))
		if renewed := must.Get(os.ReadFile(cert)); bytes.Contains(renewed, own) || !bytes.HasSuffix(renewed, other.CertPEM()) {
			t.Errorf("a renewal left %s", renewed)
		}
		must.Do(os.WriteFile(cert, append(own, other.CertPEM()[:200]...), 0o600))
		if _, err := OpenAuthority(cert, key); err == nil || !strings.Contains(err.Error(), "1 of its 2") {
			t.Errorf("with half a certificate: %v", err)
		}
	})
}

func TestRootLeavesNoFileThatThePlaneCannotRead(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	const owner = 65534
	folder := Folder(t.TempDir())
	must.Do(os.Chown(string(folder), owner, owner))
	must.Do(folder.Locked(func() error { // The command may be killed before it lets go.
		must.Get(folder.Open())
		must.Do(folder.Begin())
		must.Do(folder.Switch())
		for name := range must.Get(folder.Files()) {
			if got := must.Get(os.Stat(folder.path(name))).Sys().(*syscall.Stat_t).Uid; got != owner {
				t.Errorf("%s belongs to %d", name, got)
			}
		}
		return nil
	}))
}

// A machine that is given a stage may lose power after any file.
func TestAStageThatIsInstalledInPartOpensAndCanBeCompleted(t *testing.T) {
	source := Folder(t.TempDir())
	must.Do(source.AddPeers())
	must.Get(source.Open())
	for _, stage := range []func() error{source.Begin, source.Switch, source.Finish} {
		files := must.Get(source.Files())
		must.Do(stage())
		wanted := must.Get(source.Files())
		for _, name := range fileNames {
			if wanted[name] == nil || bytes.Equal(wanted[name], files[name]) {
				continue
			}
			files[name] = wanted[name]
			cut := Folder(t.TempDir())
			must.Do(cut.Install(files))
			must.Do(must.Get(cut.Open()).MayBecome(wanted))
			must.Do(cut.Install(wanted))
			if must.Get(cut.Open()).Digest() != must.Get(source.Open()).Digest() {
				t.Errorf("after %s, the keys stay different", name)
			}
		}
	}
}
