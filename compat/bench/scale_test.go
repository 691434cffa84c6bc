package bench

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/pki"
)

var (
	fullNodes   = flag.Int("nodes", 5000, "the nodes of the full-size cluster: a multiple of 1,000")
	podsPerNode = flag.Int("pods-per-node", 30, "the Pods of each simulated node")
	steadyFor   = flag.Duration("steady", time.Minute, "how long a simulated cluster runs")
)

const (
	renewEvery = 10 * time.Second
	// The rates are the same at every size.
	changeEvery, getEvery, namespaceListEvery, clusterListEvery = 20 * time.Millisecond, 50 * time.Millisecond, 2 * time.Second, 20 * time.Second

	leasesPath = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
)

// scaleFigures are in the units that BenchmarkScale gives them.
type scaleFigures struct {
	createCPU, statusCPU                            float64
	cpu, renew, change, get, namespaceList, allList float64
	peak, ready, relisted                           float64
}

// BenchmarkScale simulates the largest cluster that Kubernetes supports, and one of a tenth of that size.
func BenchmarkScale(b *testing.B) {
	var files syscall.Rlimit
	harness.Check(b, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	if need := uint64(*fullNodes) * 11 / 5; files.Max < need { // Clients get under half of the limit, and the other nodes would wait for good.
		b.Fatalf("%d nodes need a limit of %d open files, and it is %d", *fullNodes, need, files.Max)
	}
	var reference, tenth, full scaleFigures
	part(b, "tenth", func(b *testing.B) {
		reference, tenth = onBoth(b, func(s *subject) scaleFigures { return simulate(s, *fullNodes/10) })
	})
	part(b, "full", func(b *testing.B) { full = simulate(startKeelson(b, largeQuota), *fullNodes) })
	t := newTable("Figure", fmt.Sprintf("References, %d nodes", *fullNodes/10), fmt.Sprintf("Keelson, %d nodes", *fullNodes/10),
		fmt.Sprintf("Keelson, %d nodes", *fullNodes), "Goal")
	row := func(name, unit, goal string, of func(scaleFigures) float64) {
		t.add(name, amount(of(reference), unit), amount(of(tenth), unit), amount(of(full), unit), goal)
	}
	row("Renew a Lease, p99", "ms", "1 s", func(f scaleFigures) float64 { return f.renew })
	row("Change a Pod, p99", "ms", "1 s", func(f scaleFigures) float64 { return f.change })
	row("Get a Pod, p99", "ms", "1 s", func(f scaleFigures) float64 { return f.get })
	row("List a namespace's 3,000 Pods, p99", "ms", "5 s", func(f scaleFigures) float64 { return f.namespaceList })
	row("List all Pods, p99", "ms", "30 s", func(f scaleFigures) float64 { return f.allList })
	row("Highest memory", "MiB", "1536 MiB", func(f scaleFigures) float64 { return f.peak })
	row("CPU while it runs", "ms/s", "", func(f scaleFigures) float64 { return f.cpu })
	row("CPU to create a Pod", "µs", "", func(f scaleFigures) float64 { return f.createCPU })
	row("CPU for a node to report it running", "µs", "", func(f scaleFigures) float64 { return f.statusCPU })
	row("From `kill -9` to ready (etcd stays up)", "s", "", func(f scaleFigures) float64 { return f.ready })
	row("Until every node has listed its Pods again", "s", "", func(f scaleFigures) float64 { return f.relisted })
	report(b, "scale", t)
}

// A cluster is a subject with simulated nodes.
type cluster struct {
	*subject
	nodes []*node
}

// A node has a connection and an identity of its own.
type node struct {
	*client
	name  string
	lease atomic.Pointer[coordinationv1.Lease]
	// unseen is the changes that it has made, less those that its watch has delivered.
	unseen atomic.Int64
}

func (c *cluster) pods() int { return len(c.nodes) * *podsPerNode }

func simulate(s *subject, nodes int) (f scaleFigures) {
	c := &cluster{subject: s, nodes: make([]*node, nodes)}
	c.fill(&f)
	c.run(&f)
	f.peak = s.usage().peak

	began := time.Now()
	s.Restart()
	f.ready = time.Since(began).Seconds()
	harness.Check(s.b, each(nodes, 16, c.follow))
	f.relisted, f.peak = time.Since(began).Seconds(), max(f.peak, s.usage().peak)
	return f
}

// fill makes the nodes and their Pods, and has the nodes report those as running.
func (c *cluster) fill(f *scaleFigures) {
	perPod := func(do func(i int) error) float64 {
		return float64(c.cpuOf(func() { harness.Check(c.b, each(c.pods(), 64, do)) }).Microseconds()) / float64(c.pods())
	}
	c.makeNamespaces(c.pods())
	c.register()
	f.createCPU = perPod(func(i int) error { return c.admin.write(http.MethodPost, podsPath(i), newPod(i, len(c.nodes)), nil) })
	harness.Check(c.b, each(len(c.nodes), 16, c.follow))
	f.statusCPU = perPod(func(i int) error { return c.report(i, 0) })
}

func (s *subject) makeNamespaces(pods int) {
	for i := 0; i < pods; i += podsPerNamespace {
		name := namespaceOf(i)
		harness.Check(s.b, s.admin.write(http.MethodPost, "/api/v1/namespaces", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil))
		err := s.admin.write(http.MethodPost, "/api/v1/namespaces/"+name+"/serviceaccounts", &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, nil)
		if r, refused := errors.AsType[*refusal](err); !refused || r.code != http.StatusConflict { // Housekeeping may be first.
			harness.Check(s.b, err)
		}
	}
}

// register has each node make its Node and its Lease.
func (c *cluster) register() {
	authority := harness.Must(pki.OpenAuthority(filepath.Join(c.Dir, "pki", "ca.crt"), filepath.Join(c.Dir, "pki", "ca.key")))(c.b)
	for i := range c.nodes {
		identity := harness.Must(authority.IssueClient("system:node:"+nodeName(i), "system:nodes"))(c.b)
		config := rest.CopyConfig(c.Config)
		config.CertData, config.KeyData = identity.Cert, identity.Key
		c.nodes[i] = &node{client: newClient(c.b, config), name: nodeName(i)}
	}
	harness.Check(c.b, each(len(c.nodes), 16, func(i int) error {
		n, lease := c.nodes[i], &coordinationv1.Lease{}
		if err := n.write(http.MethodPost, "/api/v1/nodes", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name}}, nil); err != nil {
			return err
		}
		defer n.lease.Store(lease)
		return n.write(http.MethodPost, leasesPath, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: n.name},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &n.name, LeaseDurationSeconds: new(int32(40))},
		}, lease)
	}))
}

