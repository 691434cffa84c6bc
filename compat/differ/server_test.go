package differ

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

const asTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

// An answer is a response as it came. The code is 0 if the server dropped the request.
type answer struct {
	Code     int
	Warnings []string
	Body     []byte
	// Table is the result of an accepted dry run, as kubectl would list it.
	Table []byte
}

type server struct {
	t      *testing.T
	host   string
	client *http.Client
	// installed holds a function for each CRD, which returns once that is served.
	installed sync.Map
}

func connect(t *testing.T, plane *harness.Plane) *server {
	config := rest.CopyConfig(plane.Config)
	config.UserAgent, config.DisableCompression = "differ", true
	return &server{t: t, host: config.Host, client: must.Get(rest.HTTPClientFor(config))}
}

func (s *server) send(method, path string, body object, header ...string) answer {
	var content io.Reader
	if body != nil {
		content = bytes.NewReader(encode(body))
	}
	req := must.Get(http.NewRequest(method, s.host+path, content))
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := s.client.Do(req)
	if err != nil {
		if !strings.Contains(err.Error(), "INTERNAL_ERROR") { // That is how a handler's panic arrives.
			panic(err)
		}
		return answer{Body: []byte("{}")}
	}
	defer func() { _ = resp.Body.Close() }()
	return answer{Code: resp.StatusCode, Warnings: resp.Header.Values("Warning"), Body: must.Get(io.ReadAll(resp.Body))}
}

// await repeats a request until it succeeds, since the reference's caches follow its writes.
func (s *server) await(method, path string, body object) {
	harness.Eventually(s.t, method+" "+path, func() error {
		if a := s.send(method, path, body); a.Code >= 300 && a.Code != http.StatusConflict {
			return errors.New(string(a.Body))
		}
		return nil
	})
}

// A session takes one sample through its life on one server, in a namespace of its own.
type session struct {
	*server
	*plan
	collection, item string
	stored           object
}

func (s *server) open(pl *plan) *session {
	collection := root(text(pl.manifest, "/apiVersion"))
	if pl.definition != nil {
		install, _ := s.installed.LoadOrStore(collection+pl.Name, sync.OnceFunc(func() {
			s.await("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", pl.definition)
			s.await("GET", collection+"/"+pl.Name, nil)
		}))
		install.(func())()
	}
	if pl.Namespaced {
		namespace := pl.namespace()
		// The label lets a ResourceClaim ask for administrative access.
		s.await("POST", "/api/v1/namespaces", object{"metadata": object{"name": namespace, "labels": object{"resource.kubernetes.io/admin-access": "true"}}})
		if pl.Kind == "Pod" {
			s.await("POST", "/api/v1/namespaces/"+namespace+"/serviceaccounts", object{"metadata": object{"name": "default"}, "automountServiceAccountToken": false})
		}
		collection += "/namespaces/" + namespace
	}
	collection += "/" + pl.Name
	return &session{server: s, plan: pl, collection: collection, stored: pl.manifest, item: collection + "/" + text(pl.manifest, "/metadata/name")}
}

// ask starts over if the server itself has changed the object meanwhile.
func (s *session) ask(p probe) answer {
	a := s.askOnce(p)
	for a.Code == http.StatusConflict && s.tended() {
		before := text(s.stored, "/metadata/resourceVersion")
		if s.remember(s.send("GET", s.item, nil)); text(s.stored, "/metadata/resourceVersion") == before {
			break
		}
		a = s.askOnce(p)
	}
	return a
}

func (s *session) remember(a answer) {
	if a.Code < 300 {
		s.stored = change{"/metadata/managedFields": nil}.on(decode[object](a.Body))
	}
}

func (s *session) askOnce(p probe) answer {
	method, path, body := "PUT", s.item, s.stored
	switch p.step {
	case "get":
		return s.send("GET", s.item, nil)
	case "table":
		return s.send("GET", s.item+"?includeObject=None", nil, "Accept", asTable)
	case "select":
		return s.send("GET", s.collection+"?fieldSelector="+p.query+",metadata.name="+text(s.manifest, "/metadata/name"), nil)
	case "apply":
		return s.send("PATCH", s.item+"?dryRun=All&fieldManager=applier", s.manifest, "Content-Type", "application/apply-patch+yaml")
	case "delete":
		return s.send("DELETE", s.item, nil)
	case "create":
		method, path, body = "POST", s.collection, s.manifest
	case "update":
		if p.change == nil {
			body = change{"/metadata/annotations/updated": "yes"}.on(body)
		}
	default:
		path, body = s.item+"/"+p.step, merged(s.stored, s.through[p.step])
	}
	if p.change != nil {
		path, body = path+"?dryRun=All", p.change.on(body)
		a := s.send(method, path, body)
		if a.Code < 300 && p.step != "update" && s.own() && !s.tended() {
			a.Table = s.send(method, path+"&includeObject=None", body, "Accept", asTable).Body
		}
		return a
	}
	a := s.send(method, path, body)
	s.remember(a)
	return a
}
