package cache

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/must"
)

func TestScanAndCountAgreeWithAFilter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	prefixes := []string{"", "a/", "a-b/", "ab/", "b/", "none/", "z/"}
	key := func() string { return prefixes[1+random.IntN(4)] + fmt.Sprint(random.IntN(500)) }
	s := Snapshot{entries: newTree()}
	for range 1500 {
		entry := &Entry{Key: key()}
		s.entries.Set(entry.Key, entry)
		s.entries.Delete(key())

		prefix, from := prefixes[random.IntN(len(prefixes))], []string{"", key(), key() + "\x00"}[random.IntN(3)]
		want := slices.DeleteFunc(s.entries.Keys(), func(key string) bool { return key < from || !strings.HasPrefix(key, prefix) })
		var got []string
		err := s.Scan(t.Context(), prefix, from, func(entry *Entry) bool {
			got = append(got, entry.Key)
			return true
		})
		if count := must.Get(s.Count(t.Context(), prefix, from)); err != nil || !slices.Equal(got, want) || count != int64(len(want)) {
			t.Fatalf("in %q from %q: visited %d and counted %d of %d, with error %v", prefix, from, len(got), count, len(want), err)
		}
	}
}
