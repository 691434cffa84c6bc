package server

import (
	"context"
	"fmt"
	"net"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/configfile"
)

func refuseToDial(_ context.Context, _, address string) (net.Conn, error) {
	return nil, fmt.Errorf("this server is a copy that connects to nothing, so not to %s", address)
}

// dialer returns the one way into the cluster, for every part that connects. Nil stands for TCP.
func (cfg *Config) dialer() utilnet.DialFunc {
	if cfg.Egress.Cluster != nil {
		return cfg.restrict(cfg.Egress.Cluster)
	}
	return cfg.restrict(cfg.Dial)
}

// dialerForURLs returns the way to a webhook that is named by a URL, which an egress selector counts as part of the control plane.
func (cfg *Config) dialerForURLs() utilnet.DialFunc {
	if cfg.Egress.Cluster == nil && cfg.Egress.ControlPlane == nil {
		return cfg.Dial
	}
	return cfg.restrict(cfg.Egress.ControlPlane)
}

// restrict applies Offline and WrapDial.
func (cfg *Config) restrict(dial utilnet.DialFunc) utilnet.DialFunc {
	if cfg.Offline {
		dial = refuseToDial
	}
	if cfg.WrapDial == nil {
		return dial
	}
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	return cfg.WrapDial(dial)
}

// dialWebhooks makes the clients of admission and conversion webhooks use Dial, and bounds their answers.
func (cfg *Config) dialWebhooks(credentials webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
	withDial := func(client *rest.Config, err error, dial utilnet.DialFunc) (*rest.Config, error) {
		if err != nil {
			return nil, err
		}
		client = rest.CopyConfig(client)
		client.Dial = dial
		client.Wrap(configfile.BoundAnswers)
		return client, nil
	}
	return &webhook.AuthenticationInfoResolverDelegator{
		ClientConfigForFunc: func(hostPort string) (*rest.Config, error) {
			client, err := credentials.ClientConfigFor(hostPort)
			return withDial(client, err, cfg.dialerForURLs())
		},
		ClientConfigForServiceFunc: func(name, namespace string, port int) (*rest.Config, error) {
			client, err := credentials.ClientConfigForService(name, namespace, port)
			if client, err = withDial(client, err, cfg.Dial); err == nil {
				cfg.LocalWebhooks.trust(client, namespace, name)
			}
			return client, err
		},
	}
}
