package up

import (
	"github.com/keelson/keelson/internal/kube/publish/aggregation"
)

// frontProxyName is kubeadm's name for the same certificate.
const frontProxyName = "front-proxy-client"

// aggregationConfig lets aggregated servers believe this one's identity headers. Its certificate has an
// authority of its own, since anyone who may have a request signed can get any name from the cluster's.
func (p *plane) aggregationConfig() aggregation.Config {
	proxies := p.keys.Get().FrontProxy // It is not rotated.
	return aggregation.Config{
		Certificate: proxies.Client(frontProxyName),
		Trust: aggregation.Trust{
			RotatingClientCA: &p.keys.bundle,
			ProxyCA:          aggregation.Authorities{PEM: proxies.CertPEM()},
			AllowedNames:     []string{frontProxyName},
			UsernameHeaders:  []string{"X-Remote-User"},
			GroupHeaders:     []string{"X-Remote-Group"},
			ExtraPrefixes:    []string{"X-Remote-Extra-"},
		},
	}
}
