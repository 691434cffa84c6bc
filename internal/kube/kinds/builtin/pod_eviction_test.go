package builtin_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
)

func TestConcurrentEvictionsKeepToTheBudget(t *testing.T) {
	const pods, allowed = 12, 3
	ctx, client := t.Context(), must.Get(kubernetes.NewForConfig(servertest.Start(t)))
	const namespace = "evictions"
	must.Get(client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{}))
	_, err := client.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		t.Fatal(err)
	}
	budgets, podsAPI := client.PolicyV1().PodDisruptionBudgets(namespace), client.CoreV1().Pods(namespace)
	budget := must.Get(budgets.Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
	}, metav1.CreateOptions{}))
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DisruptionsAllowed: allowed}
	must.Get(budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{}))
	for i := range pods {
		pod := must.Get(podsAPI.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", i)}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}, metav1.CreateOptions{}))
		pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		must.Get(podsAPI.UpdateStatus(ctx, pod, metav1.UpdateOptions{}))
	}

	var evicted atomic.Int32
	var evictions sync.WaitGroup
	for i := range pods {
		evictions.Go(func() {
			if err := podsAPI.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", i)}}); err == nil {
				evicted.Add(1)
			} else if !apierrors.IsTooManyRequests(err) {
				t.Error(err)
			}
		})
	}
	evictions.Wait()
	left, status := len(must.Get(podsAPI.List(ctx, metav1.ListOptions{})).Items), must.Get(budgets.Get(ctx, "all", metav1.GetOptions{})).Status
	if evicted.Load() != allowed || left != pods-allowed || status.DisruptionsAllowed != 0 || len(status.DisruptedPods) != allowed {
		t.Errorf("%d were evicted and %d are left, with the budget at %+v", evicted.Load(), left, status)
	}
}
