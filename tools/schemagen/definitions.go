package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

const gvkExtension = "x-kubernetes-group-version-kind"

var (
	apiPackage = regexp.MustCompile(`^io\.k8s\.(api|apimachinery|apiextensions-apiserver|kube-aggregator)\.`)
	reference  = regexp.MustCompile(`"\$ref":"#/definitions/([^"]+)"`)
)

// definitions returns the schemas of the stable types and of betaResources, as JSON by name.
func (r release) definitions() (map[string]string, error) {
	source, err := r.read("kubernetes/pkg/generated/openapi/zz_generated.openapi.go")
	if err != nil {
		return nil, err
	}
	schemas, err := parseSchemas(source)
	if err != nil {
		return nil, err
	}
	// The published document says under which names a server knows each type. It lacks the enums, so it won't do for the rest.
	var published struct {
		Definitions map[string]struct {
			Kinds []map[string]string `json:"x-kubernetes-group-version-kind"`
		}
	}
	if err := r.readJSON("kubernetes/api/openapi-spec/swagger.json", &published); err != nil {
		return nil, err
	}
	served, err := r.resources()
	if err != nil {
		return nil, err
	}
	var pending []string
	for name := range schemas.functions {
		kinds := published.Definitions[name].Kinds
		isServed := func(each resource) bool {
			return len(kinds) == 1 && kinds[0]["group"] == each.group && kinds[0]["version"] == each.version && strings.TrimSuffix(kinds[0]["kind"], "List") == each.kind
		}
		if apiPackage.MatchString(name) && stable(name) && !strings.Contains(name, ".testapigroup.") || slices.ContainsFunc(served, isServed) {
			pending = append(pending, name)
		}
	}
	found := map[string]string{}
	for ; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		if found[name] != "" || schemas.functions[name] == nil { // A few types that no route uses refer to interfaces.
			continue
		}
		schema, err := schemas.evaluate(name)
		if err != nil {
			return nil, fmt.Errorf("%s of %s: %w", name, r.level(), err)
		}
		if kinds := published.Definitions[name].Kinds; kinds != nil {
			schema[gvkExtension] = kinds
		}
		if found[name], err = canonical(schema); err != nil {
			return nil, err
		}
		for _, match := range reference.FindAllStringSubmatch(found[name], -1) {
			pending = append(pending, match[1])
		}
	}
	return found, nil
}

// canonical encodes a schema as the library does, with the description first.
func canonical(schema object) (string, error) {
	text, err := json.Marshal(schema)
	var typed spec.Schema
	if err == nil {
		err = typed.UnmarshalJSON(text)
	}
	if err == nil {
		text, err = json.Marshal(typed)
	}
	return string(text), err
}
