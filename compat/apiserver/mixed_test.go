//go:build slow

package apiserver

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/compat/harness"
)

const encryptEverything = `
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: ["*.*"]
  providers:
  - aescbc: {keys: [{name: test, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}
`

const widgets = `{"metadata":{"name":"widgets.example.com"},"spec":{"group":"example.com","scope":"Cluster","names":{"plural":"widgets","kind":"Widget"},
"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}}`

// The advertised addresses are only written down: nothing here connects to them.
func TestKeelsonAndKubeAPIServerShareAStore(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		backend, version string
		encrypted        bool
	}{{"etcd", "1.33", false}, {"keelson", "1.34", true}} {
		t.Run(c.backend+" "+c.version, func(t *testing.T) {
			store := startStore(t, c.backend, "http", 1)[0]
			flags := []string{"--endpoint-reconciler-type=lease", "--disable-admission-plugins=ServiceAccount", "--service-node-port-range=30000-30039"}
			var keys []string
			if c.encrypted {
				keys = []string{"--encryption-provider-config=" + writeFile(t, []byte(encryptEverything))}
			}
			flags = append(flags, keys...)
			reference := connect(t, harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, store.url,
				append(flags, "--advertise-address=192.0.2.1", "--emulated-version="+c.version)...))
			first := startKeelson(t, store.url, append(flags, "--advertise-address=192.0.2.2")...)
			second := startKeelson(t, store.url, append(flags, "--advertise-address=192.0.2.3")...)
			servers := []server{reference, first, second}

			t.Run("every kind", func(t *testing.T) { testEveryKind(t, reference, first, c.version) })
			t.Run("migrate check", func(t *testing.T) {
				file := filepath.Join(t.TempDir(), "snapshot.db")
				store.etcdctl(t, "snapshot", "save", file)
				report := harness.Run(t, exec.Command(harness.Keelson(t), append([]string{"migrate", "check", "--manifests=", "--snapshot=" + file}, keys...)...))
				if !strings.Contains(report, "nothing to change") {
					t.Error(report)
				}
			})
			t.Run("consistent reads", func(t *testing.T) { testCounter(t, servers) })
			t.Run("allocations", func(t *testing.T) { testAllocations(t, servers) })
			t.Run("duties", func(t *testing.T) { testDuties(t, reference, first, second) })
		})
	}
}

// samples returns paths and objects: one of each stored kind.
func samples(t *testing.T) (all [][2]string) {
	for _, file := range harness.Must(filepath.Glob("../../internal/kube/kinds/builtin/testdata/samples/*"))(t) {
		lines := strings.SplitN(string(harness.Must(os.ReadFile(file))(t)), "\n", 3)
		if path, ok := strings.CutPrefix(lines[0], "sample "); ok {
			all = append(all, [2]string{path, strings.Replace(lines[1], `"metadata":{"name":"sample"}}`, `"metadata":{"name":"`+filepath.Base(file)+`"}}`, 1)})
		}
	}
	for pair := range slices.Chunk(strings.Split(strings.TrimSpace(string(harness.Must(os.ReadFile("testdata/samples"))(t))), "\n"), 2) {
		all = append(all, [2]string(pair))
	}
	return all
}

func (s server) post(t *testing.T, path, body string) (name string, err error) {
	var created metav1.PartialObjectMetadata
	answer, err := s.RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body([]byte(body)).DoRaw(t.Context())
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", path, err, answer)
	}
	err = json.Unmarshal(answer, &created)
	return created.Name, err
}

// sameOn waits for both servers to show the same, since kube-apiserver's own controllers write some objects again.
func sameOn(t *testing.T, a, b server, path string) {
	t.Helper()
	read := func(s server) (document map[string]any) {
		harness.Check(t, json.Unmarshal([]byte(harness.Must(s.get(t, path))(t)), &document))
		return document
	}
	harness.Eventually(t, path, func() error {
		want, got := read(a), read(b)
		if version := func(d map[string]any) any { return d["metadata"].(map[string]any)["resourceVersion"] }; version(want) != version(got) {
			return fmt.Errorf("at the versions %v and %v", version(want), version(got))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s differs (-kube-apiserver +Keelson):\n%s", path, diff)
		}
		return nil
	})
}

// inTheWay matches the samples that would get other samples refused.
var inTheWay = regexp.MustCompile(`admissionregistration|/services/|limitranges|resourcequotas|ipaddresses|servicecidrs`)

func testEveryKind(t *testing.T, reference, keelson server, version string) {
	const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	harness.Must(keelson.post(t, definitions, widgets))(t)
	harness.Eventually(t, "the CRD", func() error {
		_, err := reference.get(t, "/apis/example.com/v1/widgets")
		return err
	})
	sameOn(t, reference, keelson, definitions+"/widgets.example.com")
	sameOn(t, reference, keelson, "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:node")
	sameOn(t, reference, keelson, "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/rolebindings/system:controller:token-cleaner")
	for _, sample := range samples(t) {
		if version == "1.33" && (strings.Contains(sample[0], "resource.k8s.io") || strings.Contains(sample[0], "volumeattributesclasses")) {
			continue // That release has them only in beta.
		}
		path := sample[0] + "/" + harness.Must(reference.post(t, sample[0], sample[1]))(t)
		sameOn(t, reference, keelson, path)
		label := []byte(`{"metadata":{"labels":{"written-by":"keelson"}}}`)
		if answer, err := keelson.RESTClient().Patch(types.MergePatchType).AbsPath(path).Body(label).DoRaw(t.Context()); err != nil {
			t.Errorf("%s: %v: %s", path, err, answer)
		}
		sameOn(t, reference, keelson, path)
		if inTheWay.MatchString(path) {
			harness.Must(keelson.RESTClient().Delete().AbsPath(path).DoRaw(t.Context()))(t)
		}
	}
}

