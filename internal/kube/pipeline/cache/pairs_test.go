package cache

import (
	"maps"
	"strings"
	"testing"
)

func TestPairsKeepTextsOfAnyLength(t *testing.T) {
	want := map[string]string{"": "a", "empty": "", strings.Repeat("k", 127): strings.Repeat("\x80", 128), "long": strings.Repeat("v", 1<<20)}
	var texts []string
	for key, value := range want {
		texts = append(texts, key, value)
	}
	pairs := NewPairs(texts...)
	if got := maps.Collect(pairs.all); !maps.Equal(got, want) {
		t.Errorf("got %.20q", got)
	}
	if !pairs.Has("empty") || pairs.Has("a") || pairs.Get("") != "a" {
		t.Errorf("a value is taken for a key, or an empty one for none")
	}
}
