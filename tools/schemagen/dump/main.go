//go:build generated

// Dump prints the definitions that openapi-gen has just written beside it:
// a line for each, sorted, holding its name, a tab and its schema as JSON.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

func main() {
	if err := dump(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func dump(output string) error {
	versions, err := registeredVersions()
	if err != nil {
		return err
	}
	var lines []string
	for goName, definition := range GetOpenAPIDefinitions(func(goName string) spec.Ref {
		return spec.MustCreateRef("#/definitions/" + util.ToRESTFriendlyName(goName))
	}) {
		if strings.Contains(goName, "/v1beta") {
			continue
		}
		if kinds := versions.kindsOf(goName); len(kinds) > 0 {
			definition.Schema.AddExtension("x-kubernetes-group-version-kind", kinds)
		}
		schema, err := json.Marshal(definition.Schema)
		if err != nil {
			return fmt.Errorf("encode %s: %w", goName, err)
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\n", util.ToRESTFriendlyName(goName), schema))
	}
	slices.Sort(lines)
	return os.WriteFile(output, []byte(strings.Join(lines, "")), 0o644)
}
