package registry_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// startSelectable serves ConfigMaps that take drafts, and can be selected by their data.
func startSelectable(t *testing.T, backend storage.Backend) plane {
	resource := kind.Single(kind.Spec[*corev1.ConfigMap]{
		GroupVersion: corev1.SchemeGroupVersion, Names: kind.Names{Plural: "configmaps", Namespaced: true},
		Fields: map[string]func(*corev1.ConfigMap) string{"n": func(c *corev1.ConfigMap) string { return c.Data["n"] }},
	})
	resource.ReadsBackAlike = true
	return plane{registrytest.StartWith(t, registry.Config{Backend: backend, Resources: []*kind.Resource{resource}}), t}
}

func (p plane) listAll(selector fields.Selector) []kind.Object {
	objects, err := p.List(p.t.Context(), kind.Ref{Resource: configMaps}, kind.Selector{Fields: selector})
	if err != nil {
		p.t.Fatal(err)
	}
	return objects
}

func TestAnIndexGivesWhatAScanWould(t *testing.T) {
	p := startSelectable(t, registrytest.NewBackend(t))
	values := []string{"", "0", "00", "1"}
	compare := func() {
		for _, value := range values {
			want := slices.DeleteFunc(p.listAll(nil), func(obj kind.Object) bool { return obj.(*corev1.ConfigMap).Data["n"] != value })
			if got := p.listAll(fields.OneTermEqualSelector("n", value)); !reflect.DeepEqual(got, want) {
				t.Fatalf("n=%q selects %v, want %v", value, got, want)
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	change := func() {
		name := fmt.Sprint("object-", random.IntN(40))
		if _, err := p.Get(t.Context(), ref(name)); err != nil {
			p.create(name)
		} else if random.IntN(4) > 0 {
			p.edit(name, func(data map[string]string) { data["n"] = values[random.IntN(len(values))] })
		} else if err := p.Delete(t.Context(), ref(name), nil); err != nil {
			t.Error(err)
		}
	}
	changes := func(count int) {
		for range count {
			change()
		}
	}
	changes(60)
	var writer sync.WaitGroup
	writer.Go(func() { changes(30) })
	p.listAll(fields.OneTermEqualSelector("n", "0")) // Builds the index, while changes go on.
	writer.Wait()
	for range 15 {
		compare()
		changes(5)
	}
}

// The writes cross revisions 10 and 100, and some hold the placeholder that stands for the resourceVersion in a draft.
func TestAWriterSeesWhatAnotherServerReads(t *testing.T) {
	backend := registrytest.NewBackend(t)
	writer, reader := startSelectable(t, backend), startSelectable(t, backend)
	for i := range 110 {
		name := fmt.Sprint("object-", i)
		written, err := writer.Create(t.Context(), ref(""), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name, GenerateName: "a"}, Data: map[string]string{"n": strings.Repeat("~", i%5)},
		})
		if err == nil {
			err = reader.Sync(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}
		if read, err := reader.Get(t.Context(), ref(name)); err != nil || !reflect.DeepEqual(written, read) {
			t.Fatalf("the writer got %v, and the reader %v, %v", written, read, err)
		}
	}
}
