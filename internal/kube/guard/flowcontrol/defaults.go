package flowcontrol

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
	"github.com/keelson/keelson/internal/wake"
)

// restoreAfter is how long a default that was changed or deleted stays so, which leaves time to take it over.
const restoreAfter = time.Minute

// Bootstrap creates the default schemas and levels, and restores those that are marked to follow the defaults.
func Bootstrap(ctx context.Context, api kind.API) error {
	var writes errgroup.Group
	for _, wanted := range slices.Concat(bootstrap.MandatoryFlowSchemas, bootstrap.SuggestedFlowSchemas) {
		writes.Go(func() error {
			return ensure(ctx, api, flowSchemas, wanted, func(s *flowcontrolv1.FlowSchema) *flowcontrolv1.FlowSchemaSpec { return &s.Spec })
		})
	}
	for _, wanted := range slices.Concat(bootstrap.MandatoryPriorityLevelConfigurations, bootstrap.SuggestedPriorityLevelConfigurations) {
		writes.Go(func() error {
			return ensure(ctx, api, priorityLevels, wanted, func(l *flowcontrolv1.PriorityLevelConfiguration) *flowcontrolv1.PriorityLevelConfigurationSpec {
				return &l.Spec
			})
		})
	}
	return writes.Wait()
}

func ensure[T kind.Object, Spec any](ctx context.Context, api kind.API, resource schema.GroupVersionResource, wanted T, specOf func(T) *Spec) error {
	ref := kind.Ref{Resource: resource, Name: wanted.GetName()}
	stored, err := kind.Get[T](ctx, api, ref)
	switch {
	case apierrors.IsNotFound(err):
		_, err = api.Create(ctx, ref, wanted)
	case err == nil && followsDefaults(stored) && !equality.Semantic.DeepEqual(specOf(stored), specOf(wanted)):
		_, err = kind.Update(ctx, api, ref, func(obj T) error {
			if followsDefaults(obj) {
				*specOf(obj) = *specOf(kind.Copy(wanted))
			}
			return nil
		})
	}
	// Another server was quicker, or the resource is switched off.
	if apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// followsDefaults is false of the level named exempt, whose numbers are the administrator's to set.
func followsDefaults(obj kind.Object) bool {
	return obj.GetAnnotations()[flowcontrolv1.AutoUpdateAnnotationKey] == "true" && obj.GetName() != flowcontrolv1.PriorityLevelConfigurationNameExempt
}

// Maintain keeps the defaults in place, and each schema's condition true, until ctx ends.
func Maintain(ctx context.Context, api kind.API, logger *slog.Logger) {
	changed := wake.New()
	see := func(kind.Change) { changed.Raise() }
	err := errors.Join(listers.Follow(api, flowSchemas, see), listers.Follow(api, priorityLevels, see))
	var restore <-chan time.Time
	for {
		if err != nil && ctx.Err() == nil {
			logger.Warn("the objects of priority and fairness can't be maintained", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
			err = markDangling(ctx, api)
			if restore == nil {
				restore = time.After(restoreAfter)
			}
		case <-restore:
			if restore, err = nil, errors.Join(Bootstrap(ctx, api), markDangling(ctx, api)); err != nil {
				restore = time.After(restoreAfter)
			}
		}
	}
}

func markDangling(ctx context.Context, api kind.API) error {
	schemas, err := kind.List[*flowcontrolv1.FlowSchema](ctx, api, kind.Ref{Resource: flowSchemas}, kind.Selector{})
	if err != nil {
		return err
	}
	var writes errgroup.Group
	writes.SetLimit(16) // So that the store's syncs are shared.
	for _, s := range schemas {
		if !setDangling(ctx, api, s) {
			continue
		}
		writes.Go(func() error {
			_, err := kind.Update(ctx, api, kind.Ref{Resource: flowSchemas, Subresource: "status", Name: s.Name}, func(s *flowcontrolv1.FlowSchema) error {
				setDangling(ctx, api, s)
				return nil
			})
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
	}
	return writes.Wait()
}

func setDangling(ctx context.Context, api kind.API, s *flowcontrolv1.FlowSchema) (changed bool) {
	name := s.Spec.PriorityLevelConfiguration.Name
	status, reason, outcome := flowcontrolv1.ConditionFalse, "Found", "and it exists"
	if _, err := api.Get(ctx, kind.Ref{Resource: priorityLevels, Name: name}); apierrors.IsNotFound(err) {
		status, reason, outcome = flowcontrolv1.ConditionTrue, "NotFound", "but there is no such object"
	}
	wanted := flowcontrolv1.FlowSchemaCondition{
		Type: flowcontrolv1.FlowSchemaConditionDangling, Status: status, Reason: reason, LastTransitionTime: metav1.Now(),
		Message: fmt.Sprintf("This FlowSchema references the PriorityLevelConfiguration object named %q %s", name, outcome),
	}
	for i, c := range s.Status.Conditions {
		if c.Type == wanted.Type {
			if changed = c.Status != wanted.Status || c.Message != wanted.Message; changed {
				s.Status.Conditions[i] = wanted
			}
			return changed
		}
	}
	s.Status.Conditions = append(s.Status.Conditions, wanted)
	return true
}