// follow has a node list its Pods and watch them, as a kubelet does.
func (c *cluster) follow(i int) error {
	n := c.nodes[i]
	path := "/api/v1/pods?fieldSelector=spec.nodeName%3D" + n.name + "&resourceVersion="
	own, err := n.listMetadata(path + "0")
	if err != nil {
		return err
	}
	if len(own.Items) != *podsPerNode {
		return fmt.Errorf("%s lists %d Pods, want %d", n.name, len(own.Items), *podsPerNode)
	}
	stream, err := n.open(http.MethodGet, path+own.ResourceVersion+"&watch=true", asProtobuf, nil)
	if err != nil {
		return err
	}
	go func() { // It ends with the server. An event that is lost shows in the count.
		defer func() { _ = stream.Close() }()
		var size uint32
		for binary.Read(stream, binary.BigEndian, &size) == nil {
			if _, err := io.CopyN(io.Discard, stream, int64(size)); err == nil {
				n.unseen.Add(-1)
			}
		}
	}()
	return nil
}

// report has a Pod's node patch its status.
func (c *cluster) report(i int, restarts int32) error {
	patch, err := json.Marshal(map[string]corev1.PodStatus{"status": runningStatus(newPod(i, len(c.nodes)), i, restarts)})
	if err != nil {
		return err
	}
	n := c.nodes[i%len(c.nodes)]
	n.unseen.Add(1)
	return n.send(http.MethodPatch, podsPath(i)+"/"+podName(i)+"/status", asPatch, patch)
}

func (n *node) renew() error {
	lease, renewed := n.lease.Load().DeepCopy(), &coordinationv1.Lease{}
	lease.Spec.RenewTime = new(metav1.NowMicro())
	defer n.lease.Store(renewed)
	return n.write(http.MethodPut, leasesPath+"/"+n.name, lease, renewed)
}

// run keeps the cluster busy, and checks that every change has reached its node and no other.
func (c *cluster) run(f *scaleFigures) {
	ctx, cancel := context.WithTimeout(c.b.Context(), *steadyFor)
	defer cancel()
	scattered := func(i int) int { return i * 7919 % c.pods() }
	lister := newClient(c.b, c.Config)
	var renewals, changes, gets, namespaceLists, allLists latencies
	var load errgroup.Group
	start := func(interval time.Duration, took *latencies, call func(i int) error) {
		load.Go(func() error { return paced(ctx, interval, took, call) })
	}
	before := c.usage().cpu
	start(renewEvery/time.Duration(len(c.nodes)), &renewals, func(i int) error { return c.nodes[i%len(c.nodes)].renew() })
	start(changeEvery, &changes, func(i int) error { return c.report(scattered(i), int32(1+i/c.pods())) })
	start(getEvery, &gets, func(i int) error {
		return c.admin.send(http.MethodGet, podsPath(scattered(i))+"/"+podName(scattered(i)), asProtobuf, nil)
	})
	start(namespaceListEvery, &namespaceLists, func(i int) error { return lister.send(http.MethodGet, podsPath(scattered(i)), asProtobuf, nil) })
	start(clusterListEvery, &allLists, func(int) error { return lister.send(http.MethodGet, "/api/v1/pods", asProtobuf, nil) })
	harness.Check(c.b, load.Wait())
	f.cpu = float64((c.usage().cpu - before).Milliseconds()) / steadyFor.Seconds()
	f.renew, f.change, f.get, f.namespaceList, f.allList = renewals.p99(), changes.p99(), gets.p99(), namespaceLists.p99(), allLists.p99()
	harness.Eventually(c.b, "the nodes' events", func() error {
		for _, n := range c.nodes {
			if unseen := n.unseen.Load(); unseen != 0 {
				return fmt.Errorf("%s saw %d changes more than it made", n.name, -unseen)
			}
		}
		return nil
	})
}
