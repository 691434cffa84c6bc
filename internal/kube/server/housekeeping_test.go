package server_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit/policy"

	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/wake"
)

const plums = "/apis/" + orchardVersion + "/namespaces/default/plums/"

func startWithHousekeeping(t *testing.T) *cluster {
	return startCluster(t, func(_ *cluster, cfg *server.Config) { cfg.Housekeeping.Controllers = housekeeping.All() })
}

func ownedBy(apiVersion, kind, name, uid string) string {
	return fmt.Sprintf(`,"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q,"blockOwnerDeletion":true}]`, apiVersion, kind, name, uid)
}

func ownedByPlum(name string) string { return ownedBy(orchardVersion, "Plum", name, name) }

// configMap creates one with more members in its metadata, and returns a reference to it.
func (c *cluster) configMap(name, more string) string {
	c.Helper()
	c.want(`POST `+core+`configmaps {"metadata":{"name":"`+name+`"`+more+`}}`, `^201 `)
	return ownedBy("v1", "ConfigMap", name, c.uidOf(core+"configmaps/"+name))
}

func (c *cluster) uidOf(path string) string {
	answer, err := c.client.Get(c.admin.Host + path)
	must.Pass(c.T, err)
	defer func() { _ = answer.Body.Close() }()
	var obj metav1.PartialObjectMetadata
	must.Pass(c.T, json.NewDecoder(answer.Body).Decode(&obj))
	return string(obj.UID)
}

// settle waits until the collector has been through all that it knew of.
func (c *cluster) settle() {
	c.Helper()
	for range 3 {
		c.want(`POST `+core+`configmaps {"metadata":{"name":"stray"`+ownedBy("v1", "ConfigMap", "none", "none")+`}}`, `^201 `)
		c.await("GET "+core+"configmaps/stray", `^404 `)
	}
}

func TestNamespaceIsEmptiedOnAggregatedServers(t *testing.T) {
	for _, verbs := range []string{allVerbs, `"list","delete"`} {
		c := startWithHousekeeping(t)
		o := c.startOrchard(verbs)
		c.want(`POST /api/v1/namespaces {"metadata":{"name":"team"}}`, `^201 `)
		o.plant("team", "free", "")
		o.plant("team", "held", `,"finalizers":["example.com/hold"]`)
		o.plant("default", "elsewhere", "")

		o.down.Store(true)
		c.want("DELETE /api/v1/namespaces/team", `^200 `)
		c.await("GET /api/v1/namespaces/team", `ContentDeletionFailed`)
		o.down.Store(false)
		c.await("GET /api/v1/namespaces/team", `plums.orchard.example has 1 resource instances.*example.com/hold in 1`)
		c.want(`PATCH /apis/`+orchardVersion+`/namespaces/team/plums/held {"metadata":{"finalizers":null}}`, `^200 `)
		c.await("GET /api/v1/namespaces/team", `^404 `)
		c.want("GET /apis/"+orchardVersion+"/namespaces/team/plums", `"items":\[\]`)
		c.want("GET "+plums+"elsewhere", `^200 `)
	}
}

func TestSilentAggregatedServerHoldsWhatItMayHaveAPartIn(t *testing.T) {
	c := startWithHousekeeping(t)
	c.want(`POST `+apiServices+` {"metadata":{"name":"v1.orchard.example"},"spec":{"group":"orchard.example","version":"v1","groupPriorityMinimum":1,"versionPriority":1,
		"service":{"namespace":"default","name":"none"}}}`, `^201 `)
	c.want(`POST /api/v1/namespaces {"metadata":{"name":"team"}}`, `^201 `)
	c.want("DELETE /api/v1/namespaces/team", `^200 `)
	c.await("GET /api/v1/namespaces/team", `DiscoveryFailed.*orchard.example/v1: stale`)
	c.configMap("dependent", ownedByPlum("unknown"))
	c.configMap("owner", "")
	c.want("DELETE "+core+"configmaps/owner?propagationPolicy=Orphan", `^200 `)
	c.settle()
	c.want("GET "+core+"configmaps/dependent", `^200 `)
	c.want("GET "+core+"configmaps/owner", `^200 `)

	c.want("DELETE "+orchardService, `^200 `)
	c.await("GET /api/v1/namespaces/team", `^404 `)
	c.await("GET "+core+"configmaps/owner", `^404 `)
}

func TestGarbageIsCollectedAcrossServers(t *testing.T) {
	c := startWithHousekeeping(t)
	o := c.startOrchard(allVerbs)

	o.plant("default", "tree", "")
	o.plant("default", "twig", c.configMap("branch", ownedByPlum("tree")))
	c.configMap("windfall", ownedByPlum("never"))
	c.await("GET "+core+"configmaps/windfall", `^404 `)
	c.want("GET "+plums+"twig", `^200 `)
	c.want("DELETE "+plums+"tree", `^200 `)
	c.await("GET "+plums+"twig", `^404 `)

	o.plant("default", "spared", c.configMap("parent", ""))
	c.want("DELETE "+core+"configmaps/parent?propagationPolicy=Orphan", `^200 `)
	c.await("GET "+core+"configmaps/parent", `^404 `)
	c.want("GET "+plums+"spared", `"namespace":"default","resourceVersion"`)

	o.plant("default", "waiting", `,"finalizers":["foregroundDeletion"]`)
	c.configMap("awaited", ownedByPlum("waiting"))
	c.want("DELETE "+plums+"waiting", `^200 `)
	c.await("GET "+plums+"waiting", `^404 `)
	c.want("GET "+core+"configmaps/awaited", `^404 `)

	o.down.Store(true)
	c.configMap("doubted", ownedByPlum("unknown"))
	c.settle()
	c.want("GET "+core+"configmaps/doubted", `^200 `)
}

