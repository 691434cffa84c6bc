package flags

import (
	"context"

	"github.com/keelson/keelson/internal/kube/server"
)

func admission(t *topic) configure {
	enable := t.StringSlice("enable-admission-plugins", nil, "plugins to run besides the default ones")
	disable := t.StringSlice("disable-admission-plugins", nil, "default plugins not to run")
	t.refuse("use --enable-admission-plugins and --disable-admission-plugins", text, "admission-control")
	t.refuse("not built", text, "admission-control-config-file")
	t.refuseUnless("300", "not built", number, "default-not-ready-toleration-seconds", "default-unreachable-toleration-seconds")

	return func(_ context.Context, cfg *server.Config) error {
		cfg.Admission.Enable = append(cfg.Admission.Enable, *enable...)
		cfg.Admission.Disable = append(cfg.Admission.Disable, *disable...)
		return nil
	}
}
