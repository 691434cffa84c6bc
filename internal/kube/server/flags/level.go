package flags

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/kube/server/datalevel"
)

// levelFlags say which API level is served, and how it departs from that level's defaults.
type levelFlags struct {
	emulated, gates, switches []string
	// settled is zero until the level is certain, which may take a look into the store.
	settled level.Level
	// ofCopy is set for the copy of a snapshot. It has a level of its own, and the variable is for planes in general.
	ofCopy bool
}

// asked returns the level that the flag names, or else the environment, or else zero.
func (f *levelFlags) asked() (asked level.Level, err error) {
	for _, text := range f.emulated {
		l, err := level.Parse(text)
		if err != nil {
			return 0, err
		}
		if asked != 0 && asked != l {
			return 0, fmt.Errorf("it names both %s and %s", asked, l)
		}
		asked = l
	}
	if asked == 0 && !f.ofCopy {
		return level.FromEnvironment()
	}
	return asked, nil
}

// checkAt refuses the values of a flag that don't suit the level.
func (t *topic) checkAt(name string, check func(level.Level) error) {
	t.check(name, func() error { return t.level.judge(check) })
}

// judge runs a check at the level. While that is open, it passes if it does at any level, and Configure runs it again later.
func (f *levelFlags) judge(check func(level.Level) error) (newest error) {
	candidates := level.All()
	if asked, _ := f.asked(); cmp.Or(f.settled, asked) != 0 { // A bad level has a finding of its own.
		candidates = []level.Level{cmp.Or(f.settled, asked)}
	}
	for _, l := range slices.Backward(candidates) {
		err := check(l)
		if _, accepted := errors.AsType[noEffect](err); accepted || err == nil {
			return err
		}
		if newest == nil {
			newest = err
		}
	}
	return newest
}

// lacks refuses a flag that other levels have, and this one doesn't.
func (f *levelFlags) lacks(name string) error {
	return f.judge(func(l level.Level) error {
		if l.HasFlag(name) {
			return nil
		}
		having := level.Where(func(other level.Level) bool { return other.HasFlag(name) })
		return unless(having == "", fmt.Sprintf("kube-apiserver %s has no such flag: leave it out, or serve one of %s", l, having))
	})
}

// Level returns the level that the flags or the environment ask for, or zero.
func (table *Table) Level() (level.Level, error) { return table.level.asked() }

// ForCopy says that the server is that of a snapshot's copy, whose level the environment doesn't choose.
func (table *Table) ForCopy() { table.level.ofCopy = true }

// Assume has the flags judged for a level, as if the store's data had decided on it.
func (table *Table) Assume(l level.Level) { table.level.settled = l }

// ApplyLevel puts a level in force for the process, with the gates that the flags switch and that it can.
func (table *Table) ApplyLevel(l level.Level) error {
	table.Assume(l)
	switched, _ := changedGates(l, table.level.gates) // Findings tells of the others.
	return level.Apply(level.Choice{Level: l, Switched: switched})
}

// settleLevel comes after all topics, since it needs the store. So no topic may ask for the served level.
func (table *Table) settleLevel(ctx context.Context, cfg *server.Config) error {
	table.level.ofCopy = cfg.AsSaved
	asked, _ := table.Level() // Vet has passed.
	cfg.DataLevel = &datalevel.Keeper{Backend: cfg.Backend, Prefix: cmp.Or(cfg.Prefix, "/registry"), Logger: cfg.Logger}
	if cfg.Transformer != nil {
		cfg.DataLevel.Roles = cfg.Transformer(rbacv1.Resource("clusterroles"))
	}
	switch {
	case cfg.AsSaved:
		cfg.DataLevel.Use = datalevel.Copied
	case !table.topics[0].standalone:
		cfg.DataLevel.Use = datalevel.Owned
	}
	l, err := cfg.DataLevel.Choose(ctx, asked)
	if _, unfit := errors.AsType[datalevel.Mismatch](err); unfit && asked != 0 && len(table.level.emulated) == 0 {
		return fmt.Errorf("%s is %s: %w", level.Variable, asked, err)
	} else if err != nil {
		return err
	}
	table.Assume(l)
	if err := table.Vet(); err != nil {
		return err
	}
	if err := table.ApplyLevel(l); err != nil {
		return err
	}
	for _, t := range table.topics {
		if t.settle != nil {
			if err := t.settle(l); err != nil {
				return err
			}
		}
	}
	if !level.Enabled("APIServerIdentity") {
		cfg.Hostname = ""
	}
	cfg.Insight.Flags = table.values
	cfg.Switched, _ = switchedResources(l, table.level.switches)
	return nil
}
