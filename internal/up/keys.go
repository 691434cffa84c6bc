package up

import (
	"fmt"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/keelson/keelson/internal/pki"
)

func (d *dataDir) keyFolder() pki.Folder { return pki.Folder(d.join("pki")) }

// keysOf reads the keys of a plane that has been started before. It may be running.
func keysOf(path string) (keys *pki.Keys, err error) {
	err = withKeys(path, func(folder pki.Folder) error {
		keys, err = folder.Open()
		return err
	})
	return keys, err
}

// withKeys is keysOf for any use of the files.
func withKeys(path string, use func(pki.Folder) error) error {
	folder := (&dataDir{path: path}).keyFolder()
	if err := folder.Check(); err != nil {
		return fmt.Errorf("%w: give the --data-dir of a plane that keelson up has run", err)
	}
	return folder.Locked(func() error { return use(folder) })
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
	keys, err := keysOf(path)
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
	key, err := newAdminKey()
	if err != nil {
		return nil, err
	}
	pair, err := keys.Cluster.IssueClientLasting(c.TTL, key, c.User, c.Groups...)
	if err != nil {
		return nil, err
	}
	context := c.User + "@" + contextName
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{contextName: {Server: c.Server, CertificateAuthorityData: keys.Cluster.CertPEM()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.User: {ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}},
		Contexts:       map[string]*clientcmdapi.Context{context: {Cluster: contextName, AuthInfo: c.User}},
		CurrentContext: context,
	})
}
