package flags

import (
	"context"
	"errors"
	"slices"

	plugins "github.com/keelson/keelson/internal/kube/guard/admission"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
)

func admission(t *topic) configure {
	enable := t.StringSlice("enable-admission-plugins", nil, "plugins to run besides the default ones")
	disable := t.StringSlice("disable-admission-plugins", nil, "default plugins not to run")
	file := t.String("admission-control-config-file", "", "`file` with an AdmissionConfiguration")
	notReady := t.Int64("default-not-ready-toleration-seconds", 300, "how long a Pod stays on a Node that isn't ready, unless it says")
	unreachable := t.Int64("default-unreachable-toleration-seconds", 300, "how long a Pod stays on a Node that can't be reached, unless it says")
	t.checkAt("enable-admission-plugins", func(l level.Level) error { return plugins.CheckChoice(l, *enable, *disable) })
	t.checkAt("disable-admission-plugins", func(l level.Level) error { return plugins.CheckChoice(l, nil, *disable) })
	only := t.StringSlice("admission-control", nil, "the only plugins to run, in place of the two other lists; an empty value runs none")
	t.checkAt("admission-control", func(l level.Level) error {
		if t.Changed("enable-admission-plugins") || t.Changed("disable-admission-plugins") {
			return errors.New("it excludes --enable-admission-plugins and --disable-admission-plugins")
		}
		return plugins.CheckChoice(l, *only, nil)
	})

	return func(_ context.Context, cfg *server.Config) error {
		a := &cfg.Admission
		a.Enable, a.Disable = slices.Concat(a.Enable, *enable, *only), append(a.Disable, *disable...)
		a.NoDefaults = t.Changed("admission-control")
		a.File, a.NotReadySeconds, a.UnreachableSeconds = *file, notReady, unreachable
		return nil
	}
}
