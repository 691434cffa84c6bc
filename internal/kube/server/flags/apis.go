package flags

import (
	"context"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
)

func apis(t *topic) configure {
	f := t.level
	t.StringSliceVar(&f.emulated, "emulated-version", nil, "the Kubernetes API `level` to serve, from "+level.Oldest.String()+" to "+level.Newest.String()+
		". Default: $"+level.Variable+", or else the level of the data, or the newest if there is none")
	t.StringSliceVar(&f.gates, "feature-gates", nil, "Name=true|false. A gate may have the level's default; one that only other components read has no effect; "+
		"KMSv1, APIServerIdentity and the gates whose defaults differ between the levels may be changed, unless they are alpha or locked; any other change is refused")
	t.StringSliceVar(&f.switches, "runtime-config", nil, "group/version=false or group/version/resource=false switches routes off, as do api/all and api/ga. "+
		"api/all=true and api/beta=true mean all that Keelson has: no alpha API can be switched on, and only those beta APIs that have the shape of a stable one. "+
		"A version that has no resources, such as imagepolicy.k8s.io/v1alpha1, has no effect")
	t.check("emulated-version", func() error {
		_, err := f.asked()
		return err
	})
	t.checkAt("feature-gates", func(l level.Level) error {
		_, err := changedGates(l, f.gates)
		return err
	})
	t.checkAt("runtime-config", func(l level.Level) error {
		_, err := switchedResources(l, f.switches)
		return err
	})
	oldestPeer := t.String("min-compatibility-version", "", "only the default, which is one level below the served one")
	t.checkAt("min-compatibility-version", func(l level.Level) error {
		return unless(*oldestPeer == "" || (l-1).Is(*oldestPeer), "it is always one level below the served one: leave it out")
	})
	t.refuseUnless("false", "a level serves nothing of a later one", boolean, "emulation-forward-compatible", "runtime-config-emulation-forward-compatible")

	return func(context.Context, *server.Config) error {
		// The keys are loaded before the level is known.
		if wanted, _ := parseGates(f.gates); wanted["KMSv1"] {
			return level.EnableLibraryGate("KMSv1")
		}
		return nil
	}
}
