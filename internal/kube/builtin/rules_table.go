package builtin

import (
	"cmp"
	"fmt"
	"strings"
)

// orNone is the cell of a text that may be empty.
func orNone(text string) string { return cmp.Or(text, "<none>") }

// joinFirst lists at most limit items, and counts the rest.
func joinFirst(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ",")
	}
	return fmt.Sprintf("%s + %d more...", strings.Join(items[:limit], ","), len(items)-limit)
}

// mapped returns what f makes of each item.
func mapped[A, B any](items []A, f func(A) B) []B {
	results := make([]B, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
