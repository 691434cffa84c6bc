package registry_test

import (
	"context"
	"sort"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/must"
)

func unsafely() *metav1.DeleteOptions {
	return &metav1.DeleteOptions{IgnoreStoreReadErrorWithClusterBreakingPotential: new(true)}
}

// plant writes a value past the pipeline, as another program would.
func plant(t *testing.T, backend storage.Backend, name string, value []byte) error {
	store, key := storage.New(backend, "/registry"), "/registry/configmaps/ns/"+name
	_, err := store.Put(t.Context(), storage.Put{Key: key, Value: value, Revision: must.Get(store.Get(t.Context(), key)).GetModRevision()})
	return err
}

// growToTheLimit calls write with ever better guesses at the largest size that it takes.
func growToTheLimit(write func(size int) error) {
	const below = 3<<19 - 4096
	sort.Search(4096, func(more int) bool { return write(below+more) != nil })
}

func (p plane) wantGone(name string) {
	p.t.Helper()
	if _, err := p.Get(p.t.Context(), ref(name)); !apierrors.IsNotFound(err) {
		p.t.Errorf("%s is still there: %v", name, err)
	}
}

func TestOnlyAnAdministratorRemovesWhatCannotBeRead(t *testing.T) {
	backend := registrytest.NewBackend(t)
	p := start(t, registry.Config{Backend: backend, Authorizer: authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if a.GetVerb() == "unsafe-delete-ignore-read-errors" && a.GetUser().GetName() == "tenant" {
			return authorizer.DecisionNoOpinion, "", nil
		}
		return authorizer.DecisionAllow, "", nil
	})}, 0)
	for name, value := range map[string]string{"cut": "k8s\x00\x0a\x7fv1", "encrypted": "k8s:enc:aescbc:v1:lost:", "foreign": `{"apiVersion":"v9"}`, "empty": ""} {
		must.Do(plant(t, backend, name, []byte(value)))
		if err := p.Delete(t.Context(), ref(name), nil); err == nil || !strings.Contains(err.Error(), "ignoreStoreReadErrorWithClusterBreakingPotential") {
			t.Errorf("an ordinary delete of %s gave %v", name, err)
		}
		asTenant, dry, conditional := ref(name), ref(name), unsafely()
		asTenant.As, dry.DryRun, conditional.Preconditions = &kind.Actor{User: &user.DefaultInfo{Name: "tenant"}}, true, metav1.NewUIDPreconditions("1")
		if err := p.Delete(t.Context(), asTenant, unsafely()); !apierrors.IsForbidden(err) {
			t.Errorf("a tenant's delete of %s gave %v", name, err)
		}
		if err := p.Delete(t.Context(), ref(name), conditional); !apierrors.IsInvalid(err) {
			t.Errorf("a delete of %s with a precondition gave %v", name, err)
		}
		must.Do(p.Delete(t.Context(), dry, unsafely()))
		must.Do(p.Delete(t.Context(), ref(name), unsafely()))
		p.wantGone(name)
	}
	sound := sized("sound", 100<<10)
	sound.Finalizers = []string{"example.com/hold"}
	must.Get(p.Create(t.Context(), ref(""), sound))
	_ = p.Delete(t.Context(), ref("sound"), unsafely()) // Refused or taken as an ordinary one, as the level has it.
	if len(p.listAll(nil)) != 1 {
		t.Error("the option skipped the finalizer of a sound object")
	}
}

func TestTheLargestObjectThatIsTakenCanBeMarkedAsDeleted(t *testing.T) {
	p := startGraceful(t, registry.Config{Backend: registrytest.NewBackend(t)})
	p.create("a")
	growToTheLimit(func(size int) error {
		_, err := kind.Update(t.Context(), p, ref("a"), func(c *corev1.ConfigMap) error { c.Data = sized("", size).Data; return nil })
		return err
	})
	must.Do(p.Delete(t.Context(), ref("a"), &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}))
	if c := must.Get(kind.Get[*corev1.ConfigMap](t.Context(), p, ref("a"))); c.DeletionTimestamp == nil || len(c.Finalizers) != 1 || len(c.Data["filler"]) < 1<<20 {
		t.Errorf("got %v with %d bytes", c.ObjectMeta, len(c.Data["filler"]))
	}
}

func TestAnObjectThatWasStoredAtTheLimitCanBeDeleted(t *testing.T) {
	backend := registrytest.NewBackend(t)
	p := startGraceful(t, registry.Config{Backend: backend})
	for name, finalizers := range map[string][]string{"plain": nil, "final": {"example.com/hold"}} {
		growToTheLimit(func(size int) error {
			c := sized(name, size)
			c.APIVersion, c.Kind, c.Namespace, c.Finalizers = "v1", "ConfigMap", "ns", finalizers
			return plant(t, backend, name, must.Get(codec.Encode(c, codec.Protobuf)))
		})
	}
	must.Do(p.Delete(t.Context(), ref("plain"), nil))
	p.wantGone("plain")
	if err := p.Delete(t.Context(), ref("final"), nil); !apierrors.IsRequestEntityTooLargeError(err) || !strings.Contains(err.Error(), "ignoreStoreReadError") {
		t.Errorf("with a finalizer: %v", err)
	}
	must.Do(p.Delete(t.Context(), ref("final"), unsafely()))
	p.wantGone("final")
}
