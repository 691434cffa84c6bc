package server_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

func TestAnswers(t *testing.T) {
	admin := servertest.Start(t)
	impostor := rest.AnonymousClientConfig(admin)
	forged := must.Get(must.Get(pki.NewAuthority(must.Get(pki.NewKey()))).IssueClient("keelson-admin", "system:masters"))
	impostor.CertData, impostor.KeyData = forged.Cert, forged.Key
	clients := map[string]*http.Client{
		"admin":     must.Get(rest.HTTPClientFor(admin)),
		"anonymous": must.Get(rest.HTTPClientFor(rest.AnonymousClientConfig(admin))),
		"impostor":  must.Get(rest.HTTPClientFor(impostor)),
	}

	const configMaps = "/api/v1/namespaces/default/configmaps"
	for _, c := range []struct {
		who, request, header, body string
		code                       int
		// want is matched against the warnings and the body.
		want string
	}{
		{who: "anonymous", request: "GET /version", code: 200, want: `"gitVersion": ?"v1\.34\.`},
		{who: "anonymous", request: "GET /healthz", code: 200, want: `^ok$`},
		{who: "anonymous", request: "GET /livez", code: 200, want: `^ok$`},
		{who: "anonymous", request: "GET /readyz", code: 200, want: `^ok$`},
		{who: "anonymous", request: "GET /", code: 403, want: `cannot get path`},
		{who: "anonymous", request: "GET /api", code: 403, want: `forbidden: User \\"system:anonymous\\" cannot get path \\"/api\\"`},
		{who: "anonymous", request: "GET /openapi/v3", code: 403, want: `cannot get path`},
		{who: "anonymous", request: "GET /healthz/../api", code: 403, want: `cannot get path`},
		{who: "anonymous", request: "GET /api/v1/pods", code: 403, want: `pods is forbidden: .* cannot list resource`},
		{who: "anonymous", request: "GET /version", header: "Impersonate-User: keelson-admin", code: 403, want: `cannot impersonate`},
		{who: "anonymous", request: "GET /version", header: "Authorization: Bearer wrong", code: 401, want: `"reason": ?"Unauthorized"`},
		{who: "anonymous", request: "GET /metrics", code: 403, want: `cannot get path`},
		{who: "anonymous", request: "GET /keelson/status", code: 403, want: `cannot get path`},
		{who: "anonymous", request: "GET /debug/pprof/heap", code: 403, want: `cannot get path`},
		{who: "impostor", request: "GET /api/v1/pods", code: 401, want: `"reason": ?"Unauthorized"`},

		{request: "GET /api/v1/pods", header: "Impersonate-User: ann", code: 403, want: `User \\"ann\\" cannot list`},
		{request: "GET /api/v1/namespaces", code: 200, want: `(?s)"default".*"kube-node-lease".*"kube-public".*"kube-system"`},
		{request: "GET /apis/rbac.authorization.k8s.io/v1/clusterroles/system:kube-scheduler", code: 200, want: `"rules"`},
		{request: "GET /", code: 200, want: `(?s)"/api/v1".*"/apis/events.k8s.io/v1".*"/readyz/shutdown".*"/version"`},
		{request: "GET /apis/", code: 200, want: `"APIGroupList"`},
		{request: "GET /readyz?verbose&exclude=etcd", code: 200, want: `(?s)\[\+\]ping ok\n.*\[\+\]etcd excluded: ok\n.*readyz check passed`},
		{request: "GET /livez/etcd", code: 200, want: `^ok$`},
		{request: "GET /readyz/none", code: 404, want: `^404 page not found`},
		{request: "GET /none", code: 404, want: `^404 page not found`},
		{request: "GET /apis/none/v1/things", code: 404, want: `^404 page not found`},
		{request: "GET /api/v1/none", code: 404, want: `"reason": ?"NotFound"`},
		{request: "POST /version", code: 405, want: `"reason": ?"MethodNotAllowed"`},
		{request: "GET /api/v1/pods?timeout=soon", code: 400, want: `invalid timeout`},
		{request: "POST " + configMaps + "?timeout=1ns", body: `{"metadata":{"name":"late"}}`, code: 504, want: `"reason": ?"Timeout"`},

		{request: "POST " + configMaps, body: `{"metadata":{"name":"a"},"colour":1}`, code: 201, want: `^299 - "unknown field \\"colour\\""`},
		{request: "POST " + configMaps, body: manyKeys(), code: 201, want: `"creationTimestamp":"[^"]*"},"data"`},
		{request: "POST " + configMaps, body: `{"metadata":`, code: 400, want: `"reason": ?"BadRequest"`},
		{request: "POST " + configMaps, body: strings.Repeat(" ", 3<<20+1), code: 413, want: `"reason": ?"RequestEntityTooLarge"`},
		{request: "POST " + configMaps, body: `{"a":` + strings.Repeat("[", 1<<20), code: 400, want: `"reason": ?"BadRequest"`},
		{request: "POST " + configMaps, header: "Content-Type: application/yaml", body: aliasBomb(), code: 400, want: `"reason": ?"BadRequest"`},

		{request: "GET /api/v1/namespaces?pretty=true", code: 200, want: `(?s)^{\n  "kind": .*"items": \[\n    {\n      "metadata".*\n    },\n    {\n.*\n    }\n  ]\n}\n$`},
		{request: "GET /api/v1/pods?pretty=true", code: 200, want: `\n  "items": \[]\n}\n$`},
		{request: "GET /keelson/status", code: 200, want: `"leader":true,.*"lastSyncNanoseconds":[1-9]`},
		{request: "GET /debug/pprof/goroutine?debug=1", code: 200, want: `^goroutine profile`},
		{request: "GET /metrics", code: 200, want: `apiserver_request_total{code="201",[^}]*resource="configmaps",scope="resource",subresource="",verb="POST",version="v1"} 2\n`},
		{request: "GET /metrics", code: 200, want: `(?s)apiserver_resource_objects{group="",resource="namespaces"} 4\n.*apiserver_storage_objects{resource="priorityclasses.scheduling.k8s.io"} 2\n`},
		{request: "GET /metrics", code: 200, want: `(?s)apiserver_client_certificate_expiration_seconds_count [1-9].*apiserver_request_terminations_total{code="504".*etcd_server_has_leader 1`},
	} {
		t.Run(cmp.Or(c.who, "admin")+" "+c.request, func(t *testing.T) {
			method, path, _ := strings.Cut(c.request, " ")
			req := must.Get(http.NewRequest(method, admin.Host+path, strings.NewReader(c.body)))
			req.Header.Set("Content-Type", "application/json")
			if name, value, ok := strings.Cut(c.header, ": "); ok {
				req.Header.Set(name, value)
			}
			resp := must.Get(clients[cmp.Or(c.who, "admin")].Do(req))
			defer func() { _ = resp.Body.Close() }()
			got := resp.Header.Get("Warning") + string(must.Get(io.ReadAll(resp.Body)))
			if resp.StatusCode != c.code || !regexp.MustCompile(c.want).MatchString(got) {
				t.Errorf("got %d %.500s\nwant %d %s", resp.StatusCode, got, c.code, c.want)
			}
			if resp.ProtoMajor != 2 || resp.Header.Get("Audit-Id") == "" || resp.Header.Get("Cache-Control") != "no-cache, private" {
				t.Errorf("got %s with the headers %v", resp.Proto, resp.Header)
			}
		})
	}
}

// manyKeys is a ConfigMap that fits the store only without its managedFields.
func manyKeys() string {
	var data strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&data, `"%016d":"",`, i)
	}
	return `{"metadata":{"name":"many"},"data":{` + data.String() + `"last":""}}`
}

// aliasBomb is a few lines of YAML that stand for a billion values.
func aliasBomb() string {
	text := "a: &a [x]\n"
	for name := 'b'; name <= 'j'; name++ {
		text += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+",", 10) + "]\n"
	}
	return text
}