// testCounter raises one number through all servers at once. After each write, the next server must show no less.
func testCounter(t *testing.T, servers []server) {
	const raises = 15
	harness.Must(servers[1].add(t, "counter"))(t)
	read := func(s server) (*corev1.ConfigMap, int, error) {
		list, err := s.configMaps().List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=counter"})
		if err != nil || len(list.Items) != 1 {
			return nil, 0, fmt.Errorf("no counter: %w", err)
		}
		n, _ := strconv.Atoi(list.Items[0].Data["n"])
		return &list.Items[0], n, nil
	}
	var group errgroup.Group
	for i, s := range servers {
		group.Go(func() error {
			for done := 0; done < raises; {
				counter, n, err := read(s)
				if err != nil {
					return err
				}
				counter.Data = map[string]string{"n": strconv.Itoa(n + 1)}
				if _, err := s.configMaps().Update(t.Context(), counter, metav1.UpdateOptions{}); apierrors.IsConflict(err) {
					continue
				} else if err != nil {
					return err
				}
				done++
				if _, seen, err := read(servers[(i+1)%len(servers)]); err != nil || seen <= n {
					return fmt.Errorf("read %d after writing %d: %w", seen, n+1, err)
				}
			}
			return nil
		})
	}
	harness.Check(t, group.Wait())
	if _, n, err := read(servers[0]); n != raises*len(servers) {
		t.Errorf("the counter is at %d (%v)", n, err)
	}
}

// testAllocations takes most of the node ports, so that picks collide.
func testAllocations(t *testing.T, servers []server) {
	const each = 10
	var group errgroup.Group
	for _, s := range servers {
		group.Go(func() error {
			for made := 0; made < each; {
				_, err := s.CoreV1().Services("kube-public").Create(t.Context(), &corev1.Service{
					ObjectMeta: metav1.ObjectMeta{GenerateName: "s-"},
					Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}},
				}, metav1.CreateOptions{})
				if err != nil {
					return err
				}
				made++
			}
			return nil
		})
	}
	harness.Check(t, group.Wait())
	addresses, ports := sets.New[string](), sets.New[int32]()
	services := harness.Must(servers[1].CoreV1().Services("kube-public").List(t.Context(), metav1.ListOptions{}))(t).Items
	for _, s := range services {
		addresses.Insert(s.Spec.ClusterIP)
		ports.Insert(s.Spec.Ports[0].NodePort)
	}
	if want := each * len(servers); len(addresses) != want || len(ports) != want {
		t.Errorf("%d Services have %d addresses and %d ports", want, len(addresses), len(ports))
	}
	for i, s := range servers { // Each refuses what the others gave out.
		for _, taken := range services[:6] {
			again := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "again"}, Spec: taken.Spec}
			if i%2 == 0 {
				again.Spec.ClusterIP, again.Spec.ClusterIPs = "", nil
			}
			if _, err := s.CoreV1().Services("kube-public").Create(t.Context(), again, metav1.CreateOptions{}); !apierrors.IsInvalid(err) {
				t.Fatalf("server %d took %v again: %v", i, again.Spec, err)
			}
		}
	}
}

func testDuties(t *testing.T, reference, first, second server) {
	wantBehindService := func(s server, want ...string) {
		t.Helper()
		harness.Eventually(t, "the kubernetes Service's endpoints", func() error {
			slice, err := s.DiscoveryV1().EndpointSlices("default").Get(t.Context(), "kubernetes", metav1.GetOptions{})
			if err != nil {
				return err
			}
			var got []string
			for _, endpoint := range slice.Endpoints {
				got = append(got, endpoint.Addresses...)
			}
			if !slices.Equal(got, want) {
				return fmt.Errorf("got %v, want %v", got, want)
			}
			return nil
		})
	}
	wantBehindService(first, "192.0.2.1", "192.0.2.2", "192.0.2.3")
	// Servers that disagreed on a field would write it in turn, each of them every 10 s.
	versions := func() [2]string {
		return [2]string{
			harness.Must(first.CoreV1().Endpoints("default").Get(t.Context(), "kubernetes", metav1.GetOptions{}))(t).ResourceVersion,
			harness.Must(first.DiscoveryV1().EndpointSlices("default").Get(t.Context(), "kubernetes", metav1.GetOptions{}))(t).ResourceVersion,
		}
	}
	agreed := versions()
	time.Sleep(12 * time.Second)
	if now := versions(); now != agreed {
		t.Errorf("the Endpoints and the EndpointSlice went from the versions %v to %v", agreed, now)
	}
	identities := harness.Must(first.CoordinationV1().Leases("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: "apiserver.kubernetes.io/identity=kube-apiserver"}))(t)
	if len(identities.Items) != 1 {
		t.Errorf("servers on one machine share an identity, but there are %d", len(identities.Items))
	}

	if code := second.Signal(syscall.SIGTERM); code != 0 {
		t.Errorf("the exit code is %d", code)
	}
	wantBehindService(first, "192.0.2.1", "192.0.2.2")
	// The address of a server that dies goes when its lease expires.
	first.Kill()
	wantBehindService(reference, "192.0.2.1")
	for line := range strings.Lines(reference.Log()) {
		// Any server that comes or goes writes the same objects, and kube-apiserver doesn't retry a conflict.
		if strings.Contains(line, "unable to sync kubernetes service") && !strings.Contains(line, "the object has been modified") {
			t.Errorf("kube-apiserver failed at its duties: %s", line)
		}
	}
}
