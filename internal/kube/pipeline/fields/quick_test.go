package fields

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/must"
)

var seeds = flag.Uint64("seeds", 25, "how many random histories to write to each kind")

// A history is random writes to one object by a few managers.
type history struct {
	dice
	t       *testing.T
	ours    *Manager
	library *Manager
	live    kind.Object
	applied map[string]any
	// tally counts the writes of each sort, and how many of them were quick.
	tally map[string]int
}

func TestQuickWayGivesTheLibrarysAnswer(t *testing.T) {
	for _, res := range []*kind.Resource{
		builtin[*corev1.Pod](corev1.SchemeGroupVersion), builtin[*corev1.Service](corev1.SchemeGroupVersion),
		builtin[*corev1.Secret](corev1.SchemeGroupVersion), builtin[*appsv1.Deployment](appsv1.SchemeGroupVersion),
		builtin[*appsv1.ControllerRevision](appsv1.SchemeGroupVersion), builtin[*coordinationv1.Lease](coordinationv1.SchemeGroupVersion), widgets(t),
	} {
		t.Run(res.Stored().Kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				main, mainLibrary := managers(res, "", "status")
				status, statusLibrary := managers(res, "status", "spec", "metadata.labels")
				tally := map[string]int{}
				for seed := range *seeds {
					h := history{dice: dice{rand.New(rand.NewPCG(seed, 0)), main.quick().empty.Schema()}, t: t, applied: map[string]any{}, tally: tally}
					for step := range 14 {
						h.ours, h.library = main, mainLibrary
						if h.live != nil && h.IntN(4) == 0 {
							h.ours, h.library = status, statusLibrary
						}
						pick(h.dice, h.update, h.apply)(fmt.Sprintf("seed %d, step %d", seed, step), pick(h.dice, "one", "two", "kubectl", ""))
						time.Sleep(time.Duration(h.IntN(2)) * time.Second)
					}
				}
				t.Log(tally)
				for _, sort := range []string{"update", "apply"} {
					if tally["quick "+sort]*4 < tally[sort] {
						t.Errorf("too few writes took the quick way to prove anything: %v", tally)
					}
				}
			})
		})
	}
}

// After a store is restored, a CRD can reach a generation that it has had before, with another schema.
func TestWhatIsKnownOfOneSchemaIsNotTakenForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		granular, _ := managers(widgets(t, func(s *spec.Schema) {
			delete(s.Properties["spec"].Properties["whole"].Extensions, "x-kubernetes-map-type")
		}), "")
		widget := func(size int) kind.Object {
			return parseYAML[*unstructured.Unstructured](t, fmt.Appendf(nil,
				"{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {size: %d, whole: {a: b}}}", size))
		}
		live := granular.Update(nil, widget(1), "one")
		granular.Update(live, widget(2), "two")
		ours, library := managers(widgets(t), "")
		if got, want := ours.Update(live, widget(2), "two"), library.Update(live, widget(2), "two"); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
	})
}

func (h *history) vary(base any, drops bool) *unstructured.Unstructured {
	tree := h.roll(h.ours.quick().empty.TypeRef(), 0)
	if base != nil {
		tree = h.cross(base, tree, drops)
	}
	obj := &unstructured.Unstructured{Object: tree.(map[string]any)}
	obj.SetGroupVersionKind(h.ours.objects.kind.GVK())
	obj.SetName("a")
	obj.SetUID("")
	return obj
}

func (h *history) liveOrEmpty() kind.Object {
	if h.live == nil {
		return h.ours.objects.empty()
	}
	return h.live
}

func (h *history) update(where, manager string) {
	var base any
	if h.live != nil {
		base = must.Get(runtime.DefaultUnstructuredConverter.ToUnstructured(withoutEntries(h.live)))
	}
	obj := must.Get(h.ours.objects.decode(h.vary(base, true), h.ours.objects.kind))
	if _, misfit := h.ours.objects.ObjectToTyped(obj, typed.AllowDuplicates); misfit != nil {
		return
	}
	if entries := clone(h.liveOrEmpty()).GetManagedFields(); len(entries) > 0 {
		obj.SetManagedFields(pick(h.dice, nil, nil, nil, nil, entries, entries, entries, entries, entries, entries[1:], append(entries, entries[0]), []metav1.ManagedFieldsEntry{{}}))
	}
	before := clone(h.liveOrEmpty())
	h.count("update", h.ours.quick().update(h.liveOrEmpty(), clone(obj), manager))
	h.settle(where, before, h.ours.Update(h.live, clone(obj), manager), h.library.Update(h.live, obj, manager))
}

func (h *history) apply(where, manager string) {
	patch, force := h.vary(h.applied[manager], h.IntN(4) == 0), h.IntN(3) > 0
	if last, ok := h.applied[manager].(map[string]any); ok && h.IntN(4) == 0 {
		patch.Object = last
	}
	before := clone(h.liveOrEmpty())
	want, wantErr := h.library.Apply(h.live, patch.DeepCopy(), manager, force)
	got, err := h.ours.Apply(h.live, patch.DeepCopy(), manager, force)
	if (err == nil) != (wantErr == nil) {
		h.t.Fatalf("%s: got error %v, want %v", where, err, wantErr)
	}
	if err == nil {
		_, quick := h.ours.quick().apply(h.liveOrEmpty(), patch, manager, force)
		h.count("apply", quick)
		h.applied[manager] = patch.Object
		h.settle(where, before, got, want)
	}
}

func (h *history) count(sort string, quick bool) {
	h.tally[sort]++
	if quick {
		h.tally["quick "+sort]++
	}
}

func (h *history) settle(where string, before, got, want kind.Object) {
	if !reflect.DeepEqual(before, h.liveOrEmpty()) {
		h.t.Fatalf("%s: the live object was changed", where)
	}
	if got, want := must.Get(json.Marshal(got)), must.Get(json.Marshal(want)); string(got) != string(want) {
		h.t.Fatalf("%s:\nlive %s\n got %s\nwant %s", where, must.Get(json.Marshal(before)), got, want)
	}
	if _, misfit := h.ours.objects.ObjectToTyped(want, typed.AllowDuplicates); misfit == nil {
		h.live = want
		h.live.SetUID("u")
	}
}

func clone(obj kind.Object) kind.Object { return obj.DeepCopyObject().(kind.Object) }
