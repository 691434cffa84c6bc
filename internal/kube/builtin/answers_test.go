package builtin_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/kube/server/servertest"
)

var answersFrom = flag.String("answers-from", "", "kubeconfig of a scratch kube-apiserver whose answers -rewrite records")

// TestAnswers compares with what kube-apiserver 1.34.3 answered. A file takes one sample through its life.
// A try- command is a dry run for each line of its input: a JSON pointer, then a new value or nothing to remove it.
func TestAnswers(t *testing.T) {
	var config *rest.Config
	if *answersFrom == "" {
		config = servertest.Start(t)
	} else {
		config = must(clientcmd.BuildConfigFromFlags("", *answersFrom))
	}
	client := must(rest.HTTPClientFor(config))
	datadriven.Walk(t, "testdata/answers", func(t *testing.T, path string) {
		s := &sample{client: client, host: config.Host}
		datadriven.RunTest(t, path, s.run)
	})
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

type sample struct {
	client           *http.Client
	host, collection string
	name             string
	body             []byte
}

func (s *sample) run(t *testing.T, d *datadriven.TestData) string {
	item := s.collection + "/" + s.name
	switch d.Cmd {
	case "sample":
		s.collection, s.body = d.CmdArgs[0].Key, []byte(d.Input)
		s.name = decodeObject(s.body).GetName()
		return ""
	case "create":
		return s.send("POST", s.collection, s.body).whole()
	case "status":
		return s.send("PUT", item+"/status", s.current()).whole()
	case "get":
		return s.send("GET", d.CmdArgs[0].Key+"/"+s.name, nil).whole()
	case "table":
		return s.send("GET", item+"?includeObject=None", nil).row()
	case "delete":
		a := s.send("DELETE", item, nil)
		return fmt.Sprintln(a.code, decodeObject(a.body).GetKind())
	case "try-create":
		return s.try("POST", s.collection, s.body, d.Input)
	case "try-update":
		return s.try("PUT", item, s.current(), d.Input)
	case "try-status":
		return s.try("PUT", item+"/status", s.current(), d.Input)
	}
	t.Fatalf("%s: unknown command %q", d.Pos, d.Cmd)
	return ""
}

// current is the sample with the stored object's resourceVersion.
func (s *sample) current() []byte {
	obj := decodeObject(s.body)
	obj.SetResourceVersion(decodeObject(s.send("GET", s.collection+"/"+s.name, nil).body).GetResourceVersion())
	return must(json.Marshal(obj.Object))
}

// try shows of an accepted change only how the result differs from that of no change.
func (s *sample) try(method, path string, base []byte, changes string) string {
	path += "?dryRun=All"
	unchanged := s.send(method, path, base)
	var out strings.Builder
	for change := range strings.SplitSeq(changes, "\n") {
		a := s.send(method, path, changed(base, change))
		var result string
		if a.code < 300 {
			result = string(must(jsonpatch.CreateMergePatch(unchanged.stable(), a.stable())))
		} else {
			result = a.causes()
		}
		fmt.Fprintf(&out, "%.80s => %d %s", change, a.code, result)
		if a.code < 300 && !slices.Equal(a.warnings, unchanged.warnings) {
			fmt.Fprintf(&out, " warnings: %s", a.warnings)
		}
		out.WriteString("\n")
	}
	return out.String()
}

func changed(base []byte, change string) []byte {
	pointer, value, set := strings.Cut(change, " ")
	apply := func(op string) ([]byte, error) {
		return must(jsonpatch.DecodePatch(fmt.Appendf(nil, `[{"op":%q,"path":%q,"value":%s}]`, op, pointer, value))).Apply(base)
	}
	if !set {
		value = "null"
		return must(apply("remove"))
	}
	if replaced, err := apply("replace"); err == nil {
		return replaced
	}
	return must(apply("add"))
}

type answer struct {
	code     int
	body     []byte
	warnings []string
}

func (s *sample) send(method, path string, body []byte) answer {
	req := must(http.NewRequest(method, s.host+path, bytes.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	if strings.Contains(path, "includeObject") {
		req.Header.Set("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io")
	}
	resp := must(s.client.Do(req))
	defer resp.Body.Close() //nolint:errcheck // Nothing was written.
	return answer{resp.StatusCode, must(io.ReadAll(resp.Body)), slices.Sorted(slices.Values(resp.Header.Values("Warning")))}
}

func decodeObject(body []byte) *unstructured.Unstructured {
	var obj unstructured.Unstructured
	return must(&obj, json.Unmarshal(body, &obj.Object))
}

var (
	timestamps = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	ages       = regexp.MustCompile(`"(\d+[smhdy])+"`)
)

// stable leaves out what differs from one run to the next.
func (a answer) stable() []byte {
	obj := decodeObject(a.body)
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetManagedFields(nil)
	obj.SetCreationTimestamp(metav1.Time{})
	if obj.GetKind() == "CertificateSigningRequest" {
		for _, name := range []string{"username", "uid", "groups", "extra"} {
			unstructured.RemoveNestedField(obj.Object, "spec", name)
		}
	}
	return timestamps.ReplaceAll(must(json.Marshal(obj.Object)), []byte("TIME"))
}

func (a answer) whole() string {
	var owned []string
	for _, entry := range decodeObject(a.body).GetManagedFields() {
		owned = append(owned, string(must(json.Marshal(entry.FieldsV1))))
	}
	slices.Sort(owned)
	return fmt.Sprintf("%d %s\nowned: %s\nwarnings: %s\n", a.code, a.stable(), owned, a.warnings)
}

func (a answer) row() string {
	var table metav1.Table
	must(0, json.Unmarshal(a.body, &table))
	var out strings.Builder
	for _, row := range table.Rows {
		for i, c := range table.ColumnDefinitions {
			if c.Name == "Requestor" { // Each server has its own administrator.
				continue
			}
			cell := ages.ReplaceAllString(string(must(json.Marshal(row.Cells[i]))), "AGE")
			fmt.Fprintf(&out, "%s (%s%s, %d): %s\n", c.Name, c.Type, c.Format, c.Priority, timestamps.ReplaceAllString(cell, "TIME"))
		}
	}
	return out.String()
}

// structValue matches a value that kube-apiserver prints with the field names of its internal types.
var structValue = regexp.MustCompile(`(?s): (\{.*\}|\[\{.*\}\]|null)(: |$)|\n.*`)

func (a answer) causes() string {
	var status metav1.Status
	must(0, json.Unmarshal(a.body, &status))
	if status.Details == nil || len(status.Details.Causes) == 0 {
		return status.Message
	}
	var causes []string
	for _, c := range status.Details.Causes {
		causes = append(causes, fmt.Sprintf("%s: %.110s", c.Field, structValue.ReplaceAllString(c.Message, ": ")))
	}
	slices.Sort(causes)
	return strings.TrimSpace(strings.Join(slices.Compact(causes), " | "))
}
