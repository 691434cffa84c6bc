package crd

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/must"
)

func TestIntOrStringIsSpelledOutOnlyWithBareTypes(t *testing.T) {
	for branch, valid := range map[string]bool{"{type: integer}": true, "{type: integer, format: int32}": false} {
		obj := &crd{}
		must.Do(yaml.Unmarshal([]byte(`
metadata: {name: things.example.com}
status: {storedVersions: [v1]}
spec:
  group: example.com
  scope: Cluster
  names: {plural: things, singular: thing, kind: Thing, listKind: ThingList}
  versions:
  - name: v1
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          port: {x-kubernetes-int-or-string: true, anyOf: [`+branch+`, {type: string}]}`), obj))
		var errs kind.Errors
		validateCRD(&errs, obj, nil)
		if valid != (len(errs.List) == 0) || !valid && !strings.Contains(errs.List[0].Field, "anyOf[0].type") {
			t.Errorf("%s gave %v", branch, errs.List)
		}
	}
}
