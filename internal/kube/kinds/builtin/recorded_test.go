package builtin_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
)

var reference = flag.String("reference", "", "kubeconfig of a fresh kube-apiserver to run the scripts on; with -rewrite it records them")

// TestRecordedAnswers replays scripts whose answers were recorded from kube-apiserver 1.34.3.
//
// A step is `METHOD TARGET [dry] [as=USER] [show=(a.b,c)]` and a body in YAML, or one of the steps of a sample.
// TARGET is a path, or resource[/name[/subresource]] in the script's own namespace. TABLE is a GET of a table.
func TestRecordedAnswers(t *testing.T) {
	var config *rest.Config
	if *reference == "" {
		config = servertest.Start(t)
	} else {
		config = must.Get(clientcmd.BuildConfigFromFlags("", *reference))
	}
	config.UserAgent = "test"
	client := must.Get(rest.HTTPClientFor(config))
	datadriven.Walk(t, "testdata", func(t *testing.T, file string) {
		s := &script{client: client, host: config.Host, namespace: path.Base(file)}
		s.send("POST", "/api/v1/namespaces", fmt.Appendf(nil, `{"metadata":{"name":%q}}`, s.namespace))
		s.send("POST", s.route("serviceaccounts"), []byte(`{"metadata":{"name":"default"},"automountServiceAccountToken":false}`))
		datadriven.RunTest(t, file, s.step)
	})
}

type script struct {
	client          *http.Client
	host, namespace string
	// user is whom the present step impersonates, if anyone.
	user   string
	sample sample
}

func (s *script) step(t *testing.T, d *datadriven.TestData) string {
	s.user = ""
	d.MaybeScanArgs(t, "as", &s.user)
	if d.Cmd != strings.ToUpper(d.Cmd) {
		return s.sampleStep(t, d)
	}
	route := s.route(d.CmdArgs[0].Key)
	if d.HasArg("dry") {
		route += "?dryRun=All"
	}
	var body []byte
	if d.Input != "" {
		body = must.Get(yaml.YAMLToJSON([]byte(d.Input)))
	}
	a := s.send(d.Cmd, route, body)
	lines := append([]string{fmt.Sprint(a.code)}, a.warnings...)
	switch show, _ := d.Arg("show"); {
	case a.code >= http.StatusBadRequest:
		lines = append(lines, a.causes()...)
	case d.Cmd == "TABLE":
		for _, row := range decode[metav1.Table](a.body).Rows {
			lines = append(lines, fmt.Sprintf("%#v %v", row.Cells, row.Conditions)[len("[]interface {}"):])
		}
	default:
		for _, at := range show.Vals {
			value, _, _ := unstructured.NestedFieldNoCopy(decodeObject(a.body).Object, strings.Split(at, ".")...)
			lines = append(lines, at+": "+string(must.Get(json.Marshal(value))))
		}
	}
	return steady(strings.Join(lines, "\n"))
}

func (s *script) route(target string) string {
	group := "/api/v1"
	switch resource, _, _ := strings.Cut(target, "/"); resource {
	case "":
		return target
	case "deployments", "replicasets", "daemonsets", "statefulsets", "controllerrevisions":
		group = "/apis/apps/v1"
	case "jobs", "cronjobs":
		group = "/apis/batch/v1"
	case "poddisruptionbudgets":
		group = "/apis/policy/v1"
	}
	return group + "/namespaces/" + s.namespace + "/" + target
}

type answer struct {
	code     int
	body     []byte
	warnings []string
}

func (s *script) send(method, route string, body []byte) answer {
	req := must.Get(http.NewRequest(method, s.host+route, bytes.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	switch method {
	case http.MethodPatch:
		req.Header.Set("Content-Type", "application/merge-patch+json")
	case "TABLE":
		req.Method = http.MethodGet
		req.Header.Set("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io")
	}
	if s.user != "" {
		req.Header.Set("Impersonate-User", s.user)
	}
	resp := must.Get(s.client.Do(req))
	defer resp.Body.Close() //nolint:errcheck // Nothing was written.
	return answer{resp.StatusCode, must.Get(io.ReadAll(resp.Body)), slices.Sorted(slices.Values(resp.Header.Values("Warning")))}
}

func decode[V any](body []byte) (value V) {
	must.Do(json.Unmarshal(body, &value))
	return value
}

func decodeObject(body []byte) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: decode[map[string]any](body)}
}

var (
	// noise is what differs from run to run: UIDs, any time after the scripts' own, and ages.
	noise = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|20(2[1-9]|[3-9]\d)-[\d-]+T[\d:.]+Z|\b\d+[sy](\d+d)?\b`)
	// echoedStruct is a composite value in a message, which the reference prints in its internal form.
	echoedStruct = regexp.MustCompile(`(value: )([{\[].*[}\]]|null)(:|$)`)
)

func steady(text string) string { return noise.ReplaceAllString(text, "*") }

func (a answer) causes() (lines []string) {
	status := decode[metav1.Status](a.body)
	if status.Details == nil || len(status.Details.Causes) == 0 {
		return []string{status.Message}
	}
	for _, cause := range status.Details.Causes {
		message, _, _ := strings.Cut(cause.Message, "\n")
		message, _, _ = strings.Cut(message, " (e.g.")
		lines = append(lines, fmt.Sprintf("%s: %.250s", cause.Field, echoedStruct.ReplaceAllString(message, "$1...$3")))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
