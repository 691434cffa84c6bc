package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/must"
)

// status gives what `keelson status` prints, and its error.
func status(t *testing.T, args ...string) func() string {
	return func() string {
		var out strings.Builder
		cmd := commandFor("keelson")
		cmd.SetArgs(append([]string{"status"}, args...))
		cmd.SetOut(&out)
		err := cmd.ExecuteContext(t.Context())
		return fmt.Sprint(out.String(), "error: ", err)
	}
}

func TestStatusOfAStore(t *testing.T) {
	members, urls := startMembers(t, []string{"a", "b", "c"})
	awaitText(t, status(t, "--endpoints", urls[0]), "\na ", "\nb ", "\nc ", "leader", "Healthy.\n", "can take 1 more failure.", "error: <nil>")
	awaitText(t, status(t, "--endpoints", urls[0], "-o", "json"), `"healthy": true`, `"problems": []`, `"name": "c"`)

	kill(members[2].Cmd)
	awaitText(t, status(t, "--endpoints", strings.Join(urls, ",")), "leader", "Problem: member c doesn't answer", "connection refused\n", "error: not healthy")
	kill(members[1].Cmd)
	awaitText(t, status(t, "--endpoints", urls[0]), "member a knows no leader", "member b doesn't answer", "error: not healthy")

	kill(members[0].Cmd)
	awaitText(t, status(t, "--endpoints", urls[0], "-o", "json"), `"healthy": false`, "connection refused", "error: not healthy")
}

func TestStatusOfSeparateClusters(t *testing.T) {
	_, a := startMembers(t, []string{"a"})
	_, b := startMembers(t, []string{"b"})
	awaitText(t, status(t, "--endpoints", a[0]+","+b[0]), "2 different clusters", "\na ", "\nb ", "error: not healthy")
	awaitText(t, status(t, "--endpoints", a[0]+","+strings.TrimPrefix(a[0], "http://")), "Healthy.")
}

func TestStatusFollowsKubeconfigAndNamesAFailingConversion(t *testing.T) {
	dir, broken := t.TempDir(), httptest.NewTLSServer(http.NotFoundHandler())
	defer broken.Close()
	client := startUp(t, dir).RESTClient()
	t.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	awaitText(t, status(t), "leader", "Healthy.")

	const version = `"served": true, "schema": {"openAPIV3Schema": {"type": "object"}}`
	must.Do(client.Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").Body(fmt.Appendf(nil, `{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.example.com"},
		"spec": {"group": "example.com", "scope": "Cluster", "names": {"plural": "widgets", "kind": "Widget"},
			"versions": [{"name": "v1", "storage": true, %[1]s}, {"name": "v2", %[1]s}],
			"conversion": {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": %[2]q}}}}}`,
		version, broken.URL)).SetHeader("Content-Type", "application/json").Do(t.Context()).Error())
	widget := []byte(`{"apiVersion": "example.com/v2", "kind": "Widget", "metadata": {"name": "w"}}`)
	if client.Post().AbsPath("/apis/example.com/v2/widgets").Body(widget).SetHeader("Content-Type", "application/json").Do(t.Context()).Error() == nil {
		t.Fatal("the widget was converted")
	}
	awaitText(t, status(t), "conversion of widgets.example.com", "error: not healthy")
}

func TestStatusDoesNotListItselfAsSlow(t *testing.T) {
	dir := t.TempDir()
	client := startUp(t, dir, "--slow-request-threshold=1ns").RESTClient()
	ask := status(t, "--kubeconfig", filepath.Join(dir, "kubeconfig"))
	ask()
	must.Do(client.Get().AbsPath("/version").Do(t.Context()).Error())
	awaitText(t, ask, "get /version")
	if got := ask(); strings.Contains(got, "/keelson/status") {
		t.Error(got)
	}
}
