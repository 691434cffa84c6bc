package flags

import (
	"context"
	"errors"
	"slices"

	"github.com/keelson/keelson/internal/kube/server"
)

func authorization(t *topic) configure {
	modes := t.StringSlice("authorization-mode", []string{"Node", "RBAC"}, "RBAC, or Node,RBAC")
	t.check("authorization-mode", func() error {
		if !slices.Equal(*modes, []string{"RBAC"}) && !slices.Equal(*modes, []string{"Node", "RBAC"}) {
			return errors.New("the modes are RBAC and Node,RBAC")
		}
		return nil
	})
	t.refuse("not built", text, "authorization-config", "authorization-policy-file", "authorization-webhook-config-file", "authorization-webhook-version")
	t.refuse("not built", duration, "authorization-webhook-cache-authorized-ttl", "authorization-webhook-cache-unauthorized-ttl")

	return func(_ context.Context, cfg *server.Config) error {
		cfg.Auth.NoNodes = !slices.Contains(*modes, "Node")
		return nil
	}
}
