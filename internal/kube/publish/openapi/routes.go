package openapi

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/emicklei/go-restful/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/util"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// A model is the name of a definition.
type model string

const text model = "string"

func (m model) OpenAPIModelName() string { return string(m) }

func modelsOf(k *kind.Kind) (object, list model) {
	if k.Custom != nil {
		prefix := k.APIVersion() + "."
		return model(util.ToRESTFriendlyName(prefix + k.Kind)), model(util.ToRESTFriendlyName(prefix + k.ListKind))
	}
	object = model(level.Name(reflect.TypeOf(k.New()).Elem()))
	return object, object + "List"
}

// An operation is one method on one path.
type operation struct {
	method, action  string
	id, description string
	options         []model
	body            model
	answer          model
	// alsoAnswers are the codes of success besides 200.
	alsoAnswers        []int
	consumes, produces []string
}

// A place is a path of a kind, and the words that its operations are named with.
type place struct {
	kind *kind.Kind
	path string
	// noun ends an operation's id, such as "NamespacedPodStatus".
	noun string
	// part is "status of " for that subresource.
	part string
	// body is what is sent there: the kind itself, or a subresource's body.
	body *kind.Kind
}

var (
	watchTypes = append(slices.Clip(objectTypes), jsonType+";stream=watch", "application/vnd.kubernetes.protobuf;stream=watch")
	patchTypes = []string{"application/json-patch+json", "application/merge-patch+json", "application/strategic-merge-patch+json", "application/apply-patch+yaml"}
)

const (
	listOptions   = metaPrefix + "ListOptions"
	deleteOptions = metaPrefix + "DeleteOptions"
	status        = metaPrefix + "Status"
	watchAdvice   = ". deprecated: use the 'watch' parameter with a list operation instead"
)

func (r *router) addKind(k *kind.Kind) {
	root := "/" + rootOf(k.GroupVersion)
	collection := place{kind: k, path: root + "/" + k.Plural, noun: k.Kind, body: k}
	if k.Namespaced {
		r.addLists(collection, "ForAllNamespaces")
		collection.path, collection.noun = root+"/namespaces/{namespace}/"+k.Plural, "Namespaced"+k.Kind
	}
	r.addLists(collection, "")
	item := collection
	item.path += "/{name}"
	for _, verb := range k.Verbs {
		switch verb {
		case "create", "deletecollection":
			r.add(collection, collection.operation(verb))
		case "get", "update", "patch", "delete":
			r.add(item, item.operation(verb))
		case "watch":
			r.addWatch(item, "watch", "", "watch changes to an object of kind "+k.Kind+watchAdvice+", filtered to a single item with the 'fieldSelector' parameter.")
		}
	}
	for _, sub := range k.Subresources {
		at := place{k, item.path + "/" + sub.Name, item.noun + capitalise(sub.Name), sub.Name + " of ", cmp.Or(sub.Body, k)}
		if sub.Connect != nil {
			r.addConnection(at, sub)
			continue
		}
		for _, verb := range sub.Verbs {
			r.add(at, at.operation(verb))
		}
	}
}

func (r *router) addLists(at place, suffix string) {
	k := at.kind
	if !k.Serves("list") {
		return
	}
	_, list := modelsOf(k)
	op := operation{method: http.MethodGet, action: "list", id: at.id("list", "") + suffix, description: "list objects of kind " + k.Kind,
		options: []model{listOptions}, answer: list, produces: watchTypes}
	if k.Serves("watch") && k.Custom == nil {
		op.description = "list or watch objects of kind " + k.Kind
		r.addWatch(at, "watchlist", "List"+suffix, "watch individual changes to a list of "+k.Kind+watchAdvice+".")
	}
	r.add(at, op)
}

// addWatch describes the deprecated paths below /watch, which are published for built-in kinds only.
func (r *router) addWatch(at place, action, suffix, description string) {
	if at.kind.Custom != nil {
		return
	}
	root := "/" + rootOf(at.kind.GroupVersion)
	at.path = root + "/watch" + strings.TrimPrefix(at.path, root)
	r.add(at, operation{method: http.MethodGet, action: action, id: at.id("watch", "") + suffix, description: description,
		options: []model{listOptions}, answer: metaPrefix + "WatchEvent", produces: watchTypes})
}

func (at place) id(verb, infix string) string {
	return verb + operationWord(at.kind.GroupVersion) + infix + at.noun
}

