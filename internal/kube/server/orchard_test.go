package server_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/must"
)

const (
	orchardVersion = "orchard.example/v1"
	orchardService = apiServices + "/v1.orchard.example"
	allVerbs       = `"get","list","watch","patch","delete","deletecollection"`
)

// An orchard is an aggregated server that keeps Plums, and honours their finalizers.
type orchard struct {
	*http.ServeMux
	down atomic.Bool

	mu       sync.Mutex
	plums    map[string]*unstructured.Unstructured // By namespace and name.
	events   []string                              // The one at index i has the resourceVersion i+1.
	appended chan struct{}
}

// startOrchard delegates the version to a new orchard that has those verbs.
func (c *cluster) startOrchard(verbs string) *orchard {
	o := &orchard{ServeMux: http.NewServeMux(), plums: map[string]*unstructured.Unstructured{}, appended: make(chan struct{})}
	const root = "/apis/" + orchardVersion
	o.HandleFunc(root, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"resources":[{"name":"plums","kind":"Plum","namespaced":true,"verbs":[`+verbs+`]}]}`)
	})
	for _, path := range []string{"/plums", "/namespaces/{namespace}/plums", "/namespaces/{namespace}/plums/{name}"} {
		o.HandleFunc(root+path, o.serve)
	}
	c.mock("10.96.0.60:443", "orchard.default.svc", o)
	c.want(`POST `+core+`services {"metadata":{"name":"orchard"},"spec":{"type":"ExternalName","externalName":"10.96.0.60"}}`, `^201 `)
	c.want(`POST `+apiServices+` {"metadata":{"name":"v1.orchard.example"},"spec":{"group":"orchard.example","version":"v1","groupPriorityMinimum":1,"versionPriority":1,
		"service":{"namespace":"default","name":"orchard"},"caBundle":"`+base64.StdEncoding.EncodeToString(c.authority.CertPEM())+`"}}`, `^20[01] `)
	c.await("GET "+orchardService, `"Passed"`)
	return o
}

// plant stores a Plum whose UID is its name. More are further members of its metadata.
func (o *orchard) plant(namespace, name, more string) {
	plum := &unstructured.Unstructured{}
	must.Do(plum.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion":%q,"kind":"Plum","metadata":{"namespace":%q,"name":%q,"uid":%[3]q%s}}`, orchardVersion, namespace, name, more)))
	o.mu.Lock()
	defer o.mu.Unlock()
	o.store(plum)
}

func (o *orchard) store(plum *unstructured.Unstructured) {
	key, what := plum.GetNamespace()+"/"+plum.GetName(), "MODIFIED"
	plum.SetResourceVersion(strconv.Itoa(len(o.events) + 1))
	if o.plums[key] = plum; plum.GetDeletionTimestamp() != nil && len(plum.GetFinalizers()) == 0 {
		what = "DELETED"
		delete(o.plums, key)
	}
	o.events = append(o.events, fmt.Sprintf(`{"type":%q,"object":%s}`, what, must.Get(plum.MarshalJSON())))
	close(o.appended)
	o.appended = make(chan struct{})
}

func (o *orchard) serve(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case o.down.Load():
		http.NotFound(w, req) // As a proxy might, in the server's place.
		return
	case req.FormValue("watch") == "true":
		o.watch(w, req)
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	namespace, name := req.PathValue("namespace"), req.PathValue("name")
	found := []*unstructured.Unstructured{}
	for _, plum := range o.plums {
		if (namespace == "" || plum.GetNamespace() == namespace) && (name == "" || plum.GetName() == name) {
			found = append(found, plum)
		}
	}
	for _, plum := range found {
		switch {
		case req.Method == http.MethodPatch:
			must.Do(plum.UnmarshalJSON(must.Get(jsonpatch.MergePatch(must.Get(plum.MarshalJSON()), must.Get(io.ReadAll(req.Body))))))
			o.store(plum)
		case req.Method == http.MethodDelete && plum.GetDeletionTimestamp() == nil:
			plum.SetDeletionTimestamp(new(metav1.Now()))
			o.store(plum)
		}
	}
	switch {
	case name == "":
		_, _ = fmt.Fprintf(w, `{"apiVersion":%q,"kind":"PlumList","metadata":{"resourceVersion":"%d"},"items":%s}`, orchardVersion, len(o.events), must.Get(json.Marshal(found)))
	case len(found) > 0:
		_, _ = w.Write(must.Get(found[0].MarshalJSON()))
	default:
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"NotFound","code":404}`)
	}
}

func (o *orchard) watch(w http.ResponseWriter, req *http.Request) {
	for sent := must.Get(strconv.Atoi(req.FormValue("resourceVersion"))); ; {
		o.mu.Lock()
		events, appended := o.events[sent:], o.appended
		o.mu.Unlock()
		for _, event := range events {
			_, _ = io.WriteString(w, event)
		}
		sent += len(events)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-appended:
		case <-req.Context().Done():
			return
		}
	}
}
