package server_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"github.com/gorilla/websocket"
	"k8s.io/client-go/discovery"

	"github.com/keelson/keelson/internal/kube/publish/aggregation"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

const (
	apiServices   = "/apis/apiregistration.k8s.io/v1/apiservices"
	fruitService  = apiServices + "/v1.fruit.example"
	pears         = "/apis/fruit.example/v1/pears"
	allAtOnce     = "Accept: " + discovery.AcceptV2
	objectMetaRef = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"
)

// fruitServer has only classic discovery and version 2 of OpenAPI, in which it oversteps.
func fruitServer() http.Handler {
	mux := http.NewServeMux()
	for path, document := range map[string]string{
		"/apis/fruit.example/v1": `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"fruit.example/v1","resources":[{"name":"pears","kind":"Pear","namespaced":true,"verbs":["list"]}]}`,
		"/openapi/v2": `{"swagger":"2.0","info":{"title":"fruit","version":"1"},
			"paths":{"` + pears + `":{"parameters":[{"$ref":"#/parameters/ripe"}],"get":{"responses":{"200":{"description":"OK","schema":{"$ref":"#/definitions/example.Pear"}}}}},"/overstep":{}},
			"parameters":{"ripe":{"name":"ripe","in":"query","type":"boolean"}},
			"definitions":{"example.Pear":{"type":"object","properties":{"metadata":{"$ref":"#/definitions/` + objectMetaRef + `"}}},"` + objectMetaRef + `":{"description":"overstep"}}}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, document)
		})
	}
	mux.HandleFunc(pears, echo)
	mux.Handle(pears+"/moved", http.RedirectHandler("/elsewhere", http.StatusFound))
	mux.HandleFunc(pears+"/talk", func(w http.ResponseWriter, req *http.Request) {
		conn := must.Get(new(websocket.Upgrader).Upgrade(w, req, nil))
		_, _ = conn.WriteMessage(websocket.TextMessage, []byte(req.Header.Get("X-Remote-User"))), conn.Close()
	})
	return mux
}

func TestAggregatedServer(t *testing.T) {
	c := startCluster(t, func(c *cluster, cfg *server.Config) {
		cfg.Aggregation.Certificate, cfg.Admission.Enable = c.authority.Client("front-proxy"), []string{"OwnerReferencesPermissionEnforcement"}
	})
	backend := c.mock("10.96.0.50:443", "fruit.default.svc", fruitServer())
	bundle := func(a *pki.Authority) string {
		return `"caBundle":"` + base64.StdEncoding.EncodeToString(a.CertPEM()) + `"`
	}
	c.want(`POST `+apiServices+` {"metadata":{"name":"v1.fruit.example"},"spec":{"group":"fruit.example","version":"v1",
		"groupPriorityMinimum":17900,"versionPriority":1,"service":{"namespace":"default","name":"fruit"},`+bundle(c.authority)+`}}`, `^201 `)
	c.want("GET "+pears, `^503 `)
	c.want("GET /apis", `"apiregistration.k8s.io".*"fruit.example".*"name":"apps"`)
	c.await("GET "+fruitService, `"False".*"ServiceNotFound"`)
	c.want(`POST `+core+`services {"metadata":{"name":"fruit"},"spec":{"clusterIP":"10.96.0.50","ports":[{"port":443}]}}`, `^201 `)
	c.await("GET "+fruitService, `"False".*"EndpointsNotFound"`)
	const endpointSlices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
	c.want(`POST `+endpointSlices+` {"metadata":{"name":"fruit","labels":{"kubernetes.io/service-name":"fruit"}},"addressType":"IPv4","ports":[{"port":443}]}`, `^201 `)
	c.await("GET "+fruitService, `"False".*"MissingEndpoints"`)
	c.want(`PATCH `+endpointSlices+`/fruit {"endpoints":[{"addresses":["198.51.100.1"]}]}`, `^200 `)
	c.await("GET "+fruitService, `"True".*"Passed"`)

	c.want("GET /apis", `"fruit.example"\},"versions":\[\{"version":"v1","resources":\[\{"resource":"pears"[^]]*\]\}\],"freshness":"Current"`, allAtOnce)
	c.want("GET /apis/fruit.example/v1", `^200 .*"pears"`)
	c.want("GET "+pears+"?limit=1", `^200 GET \S+pears\?limit=1 peer=front-proxy user=admin groups=\[system:masters system:authenticated\] secret=$`,
		"X-Remote-User: forged", "X-Remote-Group: forged", "Authorization: Basic c2VjcmV0")
	c.want("GET "+pears, `^403 `, "Impersonate-User: nobody")
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/"
	c.want(`POST `+rbac+`roles {"metadata":{"name":"r"},"rules":[{"apiGroups":[""],"resources":["configmaps"],"verbs":["create"]},
		{"apiGroups":["fruit.example"],"resources":["pears/finalizers"],"resourceNames":["mine"],"verbs":["update"]}]}`, `^201 `)
	c.want(`POST `+rbac+`rolebindings {"metadata":{"name":"r"},"roleRef":{"kind":"Role","name":"r"},"subjects":[{"kind":"User","name":"grower"}]}`, `^201 `)
	for owner, want := range map[string]string{"mine": `^201 `, "theirs": `^403 .*can't set finalizers on`} {
		c.want(`POST `+core+`configmaps {"metadata":{"generateName":"a","ownerReferences":[
			{"apiVersion":"fruit.example/v1","kind":"Pear","name":"`+owner+`","uid":"u","blockOwnerDeletion":true}]}}`, want, "Impersonate-User: grower")
	}
	c.want("GET "+pears+"/moved", `^502 `)
	talk := c.socket(pears+"/talk", nil)
	if who := string(next(talk)); who != "admin" {
		t.Errorf("an upgrade came from %q", who)
	}
	_ = talk.Close()

	c.await("GET /openapi/v3", `apis/fruit.example/v1\?hash=`)
	c.want("GET /openapi/v3/apis/fruit.example/v1", `^200 .*"openapi":"3.*"schemas":\{"example.Pear"`)
	merged := must.Get(must.Get(discovery.NewDiscoveryClientForConfig(c.admin)).OpenAPISchema())
	isPear := func(s *openapiv2.NamedSchema) bool { return s.Name == "example.Pear" }
	isRipe := func(p *openapiv2.NamedParameter) bool { return p.Name == "ripe" }
	if !slices.ContainsFunc(merged.Definitions.AdditionalProperties, isPear) || !slices.ContainsFunc(merged.Parameters.AdditionalProperties, isRipe) ||
		merged.Info.Title != "Kubernetes" || strings.Contains(merged.String(), "overstep") {
		t.Error("/openapi/v2 lacks the backend's own version, or took more from it")
	}

	c.want(`PATCH `+fruitService+` {"spec":{`+bundle(must.Get(pki.NewAuthority(must.Get(pki.NewKey()))))+`}}`, `^200 `)
	c.want("GET "+pears, `^503 .*x509`)

	backend.Close()
	c.want(`PATCH `+endpointSlices+`/fruit {"endpoints":[{"addresses":["198.51.100.2"]}]}`, `^200 `)
	c.await("GET "+fruitService, `"False".*"FailedDiscoveryCheck"`)
	c.want("GET /apis", `"resource":"pears"[^]]*\]\}\],"freshness":"Stale".*"deployments"`, allAtOnce)
	c.want("GET "+pears, `^503 service unavailable`)

	c.want("DELETE "+fruitService, `^200 `)
	c.want("GET "+pears, `^404 `)
	c.want("GET /apis/fruit.example", `^404 `)
	c.want("GET /openapi/v3/apis/fruit.example/v1", `^404 `)
}

