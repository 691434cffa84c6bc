package flags

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
)

// A topic is some flags that belong together. Those that are defined on the FlagSet are honoured.
type topic struct {
	*pflag.FlagSet
	// standalone is false under keelson up, whose configuration arrives filled in: flags only add to it.
	standalone bool
	policy     bool
	// level is shared by a table's topics.
	level *levelFlags

	limits    map[string]limit
	checks    map[string]func() error
	needed    map[string][]need
	configure configure
	// settle, if set, completes configure once the API level is known.
	settle   func(level.Level) error
	releases []func()
}

// configure puts a topic's flags into effect. Its context lasts for as long as the server answers.
type configure func(ctx context.Context, cfg *server.Config) error

// A limit says why a flag isn't honoured.
type limit struct {
	refused bool
	reason  string
	// harmless, unless it is nil, is the value that asks for what Keelson does anyway.
	harmless *string
}

// A shape defines a flag whose value is parsed and then not used.
type shape func(set *pflag.FlagSet, name string)

func boolean(set *pflag.FlagSet, name string)  { set.Bool(name, false, "") }
func text(set *pflag.FlagSet, name string)     { set.String(name, "", "") }
func number(set *pflag.FlagSet, name string)   { set.Float64(name, 0, "") }
func duration(set *pflag.FlagSet, name string) { set.Duration(name, 0, "") }

// ignore accepts flags that have no effect.
func (t *topic) ignore(reason string, define shape, names ...string) {
	t.limit(limit{reason: reason}, define, names)
}

// refuse keeps the server from starting with these flags. An empty text, which asks for nothing, passes.
func (t *topic) refuse(reason string, define shape, names ...string) {
	t.refuseUnless("", reason, define, names...)
}

// refuseUnless lets one more value pass.
func (t *topic) refuseUnless(harmless, reason string, define shape, names ...string) {
	t.limit(limit{refused: true, reason: reason, harmless: &harmless}, define, names)
}

func (t *topic) limit(l limit, define shape, names []string) {
	for _, name := range names {
		define(t.FlagSet, name)
		t.Lookup(name).Hidden = true
		t.limits[name] = l
	}
}

// check refuses some values of an honoured flag. It runs only if the flag was given, and must read no file.
func (t *topic) check(name string, check func() error) { t.checks[name] = check }

// A need is what a flag has no effect without.
type need struct {
	what string
	met  func() bool
}

// needs has flags logged as having no effect while something else is missing. The first unmet need is told, and the value isn't checked.
func (t *topic) needs(what string, met func() bool, names ...string) {
	for _, name := range names {
		t.needed[name] = append(t.needed[name], need{what, met})
	}
}

// needsFlag is needs for a flag with a text, on which all others with a prefix depend.
func (t *topic) needsFlag(name, prefix string) {
	t.needs("--"+name, func() bool { return t.Lookup(name).Value.String() != "" }, slices.DeleteFunc(t.named(prefix), func(other string) bool { return other == name })...)
}

// named returns the flags defined so far that have a prefix.
func (t *topic) named(prefix string) (names []string) {
	t.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, prefix) {
			names = append(names, flag.Name)
		}
	})
	return names
}

// isEmpty reports whether a flag's value asks for nothing.
func isEmpty(flag *pflag.Flag) bool { return flag.Value.String() == "" || flag.Value.String() == "[]" }

// noEffect is the error of a check for a value that is accepted all the same.
type noEffect string

func (n noEffect) Error() string { return string(n) }

// onStop runs release after the server has ended, or has failed to start.
func (t *topic) onStop(release func()) { t.releases = append(t.releases, release) }

func (t *topic) judge(flag *pflag.Flag) (_ Finding, found bool) {
	if !flag.Changed {
		return Finding{}, false
	}
	if err := t.level.lacks(flag.Name); err != nil {
		return Finding{Flag: flag.Name, Refused: true, Reason: err.Error()}, true
	}
	if l, limited := t.limits[flag.Name]; limited {
		return Finding{Flag: flag.Name, Refused: l.refused, Reason: l.reason}, l.harmless == nil || *l.harmless != flag.Value.String() && !isEmpty(flag)
	}
	for _, n := range t.needed[flag.Name] {
		if !n.met() {
			return Finding{Flag: flag.Name, Reason: "it needs " + n.what}, !isEmpty(flag)
		}
	}
	if check := t.checks[flag.Name]; check != nil {
		if err := check(); err != nil {
			_, accepted := errors.AsType[noEffect](err)
			return Finding{Flag: flag.Name, Refused: !accepted, Reason: err.Error()}, true
		}
	}
	return Finding{}, false
}

// inFlag names the flag that led to an error.
func inFlag(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("--%s: %w", name, err)
}

// unless is the result of a check: the advice, unless all is well.
func unless(well bool, advice string) error {
	if well {
		return nil
	}
	return errors.New(advice)
}

func notNegative[T ~int | ~int64](value *T) func() error {
	return func() error { return unless(*value >= 0, "it can't be negative") }
}
