package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/apps/poddisruptionbudget"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

const (
	// maxDisruptedPods bounds the evictions that a budget's controller has yet to confirm.
	maxDisruptedPods = 2000
	// maxEvictionTries bounds how often an eviction starts over because its Pod changed.
	maxEvictionTries = 20
)

var (
	budgetsResource = policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")
	errPodChanged   = errors.New("the pod changed during its eviction")
)

func podEviction() kind.Subresource {
	return kind.Action("eviction", kind.Spec[*policyv1.Eviction]{
		GroupVersion: policyv1.SchemeGroupVersion,
		Names:        kind.Names{Namespaced: true},
		Traits:       kind.Traits{Aliases: []schema.GroupVersion{{Group: policyv1.GroupName, Version: "v1beta1"}}},
		Answer:       evictPod,
	})
}

// evictPod deletes a Pod if its disruption budget allows.
func evictPod(r *kind.Request, eviction *policyv1.Eviction) (runtime.Object, error) {
	if eviction.Name != r.Name {
		return nil, apierrors.NewBadRequest("name in URL does not match name in Eviction object")
	}
	options := cmp.Or(eviction.DeleteOptions, &metav1.DeleteOptions{})
	if dryRun := []string{metav1.DryRunAll}; r.DryRun && len(options.DryRun) == 0 {
		options.DryRun = dryRun
	} else if r.DryRun && !slices.Equal(options.DryRun, dryRun) {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("Non-matching dry-run options in request and content: %v and %v", dryRun, options.DryRun))
	}
	if errs := metavalidation.ValidateDeleteOptions(options); len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "DeleteOptions"}, "", errs)
	}
	ref := podRef(r, r.Name)
	ref.DryRun = len(options.DryRun) > 0
	for range maxEvictionTries {
		switch err := tryEviction(r, ref, *options); {
		case err == nil:
			return podActionDone(), nil
		case !errors.Is(err, errPodChanged):
			return nil, err
		}
	}
	return nil, apierrors.NewTooManyRequests(errPodChanged.Error(), 1)
}

func tryEviction(r *kind.Request, ref kind.Ref, options metav1.DeleteOptions) error {
	if err := r.API.Sync(r); err != nil {
		return err
	}
	p, err := kind.Get[*corev1.Pod](r, r.API, ref)
	if err != nil {
		return err
	}
	if err := checkPodPreconditions(p, options.Preconditions); err != nil {
		return err
	}
	mustStay, err := consultBudget(r, p, ref.DryRun)
	if err != nil {
		return err
	}
	marked, err := r.API.Rewrite(r, ref, func(obj kind.Object) error {
		now := obj.(*corev1.Pod)
		if now.UID != p.UID || mustStay && now.ResourceVersion != p.ResourceVersion {
			return errPodChanged
		}
		setPodCondition(now, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting",
		})
		return nil
	})
	if err != nil {
		return err
	}
	options.Preconditions = &metav1.Preconditions{UID: &p.UID}
	if mustStay && !ref.DryRun {
		options.Preconditions.ResourceVersion = new(marked.GetResourceVersion())
	}
	err = r.API.Delete(r, ref, &options)
	if apierrors.IsConflict(err) {
		return errPodChanged
	}
	return err
}

// consultBudget takes one disruption from the Pod's budget, or refuses. A Pod that serves
// no one goes for free, but then it must stay as it is until it is deleted.
func consultBudget(r *kind.Request, p *corev1.Pod, dryRun bool) (mustStay bool, err error) {
	if podHasEnded(p) || p.DeletionTimestamp != nil {
		return false, nil
	}
	if p.Status.Phase == corev1.PodPending {
		return true, nil
	}
	budget, err := budgetOf(r, p)
	if budget == nil {
		return false, err
	}
	policy, status := budget.Spec.UnhealthyPodEvictionPolicy, budget.Status
	met := status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	if !podIs(p, corev1.PodReady) && (met || policy != nil && *policy == policyv1.AlwaysAllow) {
		return true, nil
	}
	ref := kind.Ref{Resource: budgetsResource, Subresource: "status", Namespace: budget.Namespace, Name: budget.Name, DryRun: dryRun}
	_, err = kind.Update(r, r.API, ref, func(b *policyv1.PodDisruptionBudget) error { return spendBudget(b, p.Name) })
	return false, err
}

func budgetOf(r *kind.Request, p *corev1.Pod) (*policyv1.PodDisruptionBudget, error) {
	budgets, err := kind.List[*policyv1.PodDisruptionBudget](r, r.API, kind.Ref{Resource: budgetsResource, Namespace: p.Namespace}, kind.Selector{})
	budgets = slices.DeleteFunc(budgets, func(b *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(p.Labels))
	})
	switch {
	case err != nil || len(budgets) == 0:
		return nil, err
	case len(budgets) > 1:
		return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusInternalServerError,
			Message: "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
		}}
	}
	return budgets[0], nil
}

func spendBudget(b *policyv1.PodDisruptionBudget, podName string) error {
	status := &b.Status
	switch {
	case status.ObservedGeneration < b.Generation:
		return budgetViolation(10, "The disruption budget %s is still being processed by the server.", b.Name)
	case len(status.DisruptedPods) > maxDisruptedPods:
		err := apierrors.NewForbidden(policyv1.Resource("poddisruptionbudget"), b.Name, errors.New("DisruptedPods map too big - too many evictions not confirmed by PDB controller"))
		if level.AtLeast(37) {
			err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: fmt.Sprintf(
				"The disruption budget %s does not allow evicting pods currently: too many pending evictions not confirmed by PDB controller", b.Name)}}
		}
		return err
	case status.DisruptionsAllowed <= 0:
		return budgetSpent(b)
	}
	if status.DisruptionsAllowed--; status.DisruptionsAllowed == 0 {
		poddisruptionbudget.UpdateDisruptionAllowedCondition(b)
	}
	// The controller counts a listed Pod as gone, and takes it off the list if it stays.
	if status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	status.DisruptedPods[podName] = metav1.Now()
	return nil
}

func budgetSpent(b *policyv1.PodDisruptionBudget) error {
	const refusal = "The disruption budget %s does not allow evicting pods currently"
	c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
	explained := c != nil && c.Status == metav1.ConditionFalse
	switch {
	case explained && c.Reason == policyv1.SyncFailedReason:
		return budgetViolation(0, refusal+" because it failed sync: %s", b.Name, c.Message)
	case b.Status.CurrentHealthy <= b.Status.DesiredHealthy || !level.AtLeast(35):
		return budgetViolation(0, "The disruption budget %s needs %d healthy pods and has %d currently", b.Name, b.Status.DesiredHealthy, b.Status.CurrentHealthy)
	case explained && c.Message != "":
		return budgetViolation(0, refusal+" (%s): %s", b.Name, c.Reason, c.Message)
	}
	return budgetViolation(0, refusal, b.Name)
}

func budgetViolation(retryAfterSeconds int, format string, args ...any) error {
	err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfterSeconds)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: fmt.Sprintf(format, args...)}}
	return err
}
