package openapi

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/schemamutation"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

var bearerToken = spec.SecuritySchemeProps{Type: "apiKey", Name: "authorization", In: "header", Description: "Bearer Token authentication"}

// swagger is a version 2 document whose members stay encoded.
type swagger struct {
	Swagger             string                    `json:"swagger"`
	Info                jsontext.Value            `json:"info"`
	Paths               map[string]jsontext.Value `json:"paths"`
	Definitions         map[string]jsontext.Value `json:"definitions,omitempty"`
	Parameters          map[string]jsontext.Value `json:"parameters,omitempty"`
	SecurityDefinitions jsontext.Value            `json:"securityDefinitions,omitzero"`
	Security            jsontext.Value            `json:"security,omitzero"`
}

func decodePart(part *document) (doc swagger, err error) {
	encoded, err := expanded(part.json)
	if err == nil {
		err = jsonv2.Unmarshal(encoded, &doc)
	}
	return doc, err
}

// newV2 joins the built-in part, which comes first and has all that is shared, with those of aggregated servers and custom kinds.
// A part that can't be published is left out, so that it doesn't break every client.
func newV2(parts []*document) *document {
	const skipped = "a custom kind or an aggregated version is left out of /openapi/v2"
	return &document{
		json: once(func(w io.Writer) error {
			whole, err := decodePart(parts[0])
			if err != nil {
				return err
			}
			for _, part := range parts[1:] {
				custom, err := decodePart(part)
				if err != nil {
					slog.Warn(skipped, "error", err)
					continue
				}
				maps.Copy(whole.Paths, custom.Paths)
				maps.Copy(whole.Definitions, custom.Definitions)
				maps.Copy(whole.Parameters, custom.Parameters)
			}
			return jsonv2.MarshalWrite(w, whole, jsonv2.Deterministic(true))
		}),
		// Protobuf messages that follow each other are read as one, with their lists joined.
		protobuf: once(func(w io.Writer) error {
			for i, part := range parts {
				content, err := part.protobuf()
				if err != nil && i > 0 {
					slog.Warn(skipped, "error", err)
					continue
				}
				if err == nil {
					err = content.expand(w)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}),
	}
}

func newV2Part(services []service) *document {
	return withV2Protobuf(onceAsJSON(func() (*spec.Swagger, error) { return buildV2(services) }))
}

func withV2Protobuf(json func() (compressed, error)) *document {
	part := &document{json: json}
	part.protobuf = once(func(w io.Writer) error {
		doc, err := decodePart(part)
		if err != nil {
			return err
		}
		return doc.writeProtobuf(w)
	})
	return part
}

// writeProtobuf converts a member at a time: the library's parser needs some thirty times its input in memory.
func (doc swagger) writeProtobuf(w io.Writer) error {
	head := doc
	head.Paths, head.Definitions = nil, nil
	var pieces []swagger
	if doc.Security != nil || len(doc.Parameters) > 0 {
		pieces = append(pieces, head)
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Paths)) {
		pieces = append(pieces, swagger{Swagger: doc.Swagger, Info: doc.Info, Paths: map[string]jsontext.Value{name: doc.Paths[name]}})
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Definitions)) {
		pieces = append(pieces, swagger{Swagger: doc.Swagger, Info: doc.Info, Definitions: map[string]jsontext.Value{name: doc.Definitions[name]}})
	}
	for _, piece := range pieces {
		encoded, err := jsonv2.Marshal(piece, jsonv2.Deterministic(true))
		if err != nil {
			return err
		}
		parsed, err := openapiv2.ParseDocument(encoded)
		if err != nil {
			return err
		}
		if piece.Security == nil {
			parsed.Swagger, parsed.Info = "", nil
		}
		if err := writeProtobuf(w, parsed); err != nil {
			return err
		}
	}
	return nil
}

// buildV2 takes either the built-in services, or one that holds one custom kind.
func buildV2(services []service) (*spec.Swagger, error) {
	r, err := newRouter(services...)
	if err != nil {
		return nil, err
	}
	doc, err := builder.BuildOpenAPISpecFromRoutes(r.containers(), &common.Config{
		Info:                           r.info(),
		ProtocolList:                   []string{"https"},
		GetDefinitions:                 func(common.ReferenceCallback) map[string]common.OpenAPIDefinition { return r.models },
		GetOperationIDAndTagsFromRoute: operationIDAndTags,
		CommonResponses:                map[int]spec.Response{http.StatusUnauthorized: {ResponseProps: spec.ResponseProps{Description: "Unauthorized"}}},
	})
	if err != nil {
		return nil, err
	}
	doc.Definitions = spec.Definitions{}
	for _, k := range r.custom {
		own, err := k.Custom.OpenAPIV2()
		if err != nil {
			return nil, fmt.Errorf("build the schema of %s: %w", k.GVR(), err)
		}
		object, list := modelsOf(k)
		for _, name := range []string{string(object), string(list)} {
			doc.Definitions[name] = *withoutDefaults.WalkSchema(new(own.Definitions[name]))
		}
	}
	if !r.builtin {
		doc.Parameters = nil // The built-in part has them all.
		return doc, nil
	}
	doc.SecurityDefinitions = spec.SecurityDefinitions{"BearerToken": {SecuritySchemeProps: bearerToken}}
	doc.Security = []map[string][]string{{"BearerToken": {}}}
	schemas, err := r.levelDefinitions()
	if err != nil {
		return nil, err
	}
	for name, schema := range schemas {
		if schema, err = inVersion2(schema); err != nil {
			return nil, fmt.Errorf("read the definition of %s: %w", name, err)
		}
		doc.Definitions[name] = *withoutDefaults.WalkSchema(schema)
	}
	return doc, nil
}

// inVersion2 takes the stand-in that a schema carries if version 2 can't express it.
func inVersion2(schema *spec.Schema) (*spec.Schema, error) {
	standIn, ok := schema.Extensions[common.ExtensionV2Schema]
	if !ok {
		return schema, nil
	}
	encoded, err := json.Marshal(standIn)
	if err != nil {
		return nil, err
	}
	older := new(spec.Schema)
	return older, older.UnmarshalJSON(encoded)
}

// withoutDefaults serves old clients, which fail on a default beside a reference.
var withoutDefaults = schemamutation.Walker{
	RefCallback: schemamutation.RefCallbackNoop,
	SchemaCallback: func(schema *spec.Schema) *spec.Schema {
		if schema.Default == nil {
			return schema
		}
		bare := *schema
		bare.Default = nil
		return &bare
	},
}