func TestLocalAPIServicesAndTrust(t *testing.T) {
	c := startCluster(t, func(c *cluster, cfg *server.Config) {
		cfg.Aggregation.Trust = aggregation.Trust{ProxyCA: aggregation.Authorities{PEM: c.authority.CertPEM()}, AllowedNames: []string{"ours"}}
	})
	c.want("GET "+apiServices+"/v1.", `automanaged":"onstart".*"groupPriorityMinimum":18000,"versionPriority":1\}.*"Local"`)
	c.want("GET "+apiServices+"/v2.autoscaling", `"groupPriorityMinimum":17500,"versionPriority":30\}`)

	const definitions, nuts = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", apiServices + "/v1.nuts.example"
	c.want(`POST `+definitions+` {"metadata":{"name":"pecans.nuts.example"},"spec":{"group":"nuts.example","scope":"Cluster","names":{"plural":"pecans","kind":"Pecan"},
		"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`, `^201 `)
	c.await("GET "+nuts, `automanaged":"true".*"groupPriorityMinimum":1000,"versionPriority":100\}.*"Local"`)
	c.want(`PATCH `+nuts+` {"spec":{"versionPriority":1}}`, `^200 `)
	c.await("GET "+nuts, `"versionPriority":100\}`)
	c.want("DELETE "+definitions+"/pecans.nuts.example", `^200 `)
	c.await("GET "+nuts, `^404 `)

	const trust = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
	c.want("GET "+trust, `"requestheader-allowed-names":"\[\\"ours\\"\]","requestheader-client-ca-file":"-----BEGIN`)
	c.want(`PATCH `+trust+` {"data":{"requestheader-allowed-names":"[\"theirs\"]"}}`, `^200 `)
	c.await("GET "+trust, `\[\\"theirs\\",\\"ours\\"\]`)
	c.want("DELETE "+trust, `^200 `)
	c.await("GET "+trust, `^200 .*ours`)
}
