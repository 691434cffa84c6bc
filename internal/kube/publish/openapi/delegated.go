package openapi

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// addDelegations publishes the documents of aggregated servers, and returns their parts of version 2.
func (e *edition) addDelegations(last *edition, builtin *document) []*document {
	parts := []*document{builtin}
	for _, d := range e.catalog.Delegations {
		if name := rootOf(d.GroupVersion); d.OpenAPIV3.JSON != nil {
			e.v3[name] = reuse(last.v3[name], d.OpenAPIV3.Hash, func() *document { return newDelegatedV3(d.OpenAPIV3) })
		}
		if earlier := parts; d.OpenAPIV2.JSON != nil {
			hash := chain(earlier[len(earlier)-1].hash, d.OpenAPIV2.Hash)
			e.v2Parts[hash] = reuse(last.v2Parts[hash], hash, func() *document { return newDelegatedV2Part(d.OpenAPIV2, earlier) })
			parts = append(parts, e.v2Parts[hash])
		}
	}
	return parts[1:]
}

func chain(first, second string) string {
	return fmt.Sprintf("%X", sha256.Sum256([]byte(first+second)))
}

func newDelegatedV3(source kind.Document) *document {
	return withV3Protobuf(once(func(w io.Writer) error {
		_, err := w.Write(source.JSON)
		return err
	}))
}

// newDelegatedV2Part leaves out what the earlier parts define, so that no other server can redefine a built-in type.
func newDelegatedV2Part(source kind.Document, earlier []*document) *document {
	return withV2Protobuf(once(func(w io.Writer) error {
		var doc swagger
		if err := jsonv2.Unmarshal(source.JSON, &doc); err != nil {
			return err
		}
		doc.SecurityDefinitions, doc.Security = nil, nil
		for _, part := range earlier {
			taken, _ := decodePart(part) // A part that can't be read is left out, and so defines nothing.
			maps.DeleteFunc(doc.Definitions, func(name string, _ jsontext.Value) bool { return taken.Definitions[name] != nil })
			maps.DeleteFunc(doc.Parameters, func(name string, _ jsontext.Value) bool { return taken.Parameters[name] != nil })
		}
		return jsonv2.MarshalWrite(w, doc)
	}))
}
