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
	dial := utilnet.DialFunc(cfg.Dial)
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
