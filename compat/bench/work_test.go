package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/compat/harness"
)

// BenchmarkWork measures jobs whose objects differ, so that no memo flatters them.
func BenchmarkWork(b *testing.B) {
	t := newTable("Figure", "References", "Keelson", "Ratio", "Goal")
	part(b, "platform", func(b *testing.B) {
		reference, keelson := onBoth(b, installPlatform)
		t.compare("Install a platform of 666 objects, CPU", "s", reference.install.Seconds(), keelson.install.Seconds(), "0.3")
		t.compare("Apply it again, CPU", "s", reference.again.Seconds(), keelson.again.Seconds(), "0.2")
		t.compare("Memory then, with discovery and OpenAPI fetched", "MiB", reference.memory, keelson.memory, "0.25")
	})
	part(b, "secrets", func(b *testing.B) {
		reference, keelson := onBoth(b, listSecrets)
		t.compare("Heap growth in 20 lists at once of 200 MB of Secrets", "MiB", reference, keelson, "128 MiB")
	})
	part(b, "objects", func(b *testing.B) {
		reference, keelson := onBoth(b, func(s *subject) float64 { return holdObjects(s, "/apis/"+group+"/v1", "things0", "Thing0") })
		t.compare("Live heap for 10,000 watched custom objects of 1 KiB", "MiB", reference, keelson, "50 MiB")
		plainReference, plain := onBoth(b, func(s *subject) float64 { return holdObjects(s, "/api/v1", "configmaps", "ConfigMap") })
		t.add("That, over the same for ConfigMaps", rounded(reference/plainReference, 3), rounded(keelson/plain, 3), "", "1.5")
	})
	part(b, "crds", func(b *testing.B) {
		reference, keelson := onBoth(b, postManyCRDs)
		t.compare("Serve 700 CRDs posted at once", "s", reference.served.Seconds(), keelson.served.Seconds(), "10 s")
		t.compare("p99 of another get meanwhile", "ms", reference.p99, keelson.p99, "100 ms")
	})
	report(b, "work", t)
}

type platformCost struct {
	install, again time.Duration
	memory         float64
}

func installPlatform(s *subject) (cost platformCost) {
	manifests := harness.RealPlatform(s.b)
	last := len(manifests) - 1 // The webhooks have no backends, and would refuse a second apply.
	cost.install = s.cpuOf(func() { s.Install(manifests[:last]...) })
	cost.again = s.cpuOf(func() { s.Install(manifests[:last]...) })
	cost.install += s.cpuOf(func() { s.Install(manifests[last]) })

	s.Kubectl("api-resources")
	var index struct {
		Paths map[string]struct{ ServerRelativeURL string }
	}
	harness.Check(s.b, json.Unmarshal([]byte(s.Kubectl("get", "--raw", "/openapi/v3")), &index))
	for _, document := range index.Paths {
		harness.Check(s.b, s.admin.send(http.MethodGet, document.ServerRelativeURL, asJSON, nil))
	}
	harness.Check(s.b, s.admin.send(http.MethodGet, "/openapi/v2", asJSON, nil))
	time.Sleep(settle)
	cost.memory = s.usage().resident
	return cost
}

func listSecrets(s *subject) (growth float64) {
	const secrets, size, lists = 400, 500_000, 20
	const path = "/api/v1/namespaces/default/secrets"
	harness.Check(s.b, each(secrets, 4, func(i int) error {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}).Read(data) // It never fails.
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("secret-", i)}, Data: map[string][]byte{"data": data}}
		return s.admin.write(http.MethodPost, path, secret, nil)
	}))
	return s.heapGrowth(func() error {
		return each(lists, lists, func(i int) error {
			got, err := s.admin.copyAnswer(io.Discard, http.MethodGet, path, []string{asJSON, asProtobuf}[i%2], nil)
			if err == nil && got < secrets*size {
				err = fmt.Errorf("a list of the Secrets has only %d bytes", got)
			}
			return err
		})
	})
}

const (
	group    = "bench.example"
	crdsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
)

