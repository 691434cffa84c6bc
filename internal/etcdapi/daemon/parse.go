package daemon

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// parse reads the settings by etcd's rules: a configuration file is all that counts; without one, flags and variables add up.
func parse(args, environ []string) (*config, error) {
	c := &config{given: map[string]string{}}
	table := settings(c)
	if err := c.gather(table, args, environ); err != nil || c.help || c.version {
		return c, err
	}
	for _, s := range table {
		if err := c.apply(s); err != nil {
			return nil, err
		}
	}
	c.noteUnmetNeeds(table)
	return c, c.complete()
}

// gather collects the text of each setting that was given.
func (c *config) gather(table []setting, args, environ []string) error {
	byName := map[string]setting{}
	for _, s := range table {
		byName[s.name] = s
		if s.formerly != "" {
			byName[s.formerly] = s
		}
	}
	if err := c.readFlags(byName, args); err != nil || c.help || c.version {
		return err
	}
	c.flagged = map[string]bool{}
	for name := range c.given {
		c.flagged[name] = true
	}
	if err := c.readVariables(byName, environ); err != nil {
		return err
	}
	if path := c.given["config-file"]; path != "" {
		delete(c.given, "config-file")
		for _, name := range slices.Sorted(maps.Keys(c.given)) {
			c.notices = append(c.notices, notice{name, "the setting is left out, because there is a configuration file"})
		}
		c.given, c.flagged = map[string]string{"config-file": path}, nil
		if c.locate != nil {
			path = c.locate(path)
		}
		if err := c.readFile(byName, path); err != nil {
			return fmt.Errorf("--config-file %s: %w", path, err)
		}
	}
	return nil
}

func (c *config) apply(s setting) error {
	name := s.name
	if c.has(s.formerly) {
		if c.has(name) {
			return fmt.Errorf("--%s is the earlier name of --%s: give only one", s.formerly, name)
		}
		name = s.formerly
	}
	text, given := c.given[name]
	switch {
	case !given && s.fate != honoured:
		return nil
	case !given:
		text = s.initial
	case s.fate == noEffect:
		c.notices = append(c.notices, notice{name, "the setting has no effect. " + s.about})
	}
	switch err := s.value.set(text); {
	case err == nil:
		return nil
	case s.fate != refused:
		return fmt.Errorf("invalid value %q for --%s: %w", text, name, err)
	case s.dropped && !c.flagged[name]:
		c.notices = append(c.notices, notice{name, "the setting is ignored: " + s.about})
		if s.findsPeers {
			c.leftover = fmt.Errorf("--%s: %w", name, err)
		}
		return nil
	default:
		return fmt.Errorf("--%s: %w", name, err) // Its value may be a secret.
	}
}

// readFlags uses the standard library's syntax, as etcd does: one dash is as good as two.
func (c *config) readFlags(byName map[string]setting, args []string) error {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&c.version, "version", false, "")
	for name, s := range byName {
		define := flags.Func
		if s.value.kind == kindSwitch {
			define = flags.BoolFunc
		}
		define(name, "", func(text string) error {
			if earlier := c.given[name]; name == "feature-gates" && earlier != "" {
				text = earlier + "," + text
			}
			c.given[name] = text
			return nil
		})
	}
	err := flags.Parse(args)
	switch c.help = errors.Is(err, flag.ErrHelp); {
	case c.help:
		return nil
	case err != nil:
		return fmt.Errorf("%w: see --help", err)
	case flags.NArg() > 0:
		return fmt.Errorf("%q is not a valid flag: see --help", flags.Arg(0))
	}
	return nil
}

func (c *config) readVariables(byName map[string]setting, environ []string) error {
	fromFile := c.has("config-file") || slices.ContainsFunc(environ, func(e string) bool { return strings.HasPrefix(e, "ETCD_CONFIG_FILE=") })
	for _, entry := range environ {
		variable, text, _ := strings.Cut(entry, "=")
		suffix, ours := strings.CutPrefix(variable, "ETCD_")
		name := strings.ReplaceAll(strings.ToLower(suffix), "_", "-")
		switch _, known := byName[name]; {
		case !ours || text == "":
		case !known:
			c.notices = append(c.notices, notice{variable, "unrecognized environment variable"})
		case !c.has(name):
			c.given[name] = text
		case !fromFile:
			return fmt.Errorf("%s conflicts with --%s: give only one", variable, name)
		}
	}
	return nil
}
