package registry_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
)

const testQuota = 4 << 20

func sized(name string, size int) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"n": "0", "filler": strings.Repeat("x", size)}}
}

func TestHistoryAloneNeverStopsWrites(t *testing.T) {
	for _, livePercent := range []int{0, 75, 92} {
		t.Run(fmt.Sprint(livePercent, "% live"), func(t *testing.T) {
			p := start(t, registry.Config{Backend: registrytest.NewBackendWithQuota(t, testQuota)}, 0)
			for i := range livePercent {
				must.Get(p.Create(t.Context(), ref(""), sized(fmt.Sprint("live-", i), testQuota/100-500)))
			}
			must.Get(p.Create(t.Context(), ref(""), sized("busy", testQuota/100)))
			for i := 0; i < 250 && !t.Failed(); i++ {
				p.edit("busy", increment)
			}
		})
	}
}

func TestAnotherClientsHistoryIsCompactedForARefusedWrite(t *testing.T) {
	backend := registrytest.NewBackendWithQuota(t, testQuota)
	p, other := start(t, registry.Config{Backend: backend}, 0), storage.New(backend, "/other")
	for put := (storage.Put{Key: "/other/a", Value: make([]byte, testQuota/20)}); ; {
		outcome, err := other.Put(t.Context(), put)
		if storage.IsFull(err) {
			break
		}
		put.Revision = must.Get(outcome, err).Revision
	}
	p.create("a")
}

func TestAFullStoreSaysWhatFillsIt(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		p := start(t, registry.Config{Backend: registrytest.NewBackendWithQuota(t, testQuota)}, 0)
		var err error
		for i := 0; err == nil; i++ {
			_, err = p.Create(t.Context(), ref(""), sized(fmt.Sprint("live-", i), testQuota/20))
		}
		for _, want := range []string{"database space exceeded", "of its quota of 4.0 MiB", "configmaps (3.8 MiB)", "delete objects"} {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%q lacks %q", err, want)
			}
		}
		if largest := p.Largest(t.Context()); len(largest) != 1 || largest[0].Resource != "configmaps" || largest[0].Namespace != "ns" {
			t.Errorf("the largest are %v", largest)
		}
		if p.CheckSpace(t.Context(), 0) == nil {
			t.Error("the full store passes for ready")
		}
		for i := range 10 {
			must.Do(p.Delete(t.Context(), ref(fmt.Sprint("live-", i)), nil))
		}
		_ = p.CheckSpace(t.Context(), 0) // A probe alone, with no write, makes room.
		time.Sleep(5 * time.Second)
		if err := p.CheckSpace(t.Context(), 0); err != nil || len(p.Largest(t.Context())) > 0 {
			t.Errorf("after the deletes: %v", err)
		}
		p.create("a")
	})
}

func TestAFullStoreLetsDeletionsThrough(t *testing.T) {
	p := start(t, registry.Config{Backend: registrytest.NewBackendWithQuota(t, testQuota)}, 0)
	fill := func(prefix string) (count int) {
		for ; ; count++ {
			held := sized(fmt.Sprint(prefix, count), testQuota/20)
			held.Finalizers = []string{"example.com/a", "example.com/b"}
			if _, err := p.Create(t.Context(), ref(""), held); err != nil {
				return count
			}
		}
	}
	update := func(name string, change func(*corev1.ConfigMap)) error {
		_, err := kind.Update(t.Context(), p, ref(name), func(c *corev1.ConfigMap) error { change(c); return nil })
		return err
	}
	count := fill("live-")
	for i := range count {
		must.Do(p.Delete(t.Context(), ref(fmt.Sprint("live-", i)), nil))
	}
	if more := fill("more-"); more > 0 {
		t.Errorf("the full store took %d more objects", more)
	}
	if err := update("live-0", func(c *corev1.ConfigMap) { c.Data["filler"] += "x" }); err == nil || !strings.Contains(err.Error(), "the store is full") {
		t.Errorf("growing an object that is being deleted gave %v", err)
	}
	for range 2 {
		for i := range count {
			must.Do(update(fmt.Sprint("live-", i), func(c *corev1.ConfigMap) { c.Finalizers = c.Finalizers[1:] }))
		}
	}
	p.wantGone("live-0")
	p.create("a")
}

func TestAnOverdraftIsBounded(t *testing.T) {
	store := storage.New(registrytest.NewBackendWithQuota(t, testQuota), "/registry")
	const size = testQuota / 50
	for written := 0; ; written += size {
		_, err := store.Put(t.Context(), storage.Put{Key: fmt.Sprint("/registry/", written), Value: make([]byte, size), Deleting: true})
		if storage.IsFull(err) && written > testQuota {
			return
		}
		if err != nil || written > testQuota+testQuota/10 {
			t.Fatalf("after %d bytes: %v", written, err)
		}
	}
}
