package up

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

func TestAnEditedKubeconfigWorksAgainAndLosesNothing(t *testing.T) {
	path, authority := filepath.Join(t.TempDir(), "kubeconfig"), must.Get(pki.NewAuthority(must.Get(pki.NewKey())))
	const unreadable = "users: [{name: mine}]\n: oops: ["
	for _, edited := range []string{
		"clusters: [{name: keelson, cluster: {insecure-skip-tls-verify: true}}]",
		"clusters: [{name: keelson, cluster: {certificate-authority: pki/ca.crt}}]",
		"users: [{name: keelson-admin, user: {client-certificate: a.crt, client-key: a.key}}]",
		unreadable,
	} {
		must.Do(os.WriteFile(path, []byte(edited), 0o600))
		must.Pass(t, refreshKubeconfig(path, "https://127.0.0.1:1", authority, pki.NewKey, slog.New(slog.DiscardHandler)))
		if config, err := clientcmd.BuildConfigFromFlags("", path); err != nil || config.Insecure {
			t.Errorf("after %s: the error is %v, or the server isn't verified", edited, err)
		}
	}
	if kept := must.Get(os.ReadFile(path + ".unreadable")); string(kept) != unreadable {
		t.Errorf("what was kept is %q", kept)
	}
}
