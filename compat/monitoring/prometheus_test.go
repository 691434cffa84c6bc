//go:build slow

package monitoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

type group struct {
	Name  string `json:"name"`
	Rules []struct {
		Alert  string            `json:"alert,omitempty"`
		Record string            `json:"record,omitempty"`
		Expr   string            `json:"expr"`
		Labels map[string]string `json:"labels,omitempty"`
	} `json:"rules"`
}

var (
	ourGroups = regexp.MustCompile(`^(etcd|kube-apiserver.*|kubernetes-system|kubernetes-system-apiserver)$`)
	selectors = regexp.MustCompile(`\b(?:[a-z]\w*(?::\w+)+|(?:etcd|grpc_server|apiserver|aggregator|kubernetes|rest_client)_\w+|up)\b(?:\{[^}]*\})?`)
	// These select answers that the test doesn't provoke: redirects, and errors from a webhook's own server.
	unprovoked = regexp.MustCompile(`code=~"3\.\."|^rest_client_requests_total\{`)
)

func TestThePlatformsRulesFindTheirSeries(t *testing.T) {
	members := startStore(t)
	plane := harness.StartAPIServer(t, []string{harness.Keelson(t), "apiserver"}, "http://"+members[0])
	plane.Install(harness.RealPlatform(t)...)

	groups := ruleGroups(t, plane)
	prometheus := startPrometheus(t, plane, members, groups)
	wanted, rules := []string{"rest_client_requests_total"}, 0
	for _, g := range groups {
		for _, rule := range g.Rules {
			rules++
			wanted = append(wanted, slices.DeleteFunc(selectors.FindAllString(rule.Expr, -1), unprovoked.MatchString)...)
			if rule.Record != "" {
				wanted = append(wanted, rule.Record)
			}
		}
	}
	slices.Sort(wanted)
	wanted = slices.Compact(wanted)
	t.Logf("%d rules in %d groups have %d selectors", rules, len(groups), len(wanted))

	plane.KubectlWith(deadAPIService, "apply", "-f", "-")
	harness.Eventually(t, "the series", func() error {
		makeTraffic(plane)
		if wanted = slices.DeleteFunc(wanted, func(selector string) bool { return prometheus.finds(t, selector) }); len(wanted) > 0 {
			return fmt.Errorf("these find nothing:\n%s", strings.Join(wanted, "\n"))
		}
		return nil
	})
	harness.Eventually(t, "the alert for the dead server", func() error {
		if !prometheus.finds(t, `ALERTS{alertname="KubeAggregatedAPIDown",name="v1.dead.example.com"}`) {
			return errors.New("it doesn't fire")
		}
		return nil
	})
	if rules := prometheus.get(t, "rules"); strings.Contains(rules, `"health":"err"`) {
		t.Errorf("a rule fails: %s", regexp.MustCompile(`"lastError":"[^"]+`).FindAllString(rules, -1))
	}
	if prometheus.finds(t, `ALERTS{alertname=~"etcdNoLeader|etcdMembersDown|etcdInsufficientMembers|etcdDatabase.*|KubeAPIDown|KubeClientCertificateExpiration"}`) {
		t.Error("an alert fires for no reason")
	}
}

const deadAPIService = `{"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.dead.example.com"}, "spec": {"group": "dead.example.com",
"version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "missing"}}}`

// makeTraffic reads in each scope and writes, and has a read and a write fail.
func makeTraffic(plane *harness.Plane) {
	for _, path := range []string{"/api/v1/namespaces", "/api/v1/namespaces/default", "/api/v1/namespaces/default/pods", "/api/v1/nodes/none", "/apis/dead.example.com/v1"} {
		_ = plane.Command("kubectl", "get", "--raw", path).Run()
	}
	_ = plane.Command("kubectl", "delete", "--raw", "/apis/dead.example.com/v1/things/a").Run()
	create := plane.Command("kubectl", "create", "--raw", "/api/v1/namespaces/default/configmaps", "-f", "-")
	create.Stdin = strings.NewReader(`{"metadata":{"generateName":"a"}}`)
	_ = create.Run()
}

// startStore returns the client addresses of three members.
func startStore(t *testing.T) []string {
	addresses := must.FreeAddresses(t, 6)
	founders := fmt.Sprintf("m0=http://%s,m1=http://%s,m2=http://%s", addresses[3], addresses[4], addresses[5])
	for i := range 3 {
		client, peer := "http://"+addresses[i], "http://"+addresses[3+i]
		harness.Start(t, exec.Command(harness.Keelson(t), "store", fmt.Sprint("--name=m", i), "--data-dir", t.TempDir(), "--metrics=extensive", "--initial-cluster", founders,
			"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer))
	}
	return addresses[:3]
}

func ruleGroups(t *testing.T, plane *harness.Plane) (groups []group) {
	var list struct {
		Items []struct{ Spec struct{ Groups []group } }
	}
	harness.Check(t, json.Unmarshal([]byte(plane.Kubectl("get", "prometheusrules", "--all-namespaces", "-o", "json")), &list))
	for _, item := range list.Items {
		groups = append(groups, slices.DeleteFunc(item.Spec.Groups, func(g group) bool { return !ourGroups.MatchString(g.Name) })...)
	}
	if len(groups) == 0 {
		t.Fatal("the platform has no rules")
	}
	return groups
}

// A prometheus is the address of one.
type prometheus string

// startPrometheus runs the rules every four seconds, and lets alerts fire at once.
func startPrometheus(t *testing.T, plane *harness.Plane, members []string, groups []group) prometheus {
	dir, address := t.TempDir(), must.FreeAddresses(t, 1)[0]
	for name, content := range map[string][]byte{
		"ca.crt": plane.Config.CAData, "client.crt": plane.Config.CertData, "client.key": plane.Config.KeyData,
		"rules.yaml": harness.Must(json.Marshal(map[string][]group{"groups": groups}))(t),
		"prometheus.yaml": fmt.Appendf(nil, `
global: {scrape_interval: 4s, evaluation_interval: 4s}
rule_files: [rules.yaml]
scrape_configs:
- {job_name: kube-etcd, static_configs: [{targets: %s}]}
- {job_name: apiserver, static_configs: [{targets: [%q]}], scheme: https, tls_config: {ca_file: ca.crt, cert_file: client.crt, key_file: client.key}}
`, harness.Must(json.Marshal(members))(t), strings.TrimPrefix(plane.Config.Host, "https://")),
	} {
		harness.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	harness.Start(t, exec.Command("prometheus", "--config.file", filepath.Join(dir, "prometheus.yaml"),
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address)).AwaitOutput("Server is ready to receive web requests")
	return prometheus(address)
}

func (p prometheus) finds(t *testing.T, selector string) bool {
	return !strings.Contains(p.get(t, "query?query="+url.QueryEscape("count("+selector+")")), `"result":[]`)
}

func (p prometheus) get(t *testing.T, path string) string {
	resp := harness.Must(http.Get("http://" + string(p) + "/api/v1/" + path))(t)
	defer func() { _ = resp.Body.Close() }()
	body := string(harness.Must(io.ReadAll(resp.Body))(t))
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", path, body)
	}
	return body
}
