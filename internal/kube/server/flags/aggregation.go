package flags

import (
	"context"
	"fmt"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/server"
)

func aggregation(t *topic) configure {
	var files configfile.ClientFiles
	t.StringVar(&files.Cert, "proxy-client-cert-file", "", "file of the certificate shown to aggregated servers; read again when it changes")
	t.StringVar(&files.Key, "proxy-client-key-file", "", "file of that certificate's key")
	toEndpoints := t.Bool("enable-aggregator-routing", false, "reach aggregated servers and webhooks at their endpoints, not at their cluster IPs")
	rejectRedirects := t.Bool("aggregator-reject-forwarding-redirect", true, "answer 502 when an aggregated server redirects")
	t.ignore("Keelson passes no request on to a server of another level", text, "peer-advertise-ip", "peer-advertise-port", "peer-ca-file")

	return func(_ context.Context, cfg *server.Config) error {
		cfg.RouteToEndpoints, cfg.Aggregation.ForwardRedirects = *toEndpoints, !*rejectRedirects
		client, err := files.TLS(cfg.Logger)
		if err != nil {
			return fmt.Errorf("--proxy-client-cert-file or --proxy-client-key-file: %w", err)
		}
		if client != nil {
			cfg.Aggregation.Certificate = client.GetClientCertificate
		}
		return nil
	}
}
