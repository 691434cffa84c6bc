package quota

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/must"
)

// podAPI serves the Pods of one namespace, and counts the reads.
type podAPI struct {
	kind.API
	pods   map[string]*corev1.Pod
	reads  int
	outage error
}

func (*podAPI) Catalog() *kind.Catalog {
	pods := &kind.Kind{GroupVersion: corev1.SchemeGroupVersion}
	pods.Plural, pods.Namespaced, pods.Verbs = "pods", true, []string{"watch"}
	return &kind.Catalog{Resources: []*kind.Resource{{Versions: []*kind.Kind{pods}}}}
}

func (a *podAPI) Get(_ context.Context, ref kind.Ref) (kind.Object, error) {
	if a.reads++; a.pods[ref.Name] == nil {
		return nil, apierrors.NewNotFound(ref.Resource.GroupResource(), ref.Name)
	}
	return a.pods[ref.Name], a.outage
}

// countAfresh is the library's count, from nothing.
func (a *podAPI) countAfresh(q *corev1.ResourceQuota) corev1.ResourceList {
	e, names := evaluatorFor(corev1.Resource("pods")), quota.ResourceNames(q.Spec.Hard)
	stats := must.Get(generic.CalculateUsageStats(quota.UsageStatsOptions{Scopes: q.Spec.Scopes, Resources: names}, func(string) (all []runtime.Object, _ error) {
		for _, pod := range a.pods {
			all = append(all, pod)
		}
		return all, nil
	}, e.within, e.Usage))
	return quota.Mask(stats.Used, names)
}

func randomPod(random *rand.Rand) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": *resource.NewMilliQuantity(random.Int64N(1500), resource.DecimalSI)}
	switch random.IntN(5) {
	case 0:
		pod.Status.Phase = corev1.PodFailed
	case 1:
		pod.Spec.ActiveDeadlineSeconds = new(int64(1))
	case 2:
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.Now()), new(random.Int64N(10))
	}
	return pod
}

func TestTallyEqualsAFreshCountAndReadsOnlyChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, api, pods := rand.New(rand.NewPCG(3, 4)), &podAPI{pods: map[string]*corev1.Pod{}}, corev1.Resource("pods")
		tally := &Tally{}
		tally.CatchUp = func(_ context.Context, whole []schema.GroupResource) error {
			for name := range api.pods {
				if len(whole) > 0 {
					tally.Changed(pods, name, true)
				}
			}
			return nil
		}
		hard := corev1.ResourceList{"pods": {}, "count/pods": {}, "requests.cpu": {}}
		quotas := []*corev1.ResourceQuota{
			{Spec: corev1.ResourceQuotaSpec{Hard: hard}},
			{Spec: corev1.ResourceQuotaSpec{Hard: hard, Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}}},
		}
		const steps = 600
		for step := range steps {
			name := fmt.Sprint(random.IntN(50))
			if api.pods[name] = randomPod(random); random.IntN(4) == 0 {
				delete(api.pods, name)
			}
			tally.Changed(pods, name, api.pods[name] != nil)
			time.Sleep(time.Second)
			inForce := quotas[:1+step/200%2]
			if step%10 == 0 {
				api.outage = errors.New("no key")
				_ = tally.update(t.Context(), NewKeeper(api), inForce) // It fails if it has a Pod to read.
				api.outage = nil
			}
			must.Pass(t, tally.update(t.Context(), NewKeeper(api), inForce))
			for _, q := range inForce {
				if got, want := tally.usedOf(q), api.countAfresh(q); !quota.Equals(got, want) {
					t.Fatalf("step %d, scopes %v: got %v, want %v", step, q.Spec.Scopes, got, want)
				}
			}
		}
		if api.reads > 2*steps {
			t.Errorf("%d changes took %d reads", steps, api.reads)
		}
	})
}
