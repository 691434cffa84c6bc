package level

import (
	_ "embed"
	"strings"
)

// plugins has a line for each admission plugin of each level, with tabs between: the level, the name, and on or off.
//
//go:embed plugins.tsv
var plugins string

// A Plugin is an admission plugin as one level has it.
type Plugin struct {
	Name      string
	ByDefault bool
}

// Plugins returns the level's admission plugins, in the order in which they run.
func (l Level) Plugins() (all []Plugin) {
	prefix := l.String() + "\t"
	for line := range strings.Lines(plugins) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			name, state, _ := strings.Cut(rest, "\t")
			all = append(all, Plugin{name, state == "on\n"})
		}
	}
	return all
}

// HasPlugin reports whether the level has an admission plugin.
func (l Level) HasPlugin(name string) bool {
	return strings.Contains(plugins, l.String()+"\t"+name+"\t")
}
