package openapi

import (
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/emicklei/go-restful/v3"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// A router collects routes in the form that the library's builders read. They are never served.
type router struct {
	routes restful.WebService
	// models are all that the routes refer to, each with an empty stand-in for its definition.
	models     map[string]common.OpenAPIDefinition
	parameters map[model][]*restful.Parameter
	custom     []*kind.Kind
	builtin    bool
	err        error
}

func newRouter(services ...service) (*router, error) {
	r := &router{models: map[string]common.OpenAPIDefinition{}, parameters: map[model][]*restful.Parameter{}}
	for _, s := range services {
		if e := s.endpoint; e != nil {
			r.builtin = true
			r.routes.Route(r.route("/"+e.path+"/", e.tag, operation{
				method: http.MethodGet, id: e.operation, description: e.description, answer: e.answer, consumes: e.consumes, produces: e.produces,
			}))
		}
		for _, k := range s.kinds {
			r.addKind(k)
			if k.Custom != nil {
				r.custom = append(r.custom, k)
			}
		}
	}
	return r, r.err
}

func (r *router) route(path, tag string, op operation) *restful.RouteBuilder {
	route := r.routes.Method(op.method).Path(path).To(func(*restful.Request, *restful.Response) {}).
		Operation(op.id).Doc(op.description).Metadata("tag", tag).Consumes(op.consumes...).Produces(op.produces...)
	for _, code := range append([]int{http.StatusOK}, op.alsoAnswers...) {
		route.Returns(code, http.StatusText(code), op.answer)
	}
	r.models[string(op.answer)] = common.OpenAPIDefinition{}
	if op.body != "" {
		route.Reads(op.body).ParameterNamed("body").Required(op.method != http.MethodDelete)
		r.models[string(op.body)] = common.OpenAPIDefinition{}
	}
	return route
}

func (r *router) containers() []common.RouteContainer {
	return restfuladapter.AdaptWebServices([]*restful.WebService{&r.routes})
}

func operationIDAndTags(route common.Route) (string, []string, error) {
	return route.OperationName(), []string{route.Metadata()["tag"].(string)}, nil
}

// queryParameters are the fields of an options type that fit in a query.
func (r *router) queryParameters(options model) []*restful.Parameter {
	if known, ok := r.parameters[options]; ok {
		return known
	}
	definitions, err := level.Definitions(string(options))
	if err != nil {
		r.err = errors.Join(r.err, err)
		return nil
	}
	for name, field := range definitions[string(options)].Properties {
		description := field.Description
		if field.Items != nil {
			field = *field.Items.Schema
		}
		if len(field.Type) == 1 && name != "kind" && name != "apiVersion" {
			r.parameters[options] = append(r.parameters[options], restful.QueryParameter(name, description).DataType(field.Type[0]))
		}
	}
	return r.parameters[options]
}

// levelDefinitions returns what the routes need, but for the custom kinds' own schemas.
func (r *router) levelDefinitions() (map[string]*spec.Schema, error) {
	needed := maps.Clone(r.models)
	delete(needed, string(text))
	for _, k := range r.custom {
		object, list := modelsOf(k)
		delete(needed, string(object))
		delete(needed, string(list))
	}
	names := slices.Collect(maps.Keys(needed))
	if len(r.custom) > 0 {
		names = append(names, metaPrefix+"ObjectMeta", metaPrefix+"ListMeta")
	}
	return level.Definitions(names...)
}

func (r *router) info() *spec.Info {
	if !r.builtin {
		return &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes CRD Swagger", Version: "v0.1.0"}}
	}
	return &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes", Version: level.Served().String()}}
}
