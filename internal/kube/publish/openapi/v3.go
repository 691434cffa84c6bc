package openapi

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	openapiv3 "github.com/google/gnostic-models/openapiv3"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/builder3"
	builderutil "k8s.io/kube-openapi/pkg/builder3/util"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/schemamutation"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/kube/model/level"
)

func newV3(s service) *document {
	return withV3Protobuf(onceAsJSON(func() (*spec3.OpenAPI, error) { return buildV3(s) }))
}

func withV3Protobuf(json func() (compressed, error)) *document {
	doc := &document{json: json}
	doc.protobuf = once(func(w io.Writer) error {
		encoded, err := expanded(doc.json)
		if err != nil {
			return err
		}
		parsed, err := openapiv3.ParseDocument(encoded)
		if err != nil {
			return err
		}
		return writeProtobuf(w, parsed)
	})
	return doc
}

func writeProtobuf(w io.Writer, message proto.Message) error {
	encoded, err := proto.Marshal(message)
	if err == nil {
		_, err = w.Write(encoded)
	}
	return err
}

func buildV3(s service) (*spec3.OpenAPI, error) {
	r, err := newRouter(s)
	if err != nil {
		return nil, err
	}
	config := &common.OpenAPIV3Config{
		Info:                           r.info(),
		Definitions:                    r.models,
		GetOperationIDAndTagsFromRoute: operationIDAndTags,
		CommonResponses:                map[int]*spec3.Response{http.StatusUnauthorized: {ResponseProps: spec3.ResponseProps{Description: "Unauthorized"}}},
	}
	if r.builtin {
		config.SecuritySchemes = spec3.SecuritySchemes{"BearerToken": {SecuritySchemeProps: spec3.SecuritySchemeProps{
			Type: bearerToken.Type, Name: bearerToken.Name, In: bearerToken.In, Description: bearerToken.Description,
		}}}
	}
	doc, err := builder3.BuildOpenAPISpecFromRoutes(r.containers(), config)
	if err != nil {
		return nil, err
	}
	schemas, err := r.levelDefinitions()
	if err != nil {
		return nil, err
	}
	for name, schema := range schemas {
		delete(schema.Extensions, common.ExtensionV2Schema)
		schemas[name] = builderutil.WrapRefs(toComponents.WalkSchema(schema))
	}
	if !r.builtin {
		keepClientGroups(schemas[deleteOptions])
	} else if len(s.kinds) > 0 && level.AtLeast(36) {
		keepOwnVersion(metav1.GroupVersion(s.kinds[0].GroupVersion), schemas[deleteOptions], schemas[metaPrefix+"WatchEvent"])
	}
	for _, k := range r.custom {
		own, err := k.Custom.OpenAPIV3()
		if err != nil {
			return nil, fmt.Errorf("build the schema of %s: %w", k.GVR(), err)
		}
		object, list := modelsOf(k)
		for _, name := range []string{string(object), string(list)} {
			schemas[name] = own.Components.Schemas[name]
		}
	}
	doc.Components.Schemas = schemas
	return doc, nil
}

// keepClientGroups narrows a type's names to those that kube-apiserver gives it beside custom kinds: client-go's.
func keepClientGroups(schema *spec.Schema) {
	serverOnly := []string{"admission.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "imagepolicy.k8s.io"}
	dropNames(schema, func(name metav1.GroupVersion) bool { return slices.Contains(serverOnly, name.Group) })
}

// keepOwnVersion narrows the names of the types that every version has to those of one document, and of the core.
func keepOwnVersion(own metav1.GroupVersion, schemas ...*spec.Schema) {
	for _, schema := range schemas {
		if schema != nil {
			dropNames(schema, func(name metav1.GroupVersion) bool { return name != own && name.Group != "" })
		}
	}
}

func dropNames(schema *spec.Schema, drop func(metav1.GroupVersion) bool) {
	const extension = "x-kubernetes-group-version-kind"
	schema.Extensions[extension] = slices.DeleteFunc(schema.Extensions[extension].([]any), func(name any) bool {
		parts := name.(map[string]any)
		return drop(metav1.GroupVersion{Group: parts["group"].(string), Version: parts["version"].(string)})
	})
}

// toComponents points references at the place where version 3 keeps definitions.
var toComponents = schemamutation.Walker{
	SchemaCallback: schemamutation.SchemaCallBackNoop,
	RefCallback: func(ref *spec.Ref) *spec.Ref {
		if name, ok := strings.CutPrefix(ref.String(), level.RefPrefix); ok {
			return new(spec.MustCreateRef("#/components/schemas/" + name))
		}
		return ref
	},
}
