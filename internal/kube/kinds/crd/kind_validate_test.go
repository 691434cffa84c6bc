package crd

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/must"
)

// flawsOf validates a CRD whose one version has these further fields.
func flawsOf(version string) field.ErrorList {
	obj, errs := &crd{}, &kind.Errors{}
	must.Do(yaml.Unmarshal([]byte(`
metadata: {name: things.example.com}
status: {storedVersions: [v1]}
spec:
  group: example.com
  scope: Cluster
  names: {plural: things, singular: thing, kind: Thing, listKind: ThingList}
  versions: [{name: v1, storage: true, `+version+`}]`), obj))
	validateCRD(errs, obj, nil)
	return errs.List
}

func TestIntOrStringIsSpelledOutOnlyWithBareTypes(t *testing.T) {
	for branch, valid := range map[string]bool{"{type: integer}": true, "{type: integer, format: int32}": false} {
		flaws := flawsOf("schema: {openAPIV3Schema: {type: object, properties: {port: {x-kubernetes-int-or-string: true, anyOf: [" + branch + ", {type: string}]}}}}")
		if valid != (len(flaws) == 0) || !valid && !strings.Contains(flaws[0].Field, "anyOf[0].type") {
			t.Errorf("%s gave %v", branch, flaws)
		}
	}
}

func TestSelectableFieldsWithoutASchemaAreRefused(t *testing.T) {
	for _, schema := range []string{"null", "{}"} {
		if flaws := flawsOf("selectableFields: [{jsonPath: .spec.a}], schema: " + schema); len(flaws) == 0 || !strings.Contains(flaws[0].Field, "openAPIV3Schema") {
			t.Errorf("the schema %s gave %v", schema, flaws)
		}
	}
}
