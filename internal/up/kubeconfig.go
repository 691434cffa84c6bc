package up

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/pki"
)

const (
	kubeconfigFile = "kubeconfig"
	// contextName names the kubeconfig's cluster and context.
	contextName = "keelson"
	adminName   = "keelson-admin"
)

// newAdminKey makes an RSA key, since some Java clients read no other kind without an extra library.
func newAdminKey() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 2048) }

// adminKeyAhead is newAdminKey for a first start. The search for primes takes about as long as all the rest of
// that start, so it begins at once, beside it.
func adminKeyAhead() func() (crypto.Signer, error) {
	key := sync.OnceValues(newAdminKey)
	go func() { _, _ = key() }() // The caller gets the same result.
	return key
}

// refreshKubeconfig makes the administrator's kubeconfig lead to url with a certificate that is good for a long while.
// What the user has added, such as a default namespace, stays.
func refreshKubeconfig(path, url string, authority *pki.Authority, newKey func() (crypto.Signer, error), logger *slog.Logger) error {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	config, err := clientcmd.Load(old)
	if err != nil {
		aside := path + ".unreadable"
		if err := durable.WriteFile(aside, old); err != nil {
			return err
		}
		logger.Warn("the kubeconfig can't be read, and is written anew", "old", aside) // The parser's complaint may quote a key.
		config = clientcmdapi.NewConfig()
	}

	cluster := entry(config.Clusters, contextName)
	cluster.Server, cluster.CertificateAuthorityData = url, authority.CertPEM()
	admin := entry(config.AuthInfos, adminName)
	// Clients refuse these beside the data.
	cluster.CertificateAuthority, cluster.InsecureSkipTLSVerify, admin.ClientCertificate, admin.ClientKey = "", false, "", ""
	if !authority.Keeps(pki.Pair{Cert: admin.ClientCertificateData, Key: admin.ClientKeyData}) {
		key, err := newKey()
		if err != nil {
			return err
		}
		pair, err := authority.IssueClientFor(key, adminName, user.SystemPrivilegedGroup)
		if err != nil {
			return err
		}
		admin.ClientCertificateData, admin.ClientKeyData = pair.Cert, pair.Key
	}
	context := entry(config.Contexts, contextName)
	context.Cluster, context.AuthInfo = contextName, adminName
	if config.CurrentContext == "" {
		config.CurrentContext = contextName
	}

	text, err := clientcmd.Write(*config)
	if err != nil || bytes.Equal(text, old) {
		return err
	}
	return durable.WriteFile(path, text)
}

func adminConfig(kubeconfig string) (*rest.Config, error) {
	file, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return nil, err
	}
	return clientcmd.NewNonInteractiveClientConfig(*file, contextName, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}

// entry returns m[name], which it adds if need be.
func entry[T any](m map[string]*T, name string) *T {
	if m[name] == nil {
		m[name] = new(T)
	}
	return m[name]
}
