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
)

var workloadReference = flag.String("workload-reference", "", "kubeconfig of a fresh kube-apiserver, whose answers -rewrite records")

// TestWorkloads replays requests whose answers were recorded from kube-apiserver.
// A case is `METHOD resource[/name[/subresource]] [dry] [show=(a.b,c)]` and a body in YAML; TABLE is a GET of a table.
func TestWorkloads(t *testing.T) {
	config, err := workloadServer(t)
	if err != nil {
		t.Fatal(err)
	}
	config.UserAgent = "test"
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	datadriven.Walk(t, "testdata/workloads", func(t *testing.T, file string) {
		s := workloadSession{t, client, config.Host, path.Base(file)}
		s.send(http.MethodPost, "/api/v1/namespaces", "metadata: {name: "+s.namespace+"}")
		s.send(http.MethodPost, s.route("serviceaccounts"), "{metadata: {name: default}, automountServiceAccountToken: false}")
		datadriven.RunTest(t, file, s.answer)
	})
}

func workloadServer(t *testing.T) (*rest.Config, error) {
	if *workloadReference != "" {
		return clientcmd.BuildConfigFromFlags("", *workloadReference)
	}
	return servertest.Start(t), nil
}

type workloadSession struct {
	t               *testing.T
	client          *http.Client
	host, namespace string
}

func (s workloadSession) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s workloadSession) route(target string) string {
	group := "/api/v1"
	switch resource, _, _ := strings.Cut(target, "/"); resource {
	case "deployments", "replicasets", "daemonsets", "statefulsets", "controllerrevisions":
		group = "/apis/apps/v1"
	case "jobs", "cronjobs":
		group = "/apis/batch/v1"
	case "poddisruptionbudgets":
		group = "/apis/policy/v1"
	}
	return group + "/namespaces/" + s.namespace + "/" + target
}

func (s workloadSession) send(method, route, body string) (code int, warnings []string, answer []byte) {
	var encoded []byte
	if body != "" {
		var err error
		encoded, err = yaml.YAMLToJSON([]byte(body))
		s.must(err)
	}
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.host+route, bytes.NewReader(encoded))
	s.must(err)
	req.Header.Set("Content-Type", "application/json")
	switch method {
	case http.MethodPatch:
		req.Header.Set("Content-Type", "application/merge-patch+json")
	case "TABLE":
		req.Method = http.MethodGet
		req.Header.Set("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io")
	}
	resp, err := s.client.Do(req)
	s.must(err)
	answer, err = io.ReadAll(resp.Body)
	s.must(err)
	s.must(resp.Body.Close())
	return resp.StatusCode, resp.Header.Values("Warning"), answer
}

var (
	// workloadNoise is what differs from run to run: UIDs, the present time, and ages.
	workloadNoise = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|2\d[2-9][1-9]-[\d-]+T[\d:]+Z|\b\d+[sy](\d+d)?\b`)
	// echoedStruct is a composite value in a message, which the reference prints in its internal form.
	echoedStruct = regexp.MustCompile(`(value: )[{\[].*[}\]]:`)
)

func (s workloadSession) answer(_ *testing.T, d *datadriven.TestData) string {
	route := s.route(d.CmdArgs[0].Key)
	if d.HasArg("dry") {
		route += "?dryRun=All"
	}
	code, warnings, body := s.send(d.Cmd, route, d.Input)
	lines := slices.Sorted(slices.Values(warnings))
	switch show, _ := d.Arg("show"); {
	case code >= http.StatusBadRequest:
		lines = append(lines, s.causes(body)...)
	case d.Cmd == "TABLE":
		var table metav1.Table
		s.must(json.Unmarshal(body, &table))
		for _, row := range table.Rows {
			lines = append(lines, fmt.Sprintf("%#v %v", row.Cells, row.Conditions)[len("[]interface {}"):])
		}
	default:
		var obj map[string]any
		s.must(json.Unmarshal(body, &obj))
		for _, at := range show.Vals {
			value, _, _ := unstructured.NestedFieldNoCopy(obj, strings.Split(at, ".")...)
			encoded, err := json.Marshal(value)
			s.must(err)
			lines = append(lines, at+": "+string(encoded))
		}
	}
	return workloadNoise.ReplaceAllString(strings.Join(append([]string{fmt.Sprint(code)}, lines...), "\n"), "*")
}

func (s workloadSession) causes(body []byte) (lines []string) {
	var status metav1.Status
	s.must(json.Unmarshal(body, &status))
	if status.Details == nil || len(status.Details.Causes) == 0 {
		return []string{status.Message}
	}
	for _, cause := range status.Details.Causes {
		message, _, _ := strings.Cut(cause.Message, "\n")
		message, _, _ = strings.Cut(message, " (e.g.")
		lines = append(lines, cause.Field+": "+echoedStruct.ReplaceAllString(message, "$1...:"))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
