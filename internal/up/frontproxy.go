package up

import (
	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/kube/publish/aggregation"
	"github.com/keelson/keelson/internal/pki"
)

// frontProxyName is kubeadm's name for the same certificate.
const frontProxyName = "front-proxy-client"

func (p *plane) openProxyAuthority() (err error) {
	if err := durable.MkdirAll(p.dir.join("pki")); err != nil {
		return p.dir.unusable(err)
	}
	p.proxyAuthority, err = pki.OpenAuthority(p.dir.join("pki", "front-proxy-ca.crt"), p.dir.join("pki", "front-proxy-ca.key"))
	return err
}

// aggregationConfig lets aggregated servers believe this one's identity headers. Its certificate has an
// authority of its own, since anyone who may have a request signed can get any name from the cluster's.
func (p *plane) aggregationConfig() aggregation.Config {
	return aggregation.Config{
		Certificate: p.proxyAuthority.Client(frontProxyName),
		Trust: aggregation.Trust{
			ClientCA:        aggregation.Authorities{PEM: p.authority.CertPEM()},
			ProxyCA:         aggregation.Authorities{PEM: p.proxyAuthority.CertPEM()},
			AllowedNames:    []string{frontProxyName},
			UsernameHeaders: []string{"X-Remote-User"},
			GroupHeaders:    []string{"X-Remote-Group"},
			ExtraPrefixes:   []string{"X-Remote-Extra-"},
		},
	}
}
