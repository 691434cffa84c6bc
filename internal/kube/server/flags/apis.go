package flags

import (
	"context"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
)

func apis(t *topic) configure {
	gates := t.StringSlice("feature-gates", nil, "Name=true|false. A gate may have its 1.34 default; one that only other components read has no effect; "+
		"KMSv1 and APIServerIdentity may be changed; any other change is refused")
	switches := t.StringSlice("runtime-config", nil, "group/version=false or group/version/resource=false switches routes off, as do api/all and api/ga. Alpha and beta APIs can't be switched on")
	emulated := t.StringSlice("emulated-version", nil, "only "+level.Version)
	t.check("feature-gates", func() error {
		_, err := changedGates(*gates)
		return err
	})
	t.check("runtime-config", func() error {
		_, err := switchedOff(*switches)
		return err
	})
	t.check("emulated-version", func() error {
		for _, version := range *emulated {
			if err := unless(version == level.Version || version == "kube="+level.Version, "Keelson serves "+level.Version+" and emulates no other version"); err != nil {
				return err
			}
		}
		return nil
	})
	t.refuseUnless("false", "Keelson emulates no older version", boolean, "emulation-forward-compatible", "runtime-config-emulation-forward-compatible")

	return func(_ context.Context, cfg *server.Config) (err error) {
		changed, _ := changedGates(*gates) // The check has passed.
		if changed["APIServerIdentity"] {
			cfg.Hostname = ""
		}
		if changed["KMSv1"] {
			if err := level.EnableLibraryGate("KMSv1"); err != nil {
				return err
			}
		}
		cfg.SwitchedOff, err = switchedOff(*switches)
		return err
	}
}
