package level

import _ "embed"

// flags has a line for each flag of kube-apiserver, sorted: its name, a tab, and the levels that take it.
//
//go:embed flags.tsv
var flags string

// HasFlag reports whether the level's kube-apiserver takes a flag.
func (l Level) HasFlag(name string) bool {
	_, ok := l.lookUp(flags, name)
	return ok
}

// FlagNames returns the flags of all levels, sorted.
func FlagNames() []string { return keys(flags) }
