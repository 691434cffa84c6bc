package monitoring

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// A family is what a scrape shows of a metric.
type family struct {
	help, kind string
	labels     map[string]bool
	// series has each one's name and labels, as they are printed.
	series []string
}

var labelName = regexp.MustCompile(`[{,](\w+)="`)

func scrape(plane *harness.Plane, path string) map[string]*family {
	families := map[string]*family{}
	var current *family
	for line := range strings.Lines(plane.Kubectl("get", "--raw", path)) {
		switch words := strings.SplitN(strings.TrimSpace(line), " ", 4); {
		case strings.HasPrefix(line, "# HELP "):
			current = &family{help: line, labels: map[string]bool{}}
			families[words[2]] = current
		case strings.HasPrefix(line, "# TYPE "):
			current.kind = words[3]
		default:
			current.series = append(current.series, words[0])
			for _, name := range labelName.FindAllStringSubmatch(line, -1) {
				current.labels[name[1]] = true
			}
		}
	}
	return families
}

// The webhook's Service doesn't exist, so nothing is dialled.
const traffic = `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: gone}, webhooks: [{name: gone.example.com,
  failurePolicy: Ignore, clientConfig: {service: {namespace: gone, name: guard}}, sideEffects: None, admissionReviewVersions: [v1],
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]}]}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: a}}`

// use makes the series that a server has only after certain requests.
func use(plane *harness.Plane) {
	plane.KubectlWith(traffic, "apply", "--server-side", "--validate=false", "-f", "-")
	for _, path := range []string{"/api/v1/endpoints", "/api/v1/namespaces/default/endpoints", "/api/v1/namespaces/default/endpoints/a", "/api/v1/endpoints?watch=1&timeoutSeconds=1", "/livez"} {
		plane.Kubectl("get", "--raw", path)
	}
	plane.Kubectl("delete", "--raw", "/api/v1/namespaces/default/endpoints/a?dryRun=All")
	plane.Kubectl("delete", "--raw", "/api/v1/namespaces/default/endpoints")
	plane.Await("a call of the webhook", func() error {
		plane.KubectlWith(`{"metadata":{"generateName":"a"}}`, "create", "--raw", "/api/v1/namespaces/default/configmaps", "-f", "-")
		if scrape(plane, "/metrics")["apiserver_admission_webhook_admission_duration_seconds"] == nil {
			return errors.New("none is counted")
		}
		return nil
	})
}

func TestTheReferencesFamiliesAreServed(t *testing.T) { harness.AtLiveLevels(t, compareFamilies) }

func compareFamilies(t *testing.T) {
	reference := harness.StartReference(t)
	keelson := harness.StartAPIServer(t, []string{harness.Keelson(t), "apiserver"}, harness.StartEtcd(t, "--unsafe-no-fsync").URL)
	use(reference)
	use(keelson)
	promised := regexp.MustCompile(`^# HELP (etcd_request|workqueue_|\w+ \[STABLE\])`)
	// These are of requests that only the test makes.
	provoked := regexp.MustCompile(`^(apiserver_request_total|apiserver_requested_deprecated_apis|apiserver_storage_objects)\{.*resource="endpoints"` +
		`|^etcd_requests_total\{.*operation="(create|delete)",resource="endpoints"|^apiserver_admission_webhook_admission_duration_seconds_count`)
	for path, least := range map[string]int{"/metrics": 19, "/metrics/slis": 2} {
		ours, compared := scrape(keelson, path), 0
		for name, want := range scrape(reference, path) {
			if !promised.MatchString(want.help) {
				continue
			}
			compared++
			got := ours[name]
			if got == nil {
				t.Errorf("%s lacks %s", path, name)
				continue
			}
			if got.kind != want.kind || !maps.Equal(got.labels, want.labels) {
				t.Errorf("%s is a %s with %v, not a %s with %v", name, got.kind, got.labels, want.kind, want.labels)
			}
			for _, series := range want.series {
				if provoked.MatchString(series) && !strings.Contains(series, `code="404"`) && !slices.Contains(got.series, series) {
					t.Errorf("%s is missing", series)
				}
			}
		}
		if t.Logf("%s: %d families", path, compared); compared < least {
			t.Errorf("the reference has only %d such families in %s", compared, path)
		}
	}
}

func TestAScrapeStaysSmallWithThePlatform(t *testing.T) {
	harness.UseLevel(t, level.Newest)
	plane := harness.StartKeelson(t)
	plane.Install(harness.Platform(t)...)
	listable := strings.Fields(plane.Kubectl("api-resources", "--verbs=list", "-o", "name"))
	plane.Kubectl("get", "--all-namespaces", "-o", "name", strings.Join(listable, ","))
	manager := harness.Start(t, plane.Command("kube-controller-manager", "--kubeconfig", plane.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500"))
	defer manager.Kill()
	plane.Kubectl("create", "namespace", "emptied")
	plane.Kubectl("delete", "namespace", "emptied")
	size := len(plane.Kubectl("get", "--raw", "/metrics"))
	if t.Logf("/metrics has %d bytes with %d resources", size, len(listable)); size >= 1e6 {
		t.Error("that is too much")
	}
}
