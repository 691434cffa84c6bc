package crd

import (
	"testing"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

func TestAnIntegerIsSelectedHoweverItWasWritten(t *testing.T) {
	read := selectableFields([]apiextv1.SelectableField{{JSONPath: ".size"}})["size"]
	for _, size := range []any{int64(1000000), 1e6} {
		if got := read(&object{Object: map[string]any{"size": size}}); got != "1000000" {
			t.Errorf("a size of type %T is selected by %q", size, got)
		}
	}
}
