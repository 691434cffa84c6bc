package up

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/kube/server"
)

// WebhookCertDir is the folder of a data directory that holds a certificate for local webhook servers, as kubebuilder's managers read it.
const WebhookCertDir = "webhook-certs"

// ParseLocalWebhooks reads values of the form [NAMESPACE/NAME=]PORT.
func ParseLocalWebhooks(values []string) (server.LocalPorts, error) {
	ports := server.LocalPorts{}
	for _, value := range values {
		var service types.NamespacedName
		name, number, named := strings.Cut(value, "=")
		if service.Namespace, service.Name, _ = strings.Cut(name, "/"); !named {
			service, number = types.NamespacedName{}, value
		}
		port, err := strconv.ParseUint(number, 10, 16)
		if err != nil || port == 0 || named && len(validation.IsDNS1123Label(service.Namespace))+len(validation.IsDNS1123Label(service.Name)) > 0 {
			return nil, fmt.Errorf("--local-webhook %q: give a port for all Services, or NAMESPACE/NAME=PORT for one", value)
		}
		ports[service] = uint16(port)
	}
	return ports, nil
}

// writeWebhookCertificate gives the servers behind local ports a certificate that the plane trusts.
func (p *plane) writeWebhookCertificate(ports server.LocalPorts) error {
	if len(ports) == 0 {
		return nil
	}
	authority := p.keys.Get().Cluster
	pair, err := authority.IssueServer(ports.ServerNames()...)
	if err != nil {
		return err
	}
	return errors.Join(
		durable.MkdirAll(p.dir.join(WebhookCertDir)),
		durable.WriteFile(p.dir.join(WebhookCertDir, "ca.crt"), authority.CertPEM()),
		durable.WriteFile(p.dir.join(WebhookCertDir, "tls.key"), pair.Key),
		durable.WriteFile(p.dir.join(WebhookCertDir, "tls.crt"), pair.Cert),
	)
}
