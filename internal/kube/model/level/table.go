package level

import (
	"sort"
	"strings"
)

// from bisects a table of sorted lines, which needs no index and touches few of the binary's pages.
// It returns the table from the first line that has the key, if one has.
func from(table, key string) string {
	lineAt := func(i int) string { return table[strings.LastIndexByte(table[:i], '\n')+1:] }
	key += "\t"
	return table[sort.Search(len(table), func(i int) bool { return lineAt(i) >= key }):]
}

// lookUp finds a key in a table whose lines hold a key, the levels for which the line is meant, and a value, with tabs between.
func (l Level) lookUp(table, key string) (value string, ok bool) {
	for line := range strings.Lines(from(table, key)) {
		rest, found := strings.CutPrefix(line, key+"\t")
		if !found {
			break
		}
		if levels, value, _ := strings.Cut(rest, "\t"); l.among(levels) {
			return strings.TrimSuffix(value, "\n"), true
		}
	}
	return "", false
}

func (l Level) among(levels string) bool { return strings.Contains(levels, l.String()) }

// keys returns the first cell of each line.
func keys(table string) (all []string) {
	for line := range strings.Lines(table) {
		key, _, _ := strings.Cut(line, "\t")
		all = append(all, key)
	}
	return all
}
