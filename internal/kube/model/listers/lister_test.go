package listers

import (
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// noResources leaves it to a test to deliver the changes.
type noResources struct{ kind.API }

func (noResources) Catalog() *kind.Catalog { return &kind.Catalog{} }

// locked is the change of an object that can't be read while outage is set.
func locked(name string, outage *error) kind.Change {
	return kind.Change{Name: name, Object: func() (kind.Object, error) { return &corev1.Secret{}, *outage }}
}

func TestListerOutlivesAnOutageOfTheKeyService(t *testing.T) {
	m, outage := Objects[*corev1.Secret](noResources{}, schema.GroupVersionResource{}), errors.New("no key")
	m.see(locked("a", &outage))
	if _, err := m.Get(t.Context(), "", "a"); !errors.Is(err, outage) {
		t.Errorf("during the outage: %v", err)
	}
	outage = nil
	if secret, err := m.Get(t.Context(), "", "a"); secret == nil || err != nil {
		t.Errorf("after it: %v, %v", secret, err)
	}
}

func TestFeedOutlivesAnOutageOfTheKeyService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held, outage := map[string]bool{}, errors.New("no key")
		f := NewFeed(noResources{}, schema.GroupVersionResource{}, slog.New(slog.DiscardHandler), func(_, name string, obj kind.Object) { held[name] = obj != nil })
		expect := func(when string, kept bool) {
			time.Sleep(retryAfter)
			err := f.Refresh()
			if synctest.Wait(); err != nil || held["kept"] != kept || held["revoked"] {
				t.Errorf("%s: %v, %v", when, held, err)
			}
		}
		f.see(locked("kept", &outage))
		f.see(locked("revoked", &outage))
		expect("during the outage", false)
		f.see(kind.Change{Name: "revoked", Deleted: true})
		outage = nil
		expect("after it", true)
	})
}