// postCRD makes a kind whose schema is its own, and waits until it is served.
func postCRD(c *client, i int) error {
	var fields []string
	for field := range 20 {
		fields = append(fields, fmt.Sprintf(`"field%d": {"type": "string", "description": "Field %[1]d of kind %d.", "maxLength": %d}`, field, i, 2000+i))
	}
	err := c.send(http.MethodPost, crdsPath, asJSON, fmt.Appendf(nil, `{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "things%d.%s"},
		"spec": {"group": %[2]q, "scope": "Namespaced", "names": {"plural": "things%[1]d", "kind": "Thing%[1]d"},
			"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema":
				{"type": "object", "properties": {"data": {"type": "object", "properties": {%[3]s}}}}}}]}}`, i, group, strings.Join(fields, ",")))
	for err == nil {
		err = c.send(http.MethodGet, fmt.Sprintf("/apis/%s/v1/things%d", group, i), asJSON, nil)
		if r, refused := errors.AsType[*refusal](err); !refused || r.code != http.StatusNotFound && r.code != http.StatusTooManyRequests {
			break
		}
		time.Sleep(250 * time.Millisecond)
		err = nil
	}
	return err
}

// holdObjects returns by how much 10,000 watched objects grow the API server's live heap.
func holdObjects(s *subject, prefix, plural, kind string) float64 {
	const objects, fields, fieldSize = 10_000, 8, 128
	harness.Check(s.b, postCRD(s.admin, 0))
	path := prefix + "/namespaces/default/" + plural
	apiVersion := strings.TrimPrefix(strings.TrimPrefix(prefix, "/apis/"), "/api/")
	harness.Check(s.b, s.admin.send(http.MethodGet, path, asJSON, nil))
	before := liveHeap(s)

	var work errgroup.Group
	work.Go(func() error { return watchFor(s.admin, path, objects) })
	harness.Check(s.b, each(objects, 32, func(i int) error {
		random, data := rand.New(rand.NewPCG(1, uint64(i))), map[string]string{}
		for _, field := range random.Perm(20)[:fields] {
			data[fmt.Sprint("field", field)] = word(random, fieldSize)
		}
		body, err := json.Marshal(struct {
			metav1.TypeMeta
			Metadata metav1.ObjectMeta `json:"metadata"`
			Data     map[string]string `json:"data"`
		}{metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}, metav1.ObjectMeta{Name: fmt.Sprint("object-", i)}, data})
		return errors.Join(err, s.admin.send(http.MethodPost, path, asJSON, body))
	}))
	harness.Check(s.b, work.Wait())
	return liveHeap(s) - before
}

// watchFor returns after so many events, and leaves the watch open. It resumes one that the server ends for being slow.
func watchFor(c *client, path string, events int) error {
	var event struct {
		Object struct {
			Metadata struct{ ResourceVersion string }
		}
	}
	for events > 0 {
		stream, err := c.open(http.MethodGet, path+"?watch=true&resourceVersion="+event.Object.Metadata.ResourceVersion, asJSON, nil)
		if err != nil {
			return err
		}
		for decoder := json.NewDecoder(stream); events > 0 && decoder.Decode(&event) == nil; {
			events--
		}
	}
	return nil
}

// liveHeap asks the API server's profiler to collect the garbage, and returns what is left, in MiB.
func liveHeap(s *subject) float64 {
	var profile bytes.Buffer
	harness.Must(s.admin.copyAnswer(&profile, http.MethodGet, "/debug/pprof/heap?gc=1&debug=1", asJSON, nil))(s.b)
	_, figure, _ := strings.Cut(profile.String(), "# HeapAlloc = ")
	var live float64
	harness.Must(fmt.Sscan(figure, &live))(s.b)
	return live / mebibyte
}

type crdBurst struct {
	served time.Duration
	p99    float64
}

func postManyCRDs(s *subject) (burst crdBurst) {
	const crds = 700
	bystander, began := newClient(s.b, s.Config), time.Now()
	posting, posted := context.WithCancel(s.b.Context())
	var gets latencies
	var work errgroup.Group
	work.Go(func() error {
		return paced(posting, 20*time.Millisecond, &gets, func(int) error {
			return bystander.send(http.MethodGet, "/api/v1/namespaces/default", asJSON, nil)
		})
	})
	posters := make([]*client, 8) // Each connection has a limit on streams.
	for i := range posters {
		posters[i] = newClient(s.b, s.Config)
	}
	err := each(crds, crds, func(i int) error { return postCRD(posters[i%len(posters)], i) })
	burst.served = time.Since(began)
	posted()
	harness.Check(s.b, errors.Join(err, work.Wait()))
	burst.p99 = gets.p99()
	return burst
}
