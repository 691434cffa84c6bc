package housekeeping_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/housekeeping/housetest"
	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
)

func TestScripts(t *testing.T) {
	config := servertest.StartWithControllers(t, housekeeping.All())
	housetest.Prepare(t, config)
	housetest.Run(t, config)

	t.Run("a CRD that comes, changes and goes", func(t *testing.T) {
		housetest.Play(t, config, "default", `
			create configmaps/early {metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Gadget, name: g, uid: u}]}}
			keep configmaps/early
			create customresourcedefinitions/gadgets.example.com `+housetest.Definition("Gadget")+`
			gone configmaps/early
			create gadgets/g
			create configmaps/owned {metadata: {ownerReferences: [OWNER(gadgets/g)]}}
			patch customresourcedefinitions/gadgets.example.com {spec: {names: {shortNames: [gg]}}}
			keep configmaps/owned
			delete customresourcedefinitions/gadgets.example.com
			gone configmaps/owned`)
	})

	t.Run("objects that no version serves don't hold up a namespace", func(t *testing.T) {
		housetest.Play(t, config, "unserved", `
			create namespaces/$ns
			gone customresourcedefinitions/gadgets.example.com
			create customresourcedefinitions/gadgets.example.com `+housetest.Definition("Gadget")+`
			create gadgets/g
			patch customresourcedefinitions/gadgets.example.com `+strings.Replace(housetest.Definition("Gadget"), "served: true", "served: false", 1)+`
			delete namespaces/$ns
			gone namespaces/$ns`)
	})
}

func TestNewPlaneIsFurnishedWhenItAnswers(t *testing.T) {
	client := kubernetes.NewForConfigOrDie(servertest.StartWithControllers(t, housekeeping.All()))
	admin, roleErr := client.RbacV1().ClusterRoles().Get(t.Context(), "admin", metav1.GetOptions{})
	_, accountErr := client.CoreV1().ServiceAccounts("default").Get(t.Context(), "default", metav1.GetOptions{})
	_, bundleErr := client.CoreV1().ConfigMaps("default").Get(t.Context(), "kube-root-ca.crt", metav1.GetOptions{})
	if err := errors.Join(roleErr, accountErr, bundleErr); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(admin.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "pods/log") }) {
		t.Errorf("admin lacks the rules of view: %v", admin.Rules)
	}
}

func TestSelection(t *testing.T) {
	for list, want := range map[string]string{
		"*": "all", "none": "none", "": "none",
		"namespace-controller, garbage-collector-controller": "garbagecollector,namespace",
		"namespace,serviceaccount,-namespace":                "serviceaccount",
		"deployment":                                         "",
	} {
		var s housekeeping.Selection
		if err := s.Set(list); (err != nil) != (want == "") || err == nil && s.String() != want {
			t.Errorf("%q gives %v and %v, want %q", list, &s, err, want)
		}
	}
}

// A fixture is two API servers on one store. The collector runs on the second, whose cache lags behind the writes to the first.
type fixture struct {
	*testing.T
	first, second *registry.Registry
}

func newFixture(t *testing.T) fixture {
	config := registry.Config{Backend: registrytest.NewBackend(t), Resources: builtin.Resources(builtin.Config{})}
	return fixture{t, registrytest.StartWith(t, config), registrytest.StartWith(t, config)}
}

func (f fixture) keepHouse(controllers string) {
	var cfg housekeeping.Config
	f.check(cfg.Controllers.Set(controllers))
	ctx, stop := context.WithCancel(context.Background())
	wait := housekeeping.Start(ctx, cfg, housekeeping.Parts{API: f.second, Logger: slog.New(slog.NewTextHandler(f.Output(), nil))})
	f.Cleanup(func() {
		stop()
		wait()
	})
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Error(err)
	}
}

func configMap(name string) kind.Ref {
	return kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Namespace: "space", Name: name}
}

// create makes a ConfigMap, and returns a reference to it.
func (f fixture) create(name string, owners ...metav1.OwnerReference) metav1.OwnerReference {
	obj, err := f.first.Create(f.Context(), configMap(name), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: owners}})
	if f.check(err); err != nil {
		return metav1.OwnerReference{}
	}
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: obj.GetUID()}
}

func (f fixture) delete(name string, policy metav1.DeletionPropagation) {
	f.check(f.first.Delete(f.Context(), configMap(name), &metav1.DeleteOptions{PropagationPolicy: &policy}))
}

func (f fixture) awaitGone(ref kind.Ref) {
	err := wait.PollUntilContextTimeout(f.Context(), 5*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := f.first.Get(ctx, ref)
		return apierrors.IsNotFound(err), nil
	})
	if err != nil {
		f.Errorf("%s is still there", ref.Name)
	}
}

func (f fixture) wantKept(name string) {
	f.check(f.first.Sync(f.Context()))
	_, err := f.first.Get(f.Context(), configMap(name))
	f.check(err)
}

func TestCollectorSparesWhatHasAnOwner(t *testing.T) {
	f := newFixture(t)
	f.keepHouse("garbagecollector")
	var racing sync.WaitGroup
	var mu sync.Mutex
	var kept []string
	for worker := range 8 {
		racing.Go(func() {
			for round := range 15 {
				name := func(role string) string { return fmt.Sprintf("%s-%d-%d", role, worker, round) }
				spared := []string{name("fresh"), name("orphan")}

				// An owner is replaced by one of the same name, which at once gets a dependent.
				old := f.create(name("owner"))
				f.create(name("doomed"), old)
				f.create(name("adopted"), old)
				f.delete(name("owner"), metav1.DeletePropagationBackground)
				owner := f.create(name("owner"))
				f.create(name("fresh"), owner)

				// An adoption races with the collector. If it wins, it must hold.
				_, err := f.first.Update(f.Context(), configMap(name("adopted")), func(obj kind.Object) error {
					obj.SetOwnerReferences([]metav1.OwnerReference{owner})
					return nil
				})
				if err == nil {
					spared = append(spared, name("adopted"))
				}

				// A dependent is orphaned the moment that it exists.
				f.create(name("orphan"), f.create(name("parent")))
				f.delete(name("parent"), metav1.DeletePropagationOrphan)

				f.awaitGone(configMap(name("doomed")))
				f.awaitGone(configMap(name("parent")))
				mu.Lock()
				kept = append(kept, spared...)
				mu.Unlock()
			}
		})
	}
	racing.Wait()
	for _, name := range kept {
		f.wantKept(name)
	}
}

func TestStartTakesUpWhatWasLeft(t *testing.T) {
	f := newFixture(t)
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
		name := strings.ToLower(string(policy))
		f.create("of-"+name, f.create(name))
		f.delete(name, policy)
	}
	f.keepHouse("garbagecollector")
	for _, name := range []string{"of-background", "of-foreground", "foreground", "orphan"} {
		f.awaitGone(configMap(name))
	}
	f.wantKept("of-orphan")
}

func TestCreateThatOutlastsItsNamespaceIsSwept(t *testing.T) {
	f := newFixture(t)
	namespace := kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("namespaces"), Name: "space"}
	_, err := f.first.Create(t.Context(), namespace, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name}})
	f.check(err)
	f.create("early")
	f.check(f.first.Delete(t.Context(), namespace, nil))
	f.keepHouse("namespace")
	f.awaitGone(namespace)
	f.create("late") // No admission runs here, as if it had passed before.
	f.awaitGone(configMap("early"))
	f.awaitGone(configMap("late"))
}
