package rest_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	restclient "k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/server/servertest"
)

var reference = flag.String("reference", "", "kubeconfig of a fresh kube-apiserver to run the scripts on; with -rewrite it records them")

// TestProtocol replays scripts whose answers were recorded from kube-apiserver 1.34.3.
//
// A step is `send`, then a request line, header lines and a body in YAML. Each script has the namespace $ns.
//
//	save=NAME        sets $NAME_rv, $NAME_uid and $NAME_continue from the answer
//	same=NAME        shows only whether the resourceVersion is still that one
//	show=(path,...)  shows only these fields
//	events=N         reads that much of a watch
//	raw              sends the body as it is written
//	ours             marks a deliberate difference, which isn't asked of the reference
func TestProtocol(t *testing.T) {
	config := serverUnderTest(t)
	client, err := restclient.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &script{client: client, host: config.Host, saved: map[string]string{"ns": filepath.Base(path)}}
		s.send(t, &datadriven.TestData{Input: "POST /api/v1/namespaces\nmetadata: {name: $ns}"})
		datadriven.RunTest(t, path, s.send)
	})
}

func serverUnderTest(t *testing.T) *restclient.Config {
	if *reference == "" {
		return servertest.Start(t)
	}
	config, err := clientcmd.BuildConfigFromFlags("", *reference)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

type script struct {
	client *http.Client
	host   string
	saved  map[string]string
}

var headerLine = regexp.MustCompile(`^([A-Z][\w-]+): (.*)\n?`)

func (s *script) request(t *testing.T, d *datadriven.TestData) *http.Request {
	input := os.Expand(d.Input, func(name string) string { return cmp.Or(s.saved[name], "$"+name) })
	line, body, _ := strings.Cut(input, "\n")
	method, path, _ := strings.Cut(line, " ")
	header := http.Header{"User-Agent": {"script/1"}, "Content-Type": {"application/json"}}
	for m := headerLine.FindStringSubmatch(body); m != nil; m = headerLine.FindStringSubmatch(body) {
		header.Set(m[1], m[2])
		body = body[len(m[0]):]
	}
	data := []byte(body)
	if body != "" && !d.HasArg("raw") {
		var err error
		if data, err = yaml.YAMLToJSON(data); err != nil {
			t.Fatal(err)
		}
	}
	req, err := http.NewRequestWithContext(t.Context(), method, s.host+path, bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	req.Header = header
	return req
}

func (s *script) send(t *testing.T, d *datadriven.TestData) string {
	if d.HasArg("ours") && *reference != "" {
		return d.Expected
	}
	resp, err := s.client.Do(s.request(t, d))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	var out strings.Builder
	fmt.Fprintln(&out, resp.StatusCode, resp.Header.Get("Content-Type"))
	for _, warning := range resp.Header.Values("Warning") {
		fmt.Fprintln(&out, "Warning:", steady([]byte(warning)))
	}
	documents := -1
	d.MaybeScanArgs(t, "events", &documents)
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		documents = 0
	}
	for decoder := json.NewDecoder(resp.Body); documents != 0; documents-- {
		var document map[string]any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		s.save(t, d, document)
		fmt.Fprintln(&out, s.render(t, d, document))
	}
	return out.String()
}

func (s *script) save(t *testing.T, d *datadriven.TestData, document map[string]any) {
	var name string
	if d.MaybeScanArgs(t, "save", &name) {
		for suffix, field := range map[string]string{"_rv": "resourceVersion", "_uid": "uid", "_continue": "continue"} {
			s.saved[name+suffix], _ = pick(document, "metadata."+field).(string)
		}
	}
}

// pick follows a dotted path, through every element of the lists on its way.
func pick(value any, path string) any {
	if path == "" {
		return value
	}
	switch v := value.(type) {
	case map[string]any:
		name, rest, _ := strings.Cut(path, ".")
		return pick(v[name], rest)
	case []any:
		picked := make([]any, len(v))
		for i := range v {
			picked[i] = pick(v[i], path)
		}
		return picked
	}
	return nil
}

// varying is what differs from run to run.
var varying = map[string]*regexp.Regexp{
	"$1<uid>":  regexp.MustCompile(`()[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`),
	"$1<time>": regexp.MustCompile(`()\d{4}-\d\d-\d\dT[\d:.]+Z`),
	"$1<set>":  regexp.MustCompile(`("(?:metadata\.)?(?:resourceVersion|continue)":")[^"]+`),
	"$1<rv>":   regexp.MustCompile(`(ResourceVersion in [a-z ]+\(|current: )\d+`),
}

func (s *script) render(t *testing.T, d *datadriven.TestData, document map[string]any) string {
	var same string
	if d.MaybeScanArgs(t, "same", &same) {
		return fmt.Sprint("unchanged: ", pick(document, "metadata.resourceVersion") == s.saved[same+"_rv"])
	}
	// The server orders these by their second first, and the clock may tick between two writes.
	owners, _ := pick(document, "metadata.managedFields").([]any)
	slices.SortStableFunc(owners, func(a, b any) int {
		return strings.Compare(fmt.Sprint(pick(a, "operation"), pick(a, "manager")), fmt.Sprint(pick(b, "operation"), pick(b, "manager")))
	})
	var paths []string
	if d.MaybeScanArgs(t, "show", &paths) {
		shown := map[string]any{}
		for _, path := range paths {
			shown[path] = pick(document, path)
		}
		document = shown
	}
	text, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	return steady(text)
}

func steady(text []byte) string {
	for replacement, pattern := range varying {
		text = pattern.ReplaceAll(text, []byte(replacement))
	}
	return string(text)
}
