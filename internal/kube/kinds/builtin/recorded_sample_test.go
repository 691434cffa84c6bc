package builtin_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/must"
)

// A sample is one object that a script takes through its life.
type sample struct {
	collection, name string
	body             []byte
}

// sampleStep runs a step that is written in lower case. A try- step is a dry run
// for each line of its input: a JSON pointer, then a new value or nothing to remove it.
func (s *script) sampleStep(t *testing.T, d *datadriven.TestData) string {
	item := s.sample.collection + "/" + s.sample.name
	switch d.Cmd {
	case "sample":
		s.sample = sample{d.CmdArgs[0].Key, decodeObject([]byte(d.Input)).GetName(), []byte(d.Input)}
		return ""
	case "create":
		return s.send("POST", s.sample.collection, s.sample.body).whole()
	case "status":
		return s.send("PUT", item+"/status", s.current()).whole()
	case "get":
		return s.send("GET", d.CmdArgs[0].Key+"/"+s.sample.name, nil).whole()
	case "table":
		return s.send("TABLE", item, nil).row()
	case "delete":
		a := s.send("DELETE", item, nil)
		return fmt.Sprintln(a.code, decodeObject(a.body).GetKind())
	case "try-create":
		return s.try("POST", s.sample.collection, s.sample.body, d.Input)
	case "try-update":
		return s.try("PUT", item, s.current(), d.Input)
	case "try-status":
		return s.try("PUT", item+"/status", s.current(), d.Input)
	}
	t.Fatalf("%s: unknown command %q", d.Pos, d.Cmd)
	return ""
}

// current is the sample with the stored object's resourceVersion.
func (s *script) current() []byte {
	obj := decodeObject(s.sample.body)
	obj.SetResourceVersion(decodeObject(s.send("GET", s.sample.collection+"/"+s.sample.name, nil).body).GetResourceVersion())
	return must.Get(json.Marshal(obj.Object))
}

// try shows of an accepted change only how the result differs from that of no change.
func (s *script) try(method, path string, base []byte, changes string) string {
	path += "?dryRun=All"
	unchanged := s.send(method, path, base)
	var out strings.Builder
	for change := range strings.SplitSeq(changes, "\n") {
		a := s.send(method, path, changed(base, change))
		var result string
		if a.code < 300 {
			result = string(must.Get(jsonpatch.CreateMergePatch(unchanged.stable(), a.stable())))
		} else {
			result = strings.Join(a.causes(), " | ")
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
		return must.Get(jsonpatch.DecodePatch(fmt.Appendf(nil, `[{"op":%q,"path":%q,"value":%s}]`, op, pointer, value))).Apply(base)
	}
	if !set {
		value = "null"
		return must.Get(apply("remove"))
	}
	if replaced, err := apply("replace"); err == nil {
		return replaced
	}
	return must.Get(apply("add"))
}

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
	return []byte(steady(string(must.Get(json.Marshal(obj.Object)))))
}

func (a answer) whole() string {
	var owned []string
	for _, entry := range decodeObject(a.body).GetManagedFields() {
		owned = append(owned, string(must.Get(json.Marshal(entry.FieldsV1))))
	}
	slices.Sort(owned)
	return fmt.Sprintf("%d %s\nowned: %s\nwarnings: %s\n", a.code, a.stable(), owned, a.warnings)
}

func (a answer) row() string {
	table := decode[metav1.Table](a.body)
	var out strings.Builder
	for _, row := range table.Rows {
		for i, c := range table.ColumnDefinitions {
			if c.Name == "Requestor" { // Each server has its own administrator.
				continue
			}
			fmt.Fprintf(&out, "%s (%s%s, %d): %s\n", c.Name, c.Type, c.Format, c.Priority, steady(string(must.Get(json.Marshal(row.Cells[i])))))
		}
	}
	return out.String()
}
