package flags

import (
	"context"
	"errors"
	"time"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/server"
)

func authorization(t *topic) configure {
	var a auth.Authorization
	t.StringSliceVar(&a.Modes, "authorization-mode", nil,
		"authorizers in order, of Node, RBAC, Webhook, AlwaysAllow and AlwaysDeny (default Node,RBAC)")
	t.check("authorization-mode", func() error { return auth.CheckModes(a.Modes) })
	t.StringVar(&a.File, "authorization-config", "", "`file` with an AuthorizationConfiguration, in place of the other flags here")
	t.StringVar(&a.Webhook.Kubeconfig, "authorization-webhook-config-file", "", "kubeconfig `file` of the service that the mode Webhook asks")
	t.DurationVar(&a.Webhook.AuthorizedTTL, "authorization-webhook-cache-authorized-ttl", 5*time.Minute, "how long its consent is remembered")
	t.DurationVar(&a.Webhook.UnauthorizedTTL, "authorization-webhook-cache-unauthorized-ttl", 30*time.Second, "how long its refusal is remembered")
	t.reviewVersion(&a.Webhook.Version, "authorization-webhook-version")
	t.needsFlag("authorization-webhook-config-file", "authorization-webhook-")
	t.refuse("Keelson has no ABAC: write the policy as RBAC roles", text, "authorization-policy-file")

	return func(_ context.Context, cfg *server.Config) error {
		if a.File != "" && (t.Changed("authorization-mode") || t.anyGiven("authorization-webhook-")) {
			return errors.New("--authorization-config excludes --authorization-mode and --authorization-webhook-*: move them into the file")
		}
		cfg.Auth.Authorization = a
		return nil
	}
}
