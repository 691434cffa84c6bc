// Package level knows what each API level, a minor release of Kubernetes, has, and which one the process serves.
//   - A process serves one level, with one set of feature gates, from its first question to its end.
//   - What the levels have is data, which tools/schemagen takes from the releases in releases.txt.
//   - The linked types are those of the newest level. What they have beyond each level is in newer.tsv, which a test keeps true.
//   - Nothing is parsed until it is asked for, and only for the level that is served.
package level

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
)

//go:generate go run ../../../../tools/schemagen .
//go:generate go test . -run TestNewerFields -rewrite

// A Level is the minor number of a Kubernetes release: 36 stands for 1.36.
type Level int

// Oldest and Newest bound the levels that can be served.
const (
	Oldest Level = 34
	Newest Level = 37
)

// releases has a line for each level, the oldest first: the release whose kube-apiserver it follows.
//
//go:embed releases.txt
var releases string

// All returns the levels that can be served, the oldest first.
func All() (all []Level) {
	for l := Oldest; l <= Newest; l++ {
		all = append(all, l)
	}
	return all
}

// Where lists the levels of which something holds, for a message.
func Where(holds func(Level) bool) string {
	var names []string
	for _, l := range All() {
		if holds(l) {
			names = append(names, l.String())
		}
	}
	return strings.Join(names, ", ")
}

// Parse reads a level such as "1.36".
func Parse(text string) (Level, error) {
	for _, l := range All() {
		if l.Is(text) {
			return l, nil
		}
	}
	return 0, fmt.Errorf("%q is no API level: choose one of %s", text, Where(func(Level) bool { return true }))
}

// Is reports whether text names the level, in any of the ways that kube-apiserver takes: 1.36, v1.36, 1.36.0 or kube=1.36.
func (l Level) Is(text string) bool {
	text = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(text), "kube="), "v")
	return strings.TrimSuffix(text, ".0") == l.String()
}

func (l Level) String() string { return "1." + strconv.Itoa(int(l)) }

// Release returns the release whose kube-apiserver the level follows, such as "1.36.3".
func (l Level) Release() string { return strings.Fields(releases)[l-Oldest] }
