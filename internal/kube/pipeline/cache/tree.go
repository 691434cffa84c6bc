package cache

import (
	"sort"
	"strings"

	"github.com/tidwall/btree"
)

// A tree holds entries by key. A copy shares its nodes until either side changes, and each node knows how many entries lie below it.
type tree = btree.Map[string, *Entry]

// treeDegree keeps nodes small, since a write after a snapshot copies those on its path.
const treeDegree = 16

func newTree() *tree { return btree.NewMap[string, *Entry](treeDegree) }

// countFrom returns how many keys have the prefix and aren't below from, which isn't below the prefix. It visits none of them.
func countFrom(t *tree, prefix, from string) int {
	first := func(is func(key string) bool) int {
		return sort.Search(t.Len(), func(i int) bool {
			key, _, _ := t.GetAt(i)
			return is(key)
		})
	}
	start := first(func(key string) bool { return key >= from })
	return first(func(key string) bool { return key >= from && !strings.HasPrefix(key, prefix) }) - start
}
