package crd

import (
	"fmt"
	"reflect"
	"sync"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
)

type rig struct {
	*testing.T
	*Controller
}

func startRig(t *testing.T, builtin ...*kind.Resource) rig {
	c := New(Config{})
	r := rig{t, c}
	r.must(c.Start(registrytest.Start(t, append(builtin, c.Resource())...), nil))
	t.Cleanup(c.Close)
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("never happened:", what)
		}
	}
}

func (r rig) create(obj *crd) *crd {
	r.Helper()
	created, err := r.api.Create(r.Context(), kind.Ref{Resource: crdResource}, obj)
	r.must(err)
	return created.(*crd)
}

func (r rig) update(ref kind.Ref, change func(*crd)) {
	r.Helper()
	_, err := kind.Update(r.Context(), r.api, ref, func(obj *crd) error { change(obj); return nil })
	r.must(err)
}

func (r rig) awaitGone(name string) {
	r.Helper()
	r.await(name+" is gone", func() bool {
		_, err := r.api.Get(r.Context(), refTo(name))
		return apierrors.IsNotFound(err)
	})
}

func newCRD(group, plural, kindName string) *crd {
	open := apiextv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	return &crd{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
		Spec: apiextv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextv1.ClusterScoped, Names: crdNames{Plural: plural, Kind: kindName},
			Versions: []apiextv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextv1.CustomResourceValidation{OpenAPIV3Schema: &apiextv1.JSONSchemaProps{
					Type: "object", Properties: map[string]apiextv1.JSONSchemaProps{"spec": open},
				}},
			}},
		},
	}
}

const widgetsName = "widgets.example.com"

var widgets = kind.Ref{Resource: schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}}

func widgetsCRD() *crd { return newCRD("example.com", "widgets", "Widget") }

func (r rig) createWidget(name string, spec map[string]any) error {
	_, err := r.api.Create(r.Context(), widgets, &object{Object: map[string]any{"metadata": map[string]any{"name": name}, "spec": spec}})
	return err
}

func (r rig) countWidgets() int {
	r.Helper()
	found, err := r.api.List(r.Context(), widgets, kind.Selector{})
	r.must(err)
	return len(found)
}

func TestAContestedKindGoesToOneCRDAtATime(t *testing.T) {
	r := startRig(t)
	const rivals = 8
	var posts sync.WaitGroup
	for i := range rivals {
		posts.Go(func() {
			if _, err := r.api.Create(t.Context(), kind.Ref{Resource: crdResource}, newCRD("example.com", fmt.Sprint("rival", i), "Prize")); err != nil {
				t.Error(err)
			}
		})
	}
	posts.Wait()
	for range rivals {
		var winners []string
		r.await("a rival is established", func() bool {
			all, err := kind.List[*crd](t.Context(), r.api, kind.Ref{Resource: crdResource}, kind.Selector{})
			r.must(err)
			for _, obj := range all {
				if isTrue(obj, apiextv1.Established) {
					winners = append(winners, obj.Name)
				}
			}
			return len(winners) > 0
		})
		if len(winners) > 1 {
			t.Fatalf("%v have the same kind", winners)
		}
		r.must(r.api.Delete(t.Context(), refTo(winners[0]), nil))
		r.awaitGone(winners[0])
	}
}

func TestARefusedCRDKeepsNoName(t *testing.T) {
	r := startRig(t)
	broken := newCRD("example.com", "broken", "Widget")
	broken.Spec.Scope = ""
	if _, err := r.api.Create(t.Context(), kind.Ref{Resource: crdResource}, broken); !apierrors.IsInvalid(err) {
		t.Fatalf("got %v, want Invalid", err)
	}
	if created := r.create(widgetsCRD()); !isTrue(created, apiextv1.Established) {
		t.Errorf("not established when the create returned: %v", created.Status.Conditions)
	}
}

