package registry_test

import (
	"math"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/must"
)

func TestALongGracePeriodEndsInTheFuture(t *testing.T) {
	spec := kind.Spec[*corev1.Pod]{GroupVersion: corev1.SchemeGroupVersion, Names: kind.Names{Plural: "pods", Namespaced: true}}
	spec.GracePeriod = func(*corev1.Pod, *metav1.DeleteOptions) bool { return true }
	pods := kind.Single(spec)
	r, at := registrytest.Start(t, pods), kind.Ref{Resource: pods.Stored().GVR(), Namespace: "ns", Name: "p"}
	must.Get(r.Create(t.Context(), at, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}}))
	const day, century = 24 * time.Hour, 36500 * 24 * time.Hour
	for _, step := range []struct {
		seconds     int64
		least, most time.Duration
	}{{math.MaxInt64, century, math.MaxInt64}, {10_000_000_000, century, math.MaxInt64}, {86400, day / 2, day}} {
		must.Do(r.Delete(t.Context(), at, metav1.NewDeleteOptions(step.seconds)))
		due := must.Get(r.Get(t.Context(), at)).GetDeletionTimestamp()
		if left := time.Until(due.Time); left < step.least || left > step.most {
			t.Errorf("a grace period of %d s ends at %v", step.seconds, due)
		}
	}
}
