package server_test

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/kube/guard/webhookhealth"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/kube/server/flags"
)

const (
	registration  = "/apis/admissionregistration.k8s.io/v1/"
	newConfigMap  = `POST ` + core + `configmaps {"metadata":{"generateName":"a"}}`
	configMapRule = `{"operations":["CREATE"],"apiGroups":[""],"apiVersions":["v1"],"resources":["configmaps"]}`
)

// A logBuffer keeps what a server logs.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) handler() slog.Handler { return slog.NewTextHandler(l, nil) }

func (l *logBuffer) want(t *testing.T, count int, pattern string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if got := len(regexp.MustCompile(pattern).FindAllString(l.text.String(), -1)); got != count {
		t.Errorf("%s was logged %d times, want %d:\n%s", pattern, got, count, &l.text)
	}
}

// deadWebhook registers a webhook that can't be reached.
func (c *cluster) deadWebhook(name, failurePolicy, rule string) {
	c.Helper()
	c.want(`POST `+registration+`validatingwebhookconfigurations {"metadata":{"name":"`+name+`"},"webhooks":[{"name":"`+name+`.example.com",
		"failurePolicy":"`+failurePolicy+`","sideEffects":"None","admissionReviewVersions":["v1"],"clientConfig":{"url":"https://198.51.100.9/"},"rules":[`+rule+`]}]}`, `^201 `)
}

func TestNodeRestrictionFollowsTheNodeAuthorizer(t *testing.T) {
	const foreignNode = `POST /api/v1/nodes {"metadata":{"name":"other"}}`
	for _, test := range []struct {
		modes, disable []string
		want           string
	}{
		{want: `^403 .*not allowed to modify node`},
		{disable: []string{"NodeRestriction"}, want: `^201 `},
		{modes: []string{"AlwaysAllow"}, want: `^201 `},
	} {
		c := startCluster(t, func(_ *cluster, cfg *server.Config) {
			cfg.Auth.Authorization.Modes, cfg.Admission.Disable = test.modes, test.disable
		})
		c.want(foreignNode, test.want, "Impersonate-User: system:node:n1", "Impersonate-Group: system:nodes")
	}
}

func TestAlwaysAllowLeavesOutAnonymousUsers(t *testing.T) {
	c := startCluster(t, func(_ *cluster, cfg *server.Config) { cfg.Auth.Authorization.Modes = []string{"AlwaysAllow"} })
	c.want("GET /api/v1/secrets", `^200 `, "Impersonate-User: ann")
	c.want("GET /api/v1/secrets", `^403 .*anonymous users`, "Impersonate-User: system:anonymous")
}

func TestRuleForAnUnservedVersionIsDormant(t *testing.T) {
	c := startCluster(t, func(*cluster, *server.Config) {})
	c.deadWebhook("old", "Fail", `{"operations":["*"],"apiGroups":["discovery.k8s.io","resource.k8s.io"],"apiVersions":["v1beta1"],"resources":["*"]}`)
	c.want(`POST /apis/discovery.k8s.io/v1/namespaces/default/endpointslices {"metadata":{"name":"s"},"addressType":"IPv4"}`, `^201 `)
	c.want(`POST /apis/resource.k8s.io/v1/namespaces/default/resourceclaims {"metadata":{"name":"c"}}`, `^201 `)
}

func TestStoredWebhookOutlastsItsAPI(t *testing.T) {
	var backend storage.Backend
	startCluster(t, func(_ *cluster, cfg *server.Config) { backend = cfg.Backend }).deadWebhook("kept", "Fail", configMapRule)
	var log logBuffer
	c := startCluster(t, func(_ *cluster, cfg *server.Config) {
		cfg.Backend, cfg.Logger = backend, slog.New(log.handler())
		cfg.Switched = map[schema.GroupVersionResource]bool{admissionregistrationv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations"): false}
	})
	c.want("GET "+registration+"validatingwebhookconfigurations", `^404 `)
	c.want(newConfigMap, `^500 .*kept.example.com`)
	log.want(t, 1, `stay in force.*validatingwebhookconfigurations.* count=1`)
}

func TestPolicyReadsParametersFromAnAggregatedServer(t *testing.T) {
	var log logBuffer
	c := startCluster(t, func(_ *cluster, cfg *server.Config) { cfg.Logger = slog.New(log.handler()) })
	c.want(`POST `+registration+`validatingadmissionpolicies {"metadata":{"name":"p"},"spec":{"failurePolicy":"Ignore",
		"paramKind":{"apiVersion":"`+orchardVersion+`","kind":"Plum"},"matchConstraints":{"resourceRules":[`+configMapRule+`]},
		"validations":[{"expression":"params.metadata.labels.open == 'yes'"}]}}`, `^201 `)
	c.want(`POST `+registration+`validatingadmissionpolicybindings {"metadata":{"name":"p"},"spec":{"policyName":"p","validationActions":["Deny"],
		"paramRef":{"name":"gate","parameterNotFoundAction":"Allow"}}}`, `^201 `)
	c.want(newConfigMap, `^201 `)
	log.want(t, 1, `can't read its parameters.* policy=p failurePolicy=Ignore .*failed to find resource`)

	o := c.startOrchard(allVerbs)
	c.want(newConfigMap, `^201 `)
	o.plant("default", "gate", `,"labels":{"open":"no"}`)
	c.want(newConfigMap, `^422 .*denied request`)
	o.plant("default", "gate", `,"labels":{"open":"yes"}`)
	c.want(newConfigMap, `^201 `)
	o.down.Store(true)
	c.want(newConfigMap, `^201 `)
	log.want(t, 1, `can't read its parameters.*could not find the requested resource`)
}

func TestFailingWebhooksAreKnownWithoutReadingTheLog(t *testing.T) {
	var log logBuffer
	defer klog.ClearLogger()
	defer slog.SetDefault(slog.Default())
	flags.UseLogs(log.handler())
	c := startCluster(t, func(*cluster, *server.Config) {})
	c.deadWebhook("lax", "Ignore", configMapRule)
	c.deadWebhook("strict", "Fail", configMapRule)
	c.deadWebhook("stricter", "Fail", configMapRule)
	for range 3 {
		c.want(newConfigMap, `^500 .*failed calling webhook .*\(ValidatingWebhookConfiguration \\"strict`)
	}
	log.want(t, 1, `is failing" webhook=lax.example.com fails=open .*nothing is at`)
	log.want(t, 2, `is failing" webhook=strict(er)?.example.com fails=closed .*nothing is at`)
	log.want(t, 3, `nothing is at`)

	klog.Warning("Failed calling webhook, failing open forged: by a client's text")
	log.want(t, 1, `failing open forged`)
	if slices.ContainsFunc(webhookhealth.Failing(), func(w health.FailingWebhook) bool { return w.Name == "forged" }) {
		t.Error("a line's words made a webhook fail")
	}
}
