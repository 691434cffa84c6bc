package flags

import (
	"context"
	"errors"

	atrest "github.com/keelson/keelson/internal/kube/pipeline/encryption"
	"github.com/keelson/keelson/internal/kube/server"
)

func encryption(t *topic) configure {
	path := t.String("encryption-provider-config", "", "`file` with an EncryptionConfiguration")
	reload := t.Bool("encryption-provider-config-automatic-reload", false, "take up changes to that file without a restart")
	t.check("encryption-provider-config-automatic-reload", func() error {
		if *reload && *path == "" {
			return errors.New("it needs --encryption-provider-config")
		}
		return nil
	})

	return func(ctx context.Context, cfg *server.Config) (err error) {
		var keys *atrest.Keys
		switch {
		case *path == "":
			return nil
		case *reload:
			keys, err = atrest.Follow(ctx, *path, cfg.Logger)
		default:
			keys, err = atrest.Load(ctx, *path)
		}
		if err != nil {
			return inFlag("encryption-provider-config", err)
		}
		cfg.Transformer, cfg.ReadyChecks = keys.For, append(cfg.ReadyChecks, keys.Checks...)
		return nil
	}
}