func TestOnlyAChangeOfWhatIsServedReplacesTheResource(t *testing.T) {
	r := startRig(t)
	r.create(widgetsCRD())
	before := r.api.Catalog()
	r.update(refTo(widgetsName), func(obj *crd) { obj.Labels = map[string]string{"a": "b"} })
	r.update(kind.Ref{Resource: crdResource, Name: widgetsName, Subresource: "status"}, func(obj *crd) { setCondition(obj, "Other", true, "", "") })
	if r.api.Catalog() != before {
		t.Error("labels or status replaced the resource, which ends its watches")
	}
	r.update(refTo(widgetsName), func(obj *crd) { obj.Spec.Versions[0].Schema.OpenAPIV3Schema.Required = []string{"absent"} })
	if err := r.createWidget("a", nil); !apierrors.IsInvalid(err) {
		t.Errorf("the new schema was not in force when the update returned: %v", err)
	}
}

func TestAStricterSchemaLeavesObjectsReadable(t *testing.T) {
	r := startRig(t)
	r.create(widgetsCRD())
	r.must(r.createWidget("a", map[string]any{"kind": "K", "metadata": map[string]any{"name": "kept", "labels": true}}))
	r.update(refTo(widgetsName), func(obj *crd) {
		obj.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"] = apiextv1.JSONSchemaProps{
			Type: "object", XPreserveUnknownFields: new(true), XEmbeddedResource: true,
		}
	})
	got, err := kind.Get[*object](t.Context(), r.api, kind.Ref{Resource: widgets.Resource, Name: "a"})
	r.must(err)
	if want := map[string]any{"kind": "K", "metadata": map[string]any{"name": "kept"}}; !reflect.DeepEqual(got.Object["spec"], want) {
		t.Errorf("got %v, want %v", got.Object["spec"], want)
	}
}

func TestCleanupResumesAtStart(t *testing.T) {
	r := startRig(t)
	r.create(widgetsCRD())
	r.must(r.createWidget("a", nil))
	r.Close()
	r.must(r.api.Delete(t.Context(), refTo(widgetsName), nil))
	r.api.Withdraw("example.com/widgets")

	next := New(Config{})
	r.must(next.Start(r.api, nil))
	defer next.Close()
	r.awaitGone(widgetsName)
	r.names.forget(widgetsName) // The closed controller still admits CRDs here, and saw no deletion.
	r.create(widgetsCRD())
	if n := r.countWidgets(); n != 0 {
		t.Errorf("%d objects outlived their CRD", n)
	}
}

func TestCreatesThatRaceWithDeletionLeaveNothingBehind(t *testing.T) {
	r := startRig(t)
	for range 5 {
		r.create(widgetsCRD())
		if n := r.countWidgets(); n != 0 {
			t.Fatalf("%d objects outlived their CRD", n)
		}
		var writers sync.WaitGroup
		for w := range 4 {
			writers.Go(func() {
				for i := 0; r.createWidget(fmt.Sprintf("w%d-%d", w, i), nil) == nil; {
					i++
				}
			})
		}
		r.await("some objects exist", func() bool { return r.countWidgets() > 4 })
		r.must(r.api.Delete(t.Context(), refTo(widgetsName), nil))
		writers.Wait()
		r.awaitGone(widgetsName)
	}
}

func TestDeletingACRDThatMimicsABuiltInKindSparesItsObjects(t *testing.T) {
	classes := kind.Single(kind.Spec[*networkingv1.IngressClass]{GroupVersion: networkingv1.SchemeGroupVersion, Names: kind.Names{Plural: "ingressclasses"}})
	r := startRig(t, classes)
	ref := kind.Ref{Resource: classes.Stored().GVR(), Name: "real"}
	_, err := r.api.Create(t.Context(), ref, &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: ref.Name}})
	r.must(err)
	mimic := newCRD(networkingv1.GroupName, "ingressclasses", "IngressClass")
	mimic.Annotations = map[string]string{apiextv1.KubeAPIApprovedAnnotation: "unapproved"}
	r.create(mimic)
	r.must(r.api.Delete(t.Context(), refTo(mimic.Name), nil))
	r.awaitGone(mimic.Name)
	_, err = r.api.Get(t.Context(), ref)
	r.must(err)
}

