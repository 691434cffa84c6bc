package server

import (
	"context"
	"fmt"
	"net"
	"time"

	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/configfile"
)

func refuseToDial(_ context.Context, _, address string) (net.Conn, error) {
	return nil, fmt.Errorf("this server is a copy that connects to nothing, so not to %s", address)
}

// shareDial gives the one way into the cluster to every part that connects.
func (cfg *Config) shareDial() {
	if cfg.Offline {
		cfg.Dial = refuseToDial
	}
	if cfg.WrapDial != nil {
		if cfg.Dial == nil {
			cfg.Dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
		}
		cfg.Dial, cfg.Builtin.Proxy.Direct = cfg.WrapDial(cfg.Dial), true
	}
	cfg.Builtin.Proxy.Dial, cfg.Admission.WrapAuth = cfg.Dial, cfg.dialWebhooks
}

// dialWebhooks makes the clients of admission and conversion webhooks use Dial, and bounds their answers.
func (cfg *Config) dialWebhooks(credentials webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
	withDial := func(client *rest.Config, err error) (*rest.Config, error) {
		if err != nil {
			return nil, err
		}
		client = rest.CopyConfig(client)
		client.Dial = cfg.Dial
		client.Wrap(configfile.BoundAnswers)
		return client, nil
	}
	return &webhook.AuthenticationInfoResolverDelegator{
		ClientConfigForFunc: func(hostPort string) (*rest.Config, error) { return withDial(credentials.ClientConfigFor(hostPort)) },
		ClientConfigForServiceFunc: func(name, namespace string, port int) (*rest.Config, error) {
			client, err := withDial(credentials.ClientConfigForService(name, namespace, port))
			if err == nil {
				cfg.LocalWebhooks.trust(client, namespace, name)
			}
			return client, err
		},
	}
}
