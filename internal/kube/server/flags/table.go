// Package flags is the one table of kube-apiserver's flags, those of every API level, in a file for each topic.
//   - A flag is honoured, or accepted and logged as having no effect, or refused with the reason.
//   - A flag that does nothing without another is logged too, if that one is missing.
//   - A flag that guards access or data is never ignored.
//   - Judging flags reads no file and opens nothing, so another machine's command line can be judged.
package flags

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/kube/server"
)

// A Table holds the flags of one command line.
type Table struct {
	topics []*topic
	level  levelFlags
}

// New returns the flags of a server that stands alone.
func New() *Table { return newTable(true) }

// Policy returns the flags that suit a server whose store, listener and keys are provided.
func Policy() *Table { return newTable(false) }

func newTable(standalone bool) *Table {
	table := &Table{}
	for _, entry := range topics() {
		if standalone || entry.policy {
			t := &topic{
				FlagSet: pflag.NewFlagSet(entry.title, pflag.ContinueOnError), standalone: standalone,
				policy: entry.policy, level: &table.level, limits: map[string]limit{}, checks: map[string]func() error{}, needed: map[string][]need{},
			}
			t.configure = entry.define(t)
			table.topics = append(table.topics, t)
		}
	}
	return table
}

// AddTo lets a command parse the flags. Its help leaves out those that aren't honoured.
func (table *Table) AddTo(set *pflag.FlagSet) {
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	for _, t := range table.topics {
		set.AddFlagSet(t.FlagSet)
	}
}

// A Finding is a flag that was given and that Keelson doesn't honour.
type Finding struct {
	Flag string
	// Refused is false for a flag that merely has no effect.
	Refused bool
	Reason  string
}

// Findings judges the flags that were parsed.
func (table *Table) Findings() (findings []Finding) {
	for _, t := range table.topics {
		t.VisitAll(func(flag *pflag.Flag) {
			if finding, found := t.judge(flag); found {
				findings = append(findings, finding)
			}
		})
	}
	return findings
}

// Vet names all the flags that are refused, so that one edit can correct them.
func (table *Table) Vet() error {
	if _, err := table.Level(); err != nil && len(table.level.emulated) == 0 {
		return err // It is the environment's.
	}
	var refusals []error
	for _, finding := range table.Findings() {
		if finding.Refused {
			refusals = append(refusals, fmt.Errorf("--%s is refused: %s", finding.Flag, finding.Reason))
		}
	}
	return errors.Join(refusals...)
}

// Configure reads the files that the flags name, puts the API level in force, and completes cfg, which must have its Logger.
// Call stop once the server has ended.
func (table *Table) Configure(ctx context.Context, cfg *server.Config) (stop func(), err error) {
	if err := table.Vet(); err != nil {
		return nil, err
	}
	// A signal interrupts the setting up, but what has been set up must outlast the drain.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	stop = func() {
		for _, t := range slices.Backward(table.topics) {
			for _, release := range slices.Backward(t.releases) {
				release()
			}
		}
		cancel()
	}
	for _, t := range table.topics {
		if t.configure == nil {
			continue
		}
		if err := t.configure(lasting, cfg); err != nil {
			stop()
			return nil, err
		}
	}
	if err := table.settleLevel(lasting, cfg); err != nil {
		stop()
		return nil, err
	}
	for _, finding := range table.Findings() { // Only now, since what a gate changes depends on the level.
		cfg.Logger.Info("a flag has no effect", "flag", "--"+finding.Flag, "reason", finding.Reason)
	}
	return stop, nil
}

// Value returns a flag's value as text, given or default.
func (table *Table) Value(name string) string {
	if flag := table.Lookup(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}
