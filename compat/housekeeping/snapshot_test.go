package housekeeping

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson/compat/harness"
)

var (
	withPlatform = flag.Bool("platform", false, "install the platform data set before the snapshot is taken")
	writtenBy    = flag.String("written-by", "", "the `path` of an older kube-apiserver that writes what the snapshot holds")
)

func TestCopyOfASnapshot(t *testing.T) {
	t.Parallel()
	const encryption = "--encryption-provider-config=testdata/encryption.yaml"
	etcd := harness.StartEtcd(t, "--unsafe-no-fsync")
	start := func(program string) *harness.Plane {
		return harness.StartAPIServer(t, []string{program}, etcd.URL, encryption, "--etcd-prefix=/kubernetes.io")
	}
	reference := harness.Reference(t, "kube-apiserver")
	cluster := start(cmp.Or(*writtenBy, reference))
	files := []string{"testdata/widget-crds.yaml", "testdata/webhook.yaml", "testdata/objects.yaml"}
	if *writtenBy == "" {
		files = append(files, "testdata/newest.yaml")
	}
	webhook, calls := countConnections(t)
	for _, file := range files {
		cluster.Install(harness.Manifest{Name: strings.TrimSuffix(file, ".yaml"), YAML: strings.ReplaceAll(string(harness.Must(os.ReadFile(file))(t)), "WEBHOOK", webhook)})
	}
	cluster.Kubectl("delete", "--wait=false", "namespace/ending")
	if *withPlatform {
		cluster.Install(harness.Platform(t)...)
	}
	file, revision := save(t, etcd)
	saved := harness.Must(os.ReadFile(file))(t)
	if *writtenBy != "" { // A copy shows what an upgrade would.
		cluster.Kill()
		cluster = start(reference)
	}
	resources := listable(t, cluster)
	want := everything(t, cluster, resources, revision)
	cluster.Kill()
	calls.Store(0)

	copied := harness.StartKeelson(t, "--from-snapshot="+file, encryption)
	copied.Restart()
	got := everything(t, copied, resources, revision)
	for name, object := range want {
		if !reflect.DeepEqual(got[name], object) {
			t.Errorf("%s is\n%.2000s\nand should be\n%.2000s", name, fmt.Sprint(got[name]), fmt.Sprint(object))
		}
	}
	t.Logf("compared %d objects of %d resources", len(want), len(resources))
	if now := copied.Kubectl("get", "--raw=/api/v1/namespaces"); len(got) != len(want) || !strings.Contains(now, `"metadata":{"resourceVersion":"`+revision+`"}`) {
		t.Errorf("the copy has changed: it has %d objects, and was saved with %d at revision %s: %.200s", len(got), len(want), revision, now)
	}

	out, err := copied.Command("kubectl", "get", "widgets", "-o=yaml").CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("apiVersion: example.com/v1\n")) || !bytes.Contains(out, []byte("calls no conversion webhook")) {
		t.Errorf("the preferred version of widgets should give the stored one, with a warning: %v\n%s", err, out)
	}
	copied.Kubectl("delete", "configmap/guarded")
	if calls.Load() > 0 || !bytes.Equal(saved, harness.Must(os.ReadFile(file))(t)) {
		t.Errorf("the copy changed its file, or made %d calls to a webhook", calls.Load())
	}

	keyless := harness.StartKeelson(t, "--from-snapshot="+file)
	keyless.AwaitOutput(`can't be read" resource=secrets`)
	keyless.Kubectl("get", "configmap/guarded")
}

func TestBadSnapshotsAreRefusedByName(t *testing.T) {
	t.Parallel()
	etcd := harness.StartEtcd(t, "--unsafe-no-fsync")
	harness.Run(t, exec.Command(harness.Reference(t, "etcdctl"), "--endpoints="+etcd.URL, "put", "/registry/greeting", "hello"))
	foreign, _ := save(t, etcd)
	for file, want := range map[string]string{foreign: "holds no Kubernetes data", "testdata/objects.yaml": "is not a usable snapshot"} {
		dir := filepath.Join(t.TempDir(), "copy")
		out, err := exec.CommandContext(t.Context(), harness.Keelson(t), "up", "--listen=127.0.0.1:0", "--data-dir="+dir, "--from-snapshot="+file).CombinedOutput()
		if _, absent := os.Stat(dir); err == nil || absent == nil || !strings.Contains(string(out), file+" "+want) {
			t.Errorf("%s: got %v and %q, want %q and no directory", file, err, out, want)
		}
	}
}

func save(t *testing.T, etcd *harness.Etcd) (file, revision string) {
	file = filepath.Join(t.TempDir(), "backup.db")
	harness.Run(t, exec.Command(harness.Reference(t, "etcdctl"), "--endpoints="+etcd.URL, "snapshot", "save", file))
	var status struct{ Revision json.Number }
	harness.Must(0, json.Unmarshal([]byte(harness.Run(t, exec.Command(harness.Reference(t, "etcdutl"), "snapshot", "status", "-w=json", file))), &status))(t)
	return file, status.Revision.String()
}

// countConnections listens on loopback, and hangs up on whoever calls.
func countConnections(t *testing.T) (address string, count *atomic.Int64) {
	listener, count := harness.Must(net.Listen("tcp", "127.0.0.1:0"))(t), new(atomic.Int64)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			count.Add(1)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), count
}

// listable returns each stored resource in a version that needs no webhook.
func listable(t *testing.T, plane *harness.Plane) (resources []schema.GroupVersionResource) {
	stored := map[string]string{}
	for line := range strings.Lines(plane.Kubectl("get", "crds", `-o=jsonpath={range .items[*]}{.metadata.name} {.status.storedVersions[0]}{"\n"}{end}`)) {
		name, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		stored[name] = version
	}
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(plane.Config).ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // The platform's aggregated servers don't run.
		t.Fatal(err)
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			gvr := harness.Must(schema.ParseGroupVersion(list.GroupVersion))(t).WithResource(r.Name)
			if version, custom := stored[gvr.GroupResource().String()]; custom {
				gvr.Version = version
			}
			if slices.Contains(r.Verbs, "watch") {
				resources = append(resources, gvr)
			}
		}
	}
	return resources
}

func everything(t *testing.T, plane *harness.Plane, resources []schema.GroupVersionResource, revision string) map[string]map[string]any {
	client, objects := dynamic.NewForConfigOrDie(plane.Config), map[string]map[string]any{}
	for _, gvr := range resources {
		list := harness.Must(client.Resource(gvr).List(t.Context(), metav1.ListOptions{ResourceVersion: revision, ResourceVersionMatch: metav1.ResourceVersionMatchExact}))(t)
		for _, item := range list.Items {
			objects[fmt.Sprint(gvr.GroupResource(), " ", item.GetNamespace(), "/", item.GetName())] = item.Object
		}
	}
	return objects
}
