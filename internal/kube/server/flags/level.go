package flags

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
}

// asked returns the level that the flag names, or else the environment, or else zero.
func (f *levelFlags) asked() (asked level.Level, err error) {
	for _, text := range f.emulated {
		l, err := level.Parse(strings.TrimPrefix(strings.TrimSpace(text), "kube="))
		if err != nil {
			return 0, err
		}
		if asked != 0 && asked != l {
			return 0, fmt.Errorf("it names both %s and %s", asked, l)
		}
		asked = l
	}
	if asked == 0 {
		return level.FromEnvironment()
	}
	return asked, nil
}

// checkAt refuses the values of a flag that don't suit the level. While the level is
// open, a value passes if any level takes it, and Configure judges it again later.
func (t *topic) checkAt(name string, check func(level.Level) error) {
	t.check(name, func() error {
		candidates := level.All()
		if asked, _ := t.level.asked(); t.level.settled != 0 { // A bad level has a finding of its own.
			candidates = []level.Level{t.level.settled}
		} else if asked != 0 {
			candidates = []level.Level{asked}
		}
		var newest error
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
	})
}

// tooOld refuses a flag that came with a later level.
func tooOld(l, first level.Level) error {
	return fmt.Errorf("kube-apiserver %s has no such flag: leave it out, or serve %s or later", l, first)
}

// Level returns the level that the flags or the environment ask for, or zero.
func (table *Table) Level() (level.Level, error) { return table.level.asked() }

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
	asked, _ := table.Level() // Vet has passed.
	cfg.DataLevel = &datalevel.Keeper{Backend: cfg.Backend, Prefix: cmp.Or(cfg.Prefix, "/registry"), Logger: cfg.Logger}
	if cfg.Transformer != nil {
		cfg.DataLevel.Roles = cfg.Transformer(rbacv1.Resource("clusterroles"))
	}
	switch {
	case cfg.AsSaved:
		if cfg.DataLevel.Use = datalevel.Copied; len(table.level.emulated) == 0 {
			asked = 0 // The variable is for planes in general, and a copy has a level of its own.
		}
	case !table.topics[0].standalone:
		cfg.DataLevel.Use = datalevel.Owned
	}
	l, err := cfg.DataLevel.Choose(ctx, asked)
	if err != nil {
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
