package housekeeping

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
)

func TestHeldUpWorkGoesOnWhenAWebhookChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &house{inventory: newInventory(nil, nil), log: slog.New(slog.DiscardHandler)}
		q := newQueue[string](h)
		var allowed, done atomic.Bool
		go q.Workers(1, func(context.Context, string) error {
			if done.Store(allowed.Load()); !done.Load() {
				return errors.New("refused")
			}
			return nil
		})(t.Context())
		q.Add("task")
		time.Sleep(45 * time.Second)

		h.inventory.tell([]change{{address: address{resource: &resource{name: admissionv1.Resource("validatingwebhookconfigurations")}}}})
		time.Sleep(10 * time.Millisecond) // Admission may learn of the change after the controllers.
		allowed.Store(true)
		if time.Sleep(100 * time.Millisecond); !done.Load() {
			t.Error("the task still waits")
		}
	})
}
