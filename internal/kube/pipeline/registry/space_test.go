package registry_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
