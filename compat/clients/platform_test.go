package clients

import (
	"flag"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

var reference = flag.Bool("reference", false, "run on kube-apiserver and etcd instead of Keelson")

func start(t *testing.T) *harness.Plane {
	if *reference {
		return harness.StartReference(t)
	}
	return harness.StartKeelson(t, "--controllers=all")
}

func wantMatch(t *testing.T, got string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("nothing matches %q in:\n%.3000s", pattern, got)
		}
	}
}

// identities maps each object of the manifests to its UID and resourceVersion.
func identities(p *harness.Plane, manifests []harness.Manifest) map[string]string {
	var all strings.Builder
	for _, m := range manifests {
		all.WriteString("\n---\n" + m.YAML)
	}
	out := p.KubectlWith(all.String(), "get", "-f", "-", "-o",
		`jsonpath={range .items[*]}{.apiVersion}/{.kind}/{.metadata.namespace}/{.metadata.name} {.metadata.uid} {.metadata.resourceVersion}{"\n"}{end}`)
	found := map[string]string{}
	for line := range strings.Lines(out) {
		name, identity, _ := strings.Cut(line, " ")
		found[name] = identity
	}
	return found
}

func changed(before, after map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(name string) bool { return before[name] == after[name] })
}

func TestPlatform(t *testing.T) {
	p := start(t)
	all := harness.Platform(t)
	// The last file's webhooks have no backends, so they would refuse later writes.
	platform, webhooks := all[:len(all)-1], all[len(all)-1]
	p.Install(platform...)

	t.Run("a second apply settles", func(t *testing.T) {
		p := p.In(t)
		first := identities(p, platform)
		p.Install(platform...)
		second := identities(p, platform)
		for _, name := range changed(first, second) {
			// These two store their CRD's default status on the second apply.
			wantMatch(t, name, `^gateway.networking.k8s.io/v1/Gateway(Class)?/`)
		}
		for _, m := range platform {
			if !strings.HasSuffix(m.Name, "-crds") {
				p.Install(m)
			}
		}
		if names := changed(second, identities(p, platform)); len(names) > 0 {
			t.Errorf("a third apply changed %v", names)
		}
	})
	t.Run("reading", func(t *testing.T) { testReading(t, p.In(t)) })
	t.Run("diff", func(t *testing.T) { testDiff(t, p.In(t), platform) })
	t.Run("editing", func(t *testing.T) { testEditing(t, p.In(t)) })
	t.Run("kill -9 loses nothing", func(t *testing.T) {
		p := p.In(t)
		p.Install(webhooks)
		before := identities(p, all)
		want := 18
		if harness.HasRealPlatform() {
			want += 666
		}
		if len(before) != want {
			t.Errorf("found %d objects, want %d", len(before), want)
		}
		p.Restart()
		if names := changed(before, identities(p, all)); len(names) > 0 {
			t.Errorf("the restart changed %v", names)
		}
	})
}

func testReading(t *testing.T, p *harness.Plane) {
	commands := map[string][]string{
		"version":                                  {`Server Version: v1\.34\.`},
		"get namespaces":                           {`NAME +STATUS +AGE`, `kube-node-lease +Active`, `shop +Active`},
		"get deploy -n shop -o wide":               {`NAME +READY +UP-TO-DATE +AVAILABLE +AGE +CONTAINERS +IMAGES +SELECTOR`, `web +0/1`},
		"get all -A":                               {`service/kubernetes +ClusterIP +10\.96\.0\.1 `, `daemonset.apps/logs `, `statefulset.apps/`},
		"get catalogs -A":                          {`NAMESPACE +NAME +READY +CURRENCY +AGE`},
		"get crd -o name":                          {`/catalogs.shop.example.com`},
		"api-resources":                            {`deployments +deploy +apps/v1 +true +Deployment`, `catalogs +cat +shop.example.com/v1`},
		"describe deploy -n shop":                  {`StrategyType: +RollingUpdate`, `Events: +<none>`},
		"describe service -n shop":                 {`IP: +10\.`},
		"describe warehouses":                      {`Kind: +Warehouse`},
		"describe namespace shop":                  {`Status: +Active`},
		"explain deployment.spec.replicas":         {`FIELD: replicas <integer>`, `Number of desired pods`},
		"explain catalogs.spec.hosts":              {`FIELD: hosts <\[\]string>`},
		"explain pod.spec -o plaintext-openapiv2":  {`containers\s+<\[\]Object> -required-`},
		"auth can-i list pods":                     {`yes`},
		"auth can-i --list --as system:kube-proxy": {`endpointslices.discovery.k8s.io`},
	}
	tables := []string{`warehouse.shop.example.com/`}
	if harness.HasRealPlatform() {
		commands["get certificates -A"] = []string{`NAMESPACE +NAME +READY +SECRET +AGE`}
		commands["describe clusterissuers"] = []string{`Kind: +ClusterIssuer`}
		commands["explain certificates.spec.dnsNames"] = []string{`FIELD: dnsNames <\[\]string>`}
		tables = append(tables, `cephcluster.ceph.rook.io/`)
	}
	for command, patterns := range commands {
		t.Run(command, func(t *testing.T) {
			wantMatch(t, harness.Run(t, p.Command("kubectl", strings.Fields(command)...)), patterns...)
		})
	}
	// Every kind that can be listed has a table.
	kinds := strings.Fields(p.Kubectl("api-resources", "--verbs=list", "-o", "name"))
	wantMatch(t, p.Kubectl("get", "-A", strings.Join(kinds, ",")), tables...)
}

func testDiff(t *testing.T, p *harness.Plane, platform []harness.Manifest) {
	manifest := platform[slices.IndexFunc(platform, func(m harness.Manifest) bool { return m.Name == "51-shop" })].YAML
	if out := p.KubectlWith(manifest, "diff", "--server-side", "-f", "-"); out != "" {
		t.Errorf("an installed file differs:\n%s", out)
	}
	diff := p.Command("kubectl", "diff", "--server-side", "-f", "-")
	diff.Stdin = strings.NewReader(strings.Replace(manifest, "replicas: 1", "replicas: 7", 1))
	out, _ := diff.CombinedOutput()
	if code := diff.ProcessState.ExitCode(); code != 1 {
		t.Errorf("diff of a changed file exits with %d, want 1", code)
	}
	wantMatch(t, string(out), `(?m)^- +replicas: 1$`, `(?m)^\+ +replicas: 7$`)
}

func testEditing(t *testing.T, p *harness.Plane) {
	const deployment, namespace = "deployment/web", "--namespace=shop"
	// Watching the collection starts at the list's revision, so the scale below can't slip past.
	watch := harness.Start(t, p.Command("kubectl", "get", "deployments", namespace, "--watch"))
	watch.AwaitOutput("web ")

	p.Kubectl("scale", deployment, namespace, "--replicas=3")
	watch.AwaitOutput(" 0/3 ")

	edit := p.Command("kubectl", "edit", deployment, namespace)
	edit.Env = append(edit.Env, "KUBE_EDITOR=sed -i.old s/replicas:.3/replicas:\\ 4/")
	wantMatch(t, harness.Run(t, edit), `edited`)
	watch.AwaitOutput(" 0/4 ")

	wantMatch(t, p.Kubectl("wait", deployment, namespace, "--for=jsonpath={.spec.replicas}=4"), `condition met`)
}