func (at place) operation(verb string) operation {
	name := at.kind.Kind
	object, _ := modelsOf(at.body)
	specified, indefinite := at.part+"the specified "+name, at.part+article(name)+name
	var op operation
	switch verb {
	case "get":
		op = operation{method: http.MethodGet, action: "get", id: at.id("read", ""), description: "read " + specified, answer: object}
	case "create":
		op = operation{method: http.MethodPost, action: "post", id: at.id("create", ""), description: "create " + indefinite,
			options: []model{metaPrefix + "CreateOptions"}, body: object, answer: object, alsoAnswers: []int{http.StatusCreated, http.StatusAccepted}}
	case "update":
		op = operation{method: http.MethodPut, action: "put", id: at.id("replace", ""), description: "replace " + specified,
			options: []model{metaPrefix + "UpdateOptions"}, body: object, answer: object, alsoAnswers: []int{http.StatusCreated}}
	case "patch":
		op = operation{method: http.MethodPatch, action: "patch", id: at.id("patch", ""), description: "partially update " + specified,
			options: []model{metaPrefix + "PatchOptions"}, body: metaPrefix + "Patch", answer: object, alsoAnswers: []int{http.StatusCreated}, consumes: patchTypes}
	case "delete":
		op = operation{method: http.MethodDelete, action: "delete", id: at.id("delete", ""), description: "delete " + indefinite,
			options: []model{deleteOptions}, body: deleteOptions, answer: status, alsoAnswers: []int{http.StatusAccepted}}
		if at.kind.ReturnDeleted && at.kind.Terminate == nil {
			op.answer = object
		}
	case "deletecollection":
		op = operation{method: http.MethodDelete, action: verb, id: at.id("delete", "Collection"), description: "delete collection of " + name,
			options: []model{deleteOptions, listOptions}, body: deleteOptions, answer: status}
	}
	return op
}

// forCustomKind applies the ways in which the routes of CRDs are published differently.
func (op operation) forCustomKind() operation {
	op.consumes, op.produces = textTypes, textTypes
	switch op.action {
	case "get":
		op.options = []model{metaPrefix + "GetOptions"}
	case "patch":
		op.consumes, op.alsoAnswers = slices.Delete(slices.Clone(patchTypes), 2, 3), nil
	case "deletecollection":
		op.options, op.body = []model{listOptions}, ""
	}
	return op
}

func article(noun string) string {
	switch {
	case strings.HasSuffix(noun, "s") && !strings.HasSuffix(noun, "ss"):
		return ""
	case strings.ContainsAny(noun[:1], "AEIOU"):
		return "an "
	}
	return "a "
}

var connectMethods = map[string]string{
	"get": http.MethodGet, "create": http.MethodPost, "update": http.MethodPut, "patch": http.MethodPatch, "delete": http.MethodDelete,
}

func (r *router) addConnection(at place, sub kind.Subresource) {
	parent, _ := modelsOf(at.kind)
	if at.body.Kind == at.kind.Kind { // A stream that belongs to the object, as a Pod's log does.
		op := at.operation("get")
		op.options, op.answer = []model{parent + model(capitalise(sub.Name)) + "Options"}, text
		op.produces = append([]string{"text/plain"}, objectTypes...)
		r.add(at, op)
		return
	}
	options := model(strings.TrimSuffix(string(parent), at.kind.Kind) + at.body.Kind)
	var methods []string
	for _, verb := range sub.Verbs {
		methods = append(methods, connectMethods[verb])
	}
	tails := map[string]string{"": ""}
	if slices.ContainsFunc(r.queryParameters(options), func(p *restful.Parameter) bool { return p.Data().Name == "path" }) {
		methods, tails["/{path}"] = append(methods, http.MethodHead, http.MethodOptions), "WithPath"
	}
	for tail, suffix := range tails {
		below := at
		below.path += tail
		for _, method := range methods {
			r.add(below, operation{method: method, action: "connect", id: at.id("connect", capitalise(strings.ToLower(method))) + suffix,
				description: "connect " + method + " requests to " + at.part + at.kind.Kind, options: []model{options}, answer: text, produces: []string{"*/*"}})
		}
	}
}

// add hands an operation to the library's builder.
func (r *router) add(at place, op operation) {
	subject := at.body
	if at.kind.Custom != nil {
		op, subject = op.forCustomKind(), at.kind
	}
	if op.consumes == nil {
		op.consumes = []string{"*/*"}
	}
	if op.produces == nil {
		op.produces = objectTypes
	}
	route := r.route(at.path, tagOf(at.kind.GroupVersion), op).
		Metadata("x-kubernetes-action", op.action).
		Metadata("x-kubernetes-group-version-kind", metav1.GroupVersionKind(subject.GVK()))
	for name, description := range map[string]string{
		"namespace": "object name and auth scope, such as for teams and projects",
		"name":      "name of the " + subject.Kind,
		"path":      "path to the resource",
	} {
		if strings.Contains(at.path, "{"+name+"}") {
			route.Param(restful.PathParameter(name, description))
		}
	}
	if op.action != "connect" {
		route.Param(restful.QueryParameter("pretty", "If 'true', then the output is pretty printed. "+
			"Defaults to 'false' unless the user-agent indicates a browser or command-line HTTP tool (curl and wget)."))
	}
	for _, options := range op.options {
		for _, p := range r.queryParameters(options) {
			if name := p.Data().Name; op.action != "deletecollection" || at.kind.Custom != nil || name != "watch" && name != "allowWatchBookmarks" {
				route.Param(p)
			}
		}
	}
	r.routes.Route(route)
}
