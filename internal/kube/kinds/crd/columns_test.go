package crd

import (
	"reflect"
	"testing"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

func TestAnIntegerIsSelectedHoweverItWasWritten(t *testing.T) {
	read := selectableFields([]apiextv1.SelectableField{{JSONPath: ".size"}})["size"]
	for _, size := range []any{int64(1000000), 1e6} {
		if got := read(&object{Object: map[string]any{"size": size}}); got != "1000000" {
			t.Errorf("a size of type %T is selected by %q", size, got)
		}
	}
}

// A row is the same from the members that the columns' paths begin with as from the whole object.
func TestPrinterColumnsReadWhatTheySay(t *testing.T) {
	text := []byte(`{"apiVersion":"a/v1","items":[{"a":1}],"kind":"A","metadata":{"creationTimestamp":"2020-01-01T00:00:00Z","labels":{"a.b/c":"d"},"name":"n"},` +
		`"spec":{"a":{"b":"deep"},"a-b":"dash","list":[{"k":"x","v":"one"},{"k":"y","v":"two"}],"pick":"y"},"status":7}`)
	for path, narrows := range map[string]bool{
		".spec.a.b": true, ".spec.a": true, ".spec.a-b": true, `.metadata.labels.a\.b/c`: true, `.spec.list[?(@.k=="y")].v`: true, ".spec.list[*].v": true,
		".spec..b": true, ".spec.*.b": true, ".spec['pick']": true, ".status": true, ".status.phase": true, ".items[0].a": true, ".missing.a": true, ".spec.list.v": true,
		"..b": false, ".*.pick": false, `.spec.list[?(@.k==$.spec.pick)].v`: false, ".a-b": false,
	} {
		table := printerTable([]apiextv1.CustomResourceColumnDefinition{{Name: "A", Type: "string", JSONPath: path}})
		k := kind.Define(kind.Spec[*object]{Traits: kind.Traits{Custom: &kind.Custom{}}, Table: table})
		item := codec.Encoded(text, codec.JSON, k)
		got, want := table.Row(must.Get(item.DecodeForTable(k)).(*object)), table.Row(must.Get(item.Decode()).(*object))
		if !reflect.DeepEqual(got, want) || (table.Reads != nil) != narrows {
			t.Errorf("%s reads %v, and gives %v, want %v", path, table.Reads, got, want)
		}
	}
}
