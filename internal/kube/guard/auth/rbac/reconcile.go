package rbac

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Reconcile creates the default roles and bindings, and puts back what is missing from them.
// It keeps what was added, and leaves alone those annotated autoupdate=false.
func Reconcile(ctx context.Context, api kind.API) error {
	// All at once, so that the writes share a few syncs.
	var writes errgroup.Group
	for _, want := range defaults() {
		writes.Go(func() error {
			if err := retry.OnError(retry.DefaultRetry, lostRace, func() error { return reconcile(ctx, api, want) }); err != nil {
				return fmt.Errorf("reconcile the default %s %q: %w", want.GetObjectKind().GroupVersionKind().Kind, want.GetName(), err)
			}
			return nil
		})
	}
	return writes.Wait()
}

// lostRace reports whether another server that is starting wrote first.
func lostRace(err error) bool {
	return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
}

func reconcile(ctx context.Context, api kind.API, want kind.Object) error {
	wanted := partsOf(want)
	ref := kind.Ref{Resource: rbacv1.SchemeGroupVersion.WithResource(wanted.resource), Namespace: want.GetNamespace(), Name: want.GetName()}
	have, err := api.Get(ctx, ref)
	switch {
	case apierrors.IsNotFound(err):
	case err != nil || protected(have):
		return err
	case partsOf(have).role != wanted.role: // A binding's role can't be changed in place.
		if err := api.Delete(ctx, ref, metav1.NewPreconditionDeleteOptions(string(have.GetUID()))); err != nil {
			return err
		}
	case !complete(have, want):
		return nil
	default:
		_, err := api.Update(ctx, ref, func(have kind.Object) error {
			if !protected(have) {
				complete(have, want)
			}
			return nil
		})
		return err
	}
	_, err = api.Create(ctx, ref, want.DeepCopyObject().(kind.Object))
	return err
}

func protected(obj kind.Object) bool {
	return obj.GetAnnotations()[rbacv1.AutoUpdateAnnotationKey] == "false"
}

// complete adds to have what it lacks of want, and reports whether it lacked anything.
func complete(have, want kind.Object) (changed bool) {
	before := len(have.GetLabels()) + len(have.GetAnnotations())
	have.SetLabels(labels.Merge(want.GetLabels(), have.GetLabels()))
	have.SetAnnotations(labels.Merge(want.GetAnnotations(), have.GetAnnotations()))
	changed = len(have.GetLabels())+len(have.GetAnnotations()) > before

	h, w := partsOf(have), partsOf(want)
	if w.rules != nil {
		covered, lacking := validation.Covers(*h.rules, *w.rules)
		*h.rules = append(*h.rules, lacking...)
		changed = changed || !covered
	}
	if w.subjects != nil {
		changed = addMissing(h.subjects, *w.subjects) || changed
	}
	if w.aggregation != nil {
		changed = completeAggregation(h.aggregation, *w.aggregation) || changed
	}
	return changed
}

func completeAggregation(have **rbacv1.AggregationRule, want *rbacv1.AggregationRule) (changed bool) {
	if want == nil { // Aggregation would overwrite the default rules.
		changed, *have = *have != nil, nil
		return changed
	}
	kind.Fill(have, rbacv1.AggregationRule{})
	return addMissing(&(*have).ClusterRoleSelectors, want.ClusterRoleSelectors)
}

func addMissing[T any](have *[]T, want []T) (changed bool) {
	for _, w := range want {
		if !slices.ContainsFunc(*have, func(h T) bool { return equality.Semantic.DeepEqual(h, w) }) {
			*have, changed = append(*have, w), true
		}
	}
	return changed
}
