package up

import (
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/keelson/keelson/internal/pki"
)

func (d *dataDir) keyFiles() pki.Rotation {
	return pki.Rotation{Cert: d.join("pki", "ca.crt"), Key: d.join("pki", "ca.key"), TokenKey: d.join("pki", "sa.key")}
}

// KeysOf names the keys of a plane that has been started before. It may be running.
func KeysOf(path string) (pki.Rotation, error) {
	files := (&dataDir{path: path}).keyFiles()
	for _, file := range []string{files.Cert, files.Key, files.TokenKey} {
		if _, err := os.Stat(file); err != nil {
			return files, fmt.Errorf("%w: give the --data-dir of a plane that keelson up has run", err)
		}
	}
	return files, nil
}

// A Client is whom a kubeconfig is for.
type Client struct {
	User   string
	Groups []string
	TTL    time.Duration
	// Server is the plane's URL. Default: that in the administrator's kubeconfig.
	Server string
}

// Kubeconfig makes a kubeconfig with a new certificate of the plane in a directory.
func (c Client) Kubeconfig(path string) ([]byte, error) {
	files, err := KeysOf(path)
	if err != nil {
		return nil, err
	}
	if c.Server == "" {
		admin, err := adminConfig((&dataDir{path: path}).join(kubeconfigFile))
		if err != nil {
			return nil, fmt.Errorf("the plane's kubeconfig doesn't tell its address (%w): give --server", err)
		}
		c.Server = admin.Host
	}
	authority, err := pki.OpenAuthority(files.Cert, files.Key)
	if err != nil {
		return nil, err
	}
	key, err := newAdminKey()
	if err != nil {
		return nil, err
	}
	pair, err := authority.IssueClientLasting(c.TTL, key, c.User, c.Groups...)
	if err != nil {
		return nil, err
	}
	context := c.User + "@" + contextName
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{contextName: {Server: c.Server, CertificateAuthorityData: authority.CertPEM()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.User: {ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}},
		Contexts:       map[string]*clientcmdapi.Context{context: {Cluster: contextName, AuthInfo: c.User}},
		CurrentContext: context,
	})
}
