// Package crdtest plays scripts of requests about CRDs to an API server. The answers
// in the scripts are recorded from kube-apiserver, and both servers are held to them.
//
// A step is a method and a path below /apis, with a YAML body for a write:
//
//	post|put|patch|apply|get|table|delete path=P [show=(FIELD,...)] [eventually]
//
// In a path, "crds" stands for the route of CustomResourceDefinitions. A put is given the
// current resourceVersion, and a patch is a merge patch. A failure is always shown; of a
// success, only the dotted fields in show. $WEBHOOK is the clientConfig of a conversion webhook.
package crdtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

const crds = "apiextensions.k8s.io/v1/customresourcedefinitions"

type player struct {
	t       *testing.T
	host    string
	client  *http.Client
	webhook string
	lag     time.Duration
}

// Run plays every script in dir. lag is how long the server may take to put a CRD's change in force.
func Run(t *testing.T, config *rest.Config, dir string, lag time.Duration) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	webhook := startWebhook(t)
	datadriven.Walk(t, dir, func(t *testing.T, script string) {
		p := &player{t: t, host: config.Host, client: client, webhook: webhook, lag: lag}
		datadriven.RunTest(t, script, p.step)
	})
}

func (p *player) step(t *testing.T, d *datadriven.TestData) string {
	var path string
	var show []string
	d.ScanArgs(t, "path", &path)
	d.MaybeScanArgs(t, "show", &show)
	path = strings.Replace(path, "crds", crds, 1)
	if d.HasArg("eventually") {
		time.Sleep(6 * p.lag)
	}
	answer := p.play(d.Cmd, path, d.Input, show)
	// A server that lags may lag longer on a busy machine, and a read can be repeated.
	patient := d.HasArg("eventually") || p.lag > 0 && (d.Cmd == "get" || d.Cmd == "table")
	for deadline := time.Now().Add(time.Minute); patient && !d.Rewrite && answer != d.Expected && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		answer = p.play(d.Cmd, path, d.Input, show)
	}
	if d.HasArg("eventually") && d.Cmd == "get" {
		p.play(d.Cmd, path, d.Input, show) // A read can see a write before the routes follow it. The next one waits for them.
	}
	if strings.HasPrefix(path, crds) && d.Cmd != "get" && strings.HasPrefix(answer, "20") {
		time.Sleep(p.lag)
	}
	return answer
}

func (p *player) play(verb, path, input string, show []string) string {
	var body unstructured.Unstructured
	p.must(yaml.Unmarshal([]byte(strings.ReplaceAll(input, "$WEBHOOK", p.webhook)), &body.Object))
	method, header := strings.ToUpper(verb), http.Header{"Content-Type": {"application/json"}, "User-Agent": {"script"}}
	switch verb {
	case "put":
		var current metav1.PartialObjectMetadata
		_, raw := p.send(http.MethodGet, path, header, nil)
		p.must(json.Unmarshal(raw, &current))
		body.SetResourceVersion(current.ResourceVersion)
	case "patch":
		header.Set("Content-Type", "application/merge-patch+json")
	case "apply":
		method = http.MethodPatch
		header.Set("Content-Type", "application/apply-patch+yaml")
	case "table":
		method = http.MethodGet
		header.Set("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1")
	}
	response, raw := p.send(method, path, header, body.Object)
	lines := []string{fmt.Sprint(response.StatusCode)}
	for _, warning := range response.Header.Values("Warning") {
		lines = append(lines, "warning: "+strings.TrimPrefix(warning, "299 - "))
	}
	if response.StatusCode >= http.StatusBadRequest {
		lines = append(lines, describeFailure(raw)...)
	} else {
		lines = append(lines, p.describeFields(raw, show)...)
	}
	return strings.Join(lines, "\n") + "\n"
}

func (p *player) send(method, path string, header http.Header, object map[string]any) (*http.Response, []byte) {
	var body bytes.Buffer
	if object != nil {
		p.must(json.NewEncoder(&body).Encode(object))
	}
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.host+"/apis/"+path, &body)
	p.must(err)
	request.Header = header
	response, err := p.client.Do(request)
	p.must(err)
	raw, err := io.ReadAll(response.Body)
	p.must(err)
	p.must(response.Body.Close())
	if response.StatusCode == http.StatusTooManyRequests { // kube-apiserver's answer while a new kind's cache fills.
		time.Sleep(100 * time.Millisecond)
		return p.send(method, path, header, object)
	}
	return response, raw
}

func describeFailure(raw []byte) (lines []string) {
	var status metav1.Status
	if json.Unmarshal(raw, &status) != nil || status.Reason == metav1.StatusReasonNotFound {
		return nil
	}
	if status.Details == nil || len(status.Details.Causes) == 0 {
		return []string{status.Message}
	}
	for _, cause := range status.Details.Causes {
		// Long messages end in a dump of the value, whose form is no part of the API.
		message, _, _ := strings.Cut(cause.Message, "\n")
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s: %.200s", cause.Field, message)))
	}
	slices.Sort(lines)
	return lines
}

func (p *player) describeFields(raw []byte, show []string) (lines []string) {
	var answer any
	p.must(json.Unmarshal(raw, &answer))
	dropVolatile(answer)
	for _, path := range show {
		value, err := json.Marshal(find(answer, strings.Split(path, ".")))
		p.must(err)
		lines = append(lines, fmt.Sprintf("%s: %s", path, value))
	}
	return lines
}

// find follows a path through maps. In a list it follows it through each item, and sorts the
// results, since the order of conditions and field managers depends on timing.
func find(value any, path []string) any {
	if len(path) == 0 {
		return value
	}
	if items, ok := value.([]any); ok {
		found := make([]any, len(items))
		for i, item := range items {
			found[i] = find(item, path)
		}
		slices.SortFunc(found, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		return found
	}
	if path[0] == "*" {
		return value
	}
	fields, _ := value.(map[string]any)
	return find(fields[path[0]], path[1:])
}

func dropVolatile(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropVolatile(item)
		}
	case map[string]any:
		for _, name := range []string{"uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "lastTransitionTime", "time"} {
			delete(value, name)
		}
		for _, field := range value {
			dropVolatile(field)
		}
	}
}

func (p *player) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}
