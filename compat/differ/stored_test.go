//go:build slow

package differ

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

// storedType matches the apiVersion at the start of a stored value, in protobuf or JSON.
var storedType = regexp.MustCompile(`(?s)^k8s\x00\x0a.\x0a.[\w./]+|"apiVersion":"[\w./]+"`)

// storedForms returns the encoding and version of each key that was written by a request of the test.
func storedForms(etcd *server) map[string]string {
	everything := object{"key": []byte("/registry/"), "range_end": []byte("/registry0")}
	forms := map[string]string{}
	for _, kv := range decode[struct {
		Pairs []struct {
			Key   []byte `json:"key"`
			Value []byte `json:"value"`
		} `json:"kvs"`
	}](etcd.send("POST", "/v3/kv/range", everything).Body).Pairs {
		if bytes.Contains(kv.Value, []byte("differ")) {
			forms[string(kv.Key)] = string(storedType.Find(kv.Value))
		}
	}
	return forms
}

func TestEachServerReadsWhatTheOtherStored(t *testing.T) { harness.AtLiveLevels(t, shareStore) }

func shareStore(t *testing.T) {
	store := harness.StartEtcd(t, "--unsafe-no-fsync")
	etcd := &server{t: t, host: store.URL, client: http.DefaultClient}
	reference := connect(t, harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, store.URL))
	keelson := connect(t, harness.StartAPIServer(t, []string{harness.Keelson(t), "apiserver"}, store.URL))

	var ours, theirs []*session
	p := newPlanner(keelson)
	for _, s := range ownSamples(".") {
		s.unchanged = true
		if pl := p.plan(s); !pl.tended() || pl.Kind == "FlowSchema" {
			theirs, ours = append(theirs, reference.open(pl)), append(ours, keelson.open(pl))
		}
	}
	writeAndRead := func(writer, reader *session, steps ...string) {
		t.Helper()
		writer.remember(writer.send("GET", writer.item, nil))
		for _, step := range steps {
			if a := writer.ask(probe{step: step}); a.Code >= 300 {
				t.Errorf("%s: %s: %s", writer.name, step, a.Body)
			}
		}
		get := probe{step: "get"}
		for _, lines := range compare(writer.plan, get, writer.ask(get), reader.ask(get)) {
			if len(lines) > 0 {
				t.Errorf("%s after %s:\n%s", writer.name, steps, strings.Join(lines, "\n"))
			}
		}
	}
	for i, s := range theirs {
		writeAndRead(s, ours[i], slices.Concat([]string{"create"}, s.subresources())...)
	}
	want := storedForms(etcd)
	for i, s := range ours {
		writeAndRead(s, theirs[i], "update")
	}
	got := storedForms(etcd)
	if len(want) < len(ours) || len(got) != len(want) {
		t.Errorf("%d samples have %d keys from the reference, and then %d", len(ours), len(want), len(got))
	}
	for key, form := range want {
		if got[key] != form {
			t.Errorf("%s is stored as %q, and by the reference as %q", key, got[key], form)
		}
	}
}