func TestOwnerOfADelegatedVersionIsNotJudgedByLocalData(t *testing.T) {
	c := startWithHousekeeping(t)
	o := c.startOrchard(`"get"`)
	c.want(`POST /apis/apiextensions.k8s.io/v1/customresourcedefinitions {"metadata":{"name":"plums.orchard.example"},"spec":{"group":"orchard.example","scope":"Namespaced",
		"names":{"plural":"plums","kind":"Plum"},"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`, `^201 `)
	o.plant("default", "there", "")
	c.configMap("kept", ownedByPlum("there"))
	c.configMap("lost", ownedByPlum("nowhere"))
	c.await("GET "+core+"configmaps/lost", `^404 `)
	c.settle()
	c.want("GET "+core+"configmaps/kept", `^200 `)
}

func TestRootCAYieldsOnlyToARealRival(t *testing.T) {
	c := startCluster(t, func(_ *cluster, cfg *server.Config) {
		cfg.Housekeeping = housekeeping.Config{Controllers: housekeeping.All(), RootCA: wake.NewChanging([]byte("ours"))}
	})
	bundleIn := func(namespace string) string {
		return "/api/v1/namespaces/" + namespace + "/configmaps/kube-root-ca.crt"
	}
	replace := func(namespace string) {
		c.await("GET "+bundleIn(namespace), `"ours"`)
		c.want("PATCH "+bundleIn(namespace)+`?fieldManager=kube-controller-manager {"data":{"ca.crt":"theirs"}}`, `^200 `)
	}
	for range 5 {
		replace("default")
	}
	for range 3 {
		replace("kube-system")
	}
	c.settle()
	replace("default")
	c.settle()
	c.want("GET "+bundleIn("kube-system"), `"theirs"`)
	c.want("GET "+bundleIn("default"), `"theirs"`)
}

// sinkFunc is an audit sink.
type sinkFunc func(*auditinternal.Event)

func (f sinkFunc) ProcessEvents(events ...*auditinternal.Event) bool {
	for _, event := range events {
		f(event)
	}
	return true
}

func auditTo(cfg *server.Config, level auditinternal.Level, sink sinkFunc) {
	cfg.AuditSink, cfg.AuditPolicy = sink, policy.NewPolicyRuleEvaluator(&auditinternal.Policy{Rules: []auditinternal.PolicyRule{{Level: level}}})
}

func TestHousekeepingIsAudited(t *testing.T) {
	var mu sync.Mutex
	var lines []string
	c := startCluster(t, func(_ *cluster, cfg *server.Config) {
		cfg.Housekeeping.Controllers = housekeeping.All()
		auditTo(cfg, auditinternal.LevelRequestResponse, func(e *auditinternal.Event) {
			if account, own := strings.CutPrefix(e.User.Username, "system:serviceaccount:kube-system:"); own && e.Stage == auditinternal.StageResponseComplete {
				mu.Lock()
				defer mu.Unlock()
				lines = append(lines, fmt.Sprint(account, " ", e.Verb, " ", e.RequestURI, " ", e.ResponseStatus.Code, " ", json.Valid(e.RequestObject.Raw)))
			}
		})
	})
	c.startOrchard(allVerbs).plant("team", "p", "")
	c.want(`POST /api/v1/namespaces {"metadata":{"name":"team"}}`, `^201 `)
	c.want(`POST /api/v1/namespaces/team/resourcequotas {"metadata":{"name":"q"},"spec":{"hard":{"pods":"1"}}}`, `^201 `)
	c.await("GET /api/v1/namespaces/team/resourcequotas/q", `"used"`)
	c.await("GET /api/v1/namespaces/team/serviceaccounts/default", `^200 `)
	c.want("DELETE /api/v1/namespaces/team", `^200 `)
	c.await("GET /api/v1/namespaces/team", `^404 `)
	c.settle()
	mu.Lock()
	defer mu.Unlock()
	for _, want := range []string{
		"service-account-controller create /api/v1/namespaces/team/serviceaccounts 201 true",
		"resourcequota-controller update /api/v1/namespaces/team/resourcequotas/q/status 200 true",
		"namespace-controller delete /api/v1/namespaces/team/serviceaccounts/default 200 true",
		"namespace-controller deletecollection /apis/orchard.example/v1/namespaces/team/plums 200 true",
		"namespace-controller update /api/v1/namespaces/team/finalize 200 true",
		"generic-garbage-collector delete /api/v1/namespaces/default/configmaps/stray 200 true",
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("no event for %q among:\n%s", want, strings.Join(lines, "\n"))
		}
	}
}