func TestACRDFromBeforeStructuralSchemasIsServed(t *testing.T) {
	r := startRig(t)
	resource := r.Resource()
	stored, _, err := codec.DecodeStored([]byte(`{"kind":"CustomResourceDefinition","apiVersion":"apiextensions.k8s.io/v1beta1",
		"spec":{"group":"example.com","version":"v1","scope":"Cluster","names":{"plural":"widgets","kind":"Widget"},
		"validation":{"openAPIV3Schema":{"properties":{"spec":{"properties":{"size":{"maximum":3}}}}}}}}`), resource)
	r.must(err)
	legacy, err := resource.In(t.Context(), stored, resource.Stored())
	r.must(err)
	r.create(widgetsCRD())
	_, err = r.api.Rewrite(t.Context(), refTo(widgetsName), func(obj kind.Object) error {
		obj.(*crd).Spec = legacy.(*crd).Spec
		obj.SetGeneration(2)
		return nil
	})
	r.must(err)

	if err := r.createWidget("a", map[string]any{"size": int64(4)}); !apierrors.IsInvalid(err) {
		t.Errorf("got %v, want Invalid", err)
	}
	spec := map[string]any{"undeclared": "kept"}
	r.must(r.createWidget("a", spec))
	got, err := kind.Get[*object](t.Context(), r.api, kind.Ref{Resource: widgets.Resource, Name: "a"})
	r.must(err)
	if !reflect.DeepEqual(got.Object["spec"], spec) {
		t.Errorf("got %v, want %v", got.Object["spec"], spec)
	}
	r.update(refTo(widgetsName), func(obj *crd) { obj.Labels = map[string]string{"still": "editable"} })
}

func TestSkimmingGivesTheOutlineOfTheWhole(t *testing.T) {
	r := startRig(t)
	obj := widgetsCRD()
	obj.Spec.Versions = append(obj.Spec.Versions, obj.Spec.Versions[0])
	obj.Spec.Versions[1].Name, obj.Spec.Versions[1].Storage = "v2", false
	obj.Spec.Versions[1].Subresources = &apiextv1.CustomResourceSubresources{Status: &apiextv1.CustomResourceSubresourceStatus{}}
	whole := r.create(obj)
	message, err := whole.Marshal()
	r.must(err)
	skimmed, err := readOutline(kind.Change{Message: func() []byte { return message }})
	r.must(err)
	if got, want := skimmed.String(), outlineOf(whole).String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAcceptedNamesThatAreOverwrittenComeBack(t *testing.T) {
	r := startRig(t)
	r.create(widgetsCRD())
	r.must(r.createWidget("a", nil))
	other := r.create(newCRD("example.com", "others", "Other"))
	r.update(kind.Ref{Resource: crdResource, Name: other.Name, Subresource: "status"}, func(obj *crd) { obj.Status.AcceptedNames.Plural = "widgets" })
	r.await("the CRD is served again", func() bool { return r.definition(other.Name) != nil })
	if n := r.countWidgets(); n != 1 {
		t.Errorf("got %d widgets, want 1", n)
	}
}

func TestAnObjectWithItemsIsOneRow(t *testing.T) {
	table := printerTable([]apiextv1.CustomResourceColumnDefinition{{Name: "First", Type: "string", JSONPath: ".items[0]"}})
	row := table.Row(&object{Object: map[string]any{"metadata": map[string]any{"name": "cart"}, "items": []any{"milk", "tea"}}})
	if want := []any{"cart", "milk"}; !reflect.DeepEqual(row.Cells, want) {
		t.Errorf("got %v, want %v", row.Cells, want)
	}
}
