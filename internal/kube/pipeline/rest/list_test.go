package rest

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

func gather(list listing) []byte {
	whole := append([]byte(nil), list.head...)
	for i := range list.count {
		whole = must.Get(list.appendItem(whole, i))
	}
	return append(whole, list.tail...)
}

func TestYAMLListInPiecesEqualsTheWhole(t *testing.T) {
	items := []string{`{"a":"kept line ends\n\n"}`, `{"b":[{"n":1e21},[],2.5,9007199254740993],"a":"\nitems: []\n"}`, `{}`, fmt.Sprintf(`{"a":%q}`, strings.Repeat("long text ", 30))}
	for _, member := range []string{"items", "rows"} {
		for count := range len(items) + 1 {
			list := must.Get(jsonArray(map[string]any{"apiVersion": "v1", "kind": "List"}, member, count, func(buf []byte, i int) ([]byte, error) {
				return append(buf, items[i]...), nil
			}))
			if got, want := gather(must.Get(asYAML(list))), must.Get(yaml.JSONToYAML(gather(list))); string(got) != string(want) {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		}
	}
}

func TestAnyJSONCanBeWrittenAsYAML(t *testing.T) {
	text := []byte(`{"` + strings.Repeat("k", 2000) + `":"` + "\x7f\u0085\u0090\ufffe" + `\/\ud83d\ude00"}`)
	var got map[string]string
	must.Pass(t, yaml.Unmarshal(must.Get(codec.JSONToYAML(text)), &got))
	if want := "\x7f\u0085\u0090\ufffe/😀"; got[strings.Repeat("k", 2000)] != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
