package housekeeping

import (
	"fmt"
	"log/slog"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// BenchmarkInventory times what happens under the inventory's lock when a dependent with many owner references comes and goes,
// and a CRD changes in between. It is linear if ns/item is the same for both sizes.
func BenchmarkInventory(b *testing.B) {
	for name, reference := range map[string]func(n string) metav1.OwnerReference{
		"one-owner": func(string) metav1.OwnerReference {
			return metav1.OwnerReference{APIVersion: "a/v1", Kind: "Thing", Name: "owner", UID: "owner"}
		},
		"one-uid": func(n string) metav1.OwnerReference {
			return metav1.OwnerReference{APIVersion: "a/v1", Kind: n, Name: "owner", UID: "owner"}
		},
		"distinct": func(n string) metav1.OwnerReference {
			return metav1.OwnerReference{APIVersion: "a/v1", Kind: "Thing", Name: n, UID: types.UID(n)}
		},
	} {
		for _, size := range []int{2_000, 20_000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				inv := newInventory(nil, nil)
				c := collectGarbage(&house{inventory: inv, log: slog.New(slog.DiscardHandler)})
				inv.controllers, inv.kinds = []controller{c}, map[kindName]*resource{}
				things := &kind.Kind{}
				things.Group, things.Version, things.Kind, things.Custom = "a", "v1", "Thing", &kind.Custom{}
				r := inv.resourceFor(&kind.Catalog{}, &kind.Resource{Versions: []*kind.Kind{things}})
				owner, dependent := &metav1.ObjectMeta{UID: "owner", DeletionTimestamp: new(metav1.Now())}, &metav1.ObjectMeta{UID: "dependent"}
				for i := range size {
					owner.Finalizers = append(owner.Finalizers, fmt.Sprint("example.com/", i))
					dependent.OwnerReferences = append(dependent.OwnerReferences, reference(fmt.Sprint(i)))
				}
				inv.record(nil, sighting{address{r, "", "owner"}, readerOf(owner)})
				for b.Loop() {
					inv.tell(inv.record(nil, sighting{address{r, "", "dependent"}, readerOf(dependent)}))
					c.served(r)
					inv.tell(inv.record(nil, sighting{address: address{r, "", "dependent"}}))
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/item")
			})
		}
	}
}
