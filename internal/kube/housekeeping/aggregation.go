package housekeeping

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// aggregationPause gathers the changes of the roles that one role selects, since filling it reads them all.
const aggregationPause = 10 * time.Millisecond

var clusterRoles = rbacv1.SchemeGroupVersion.WithResource("clusterroles")

// An aggregator gives each ClusterRole with an aggregation rule the rules of the roles that it selects.
type aggregator struct {
	*house
	queue work.Queue[roleTask]
	// sources is by the name of a role that aggregates. There is one worker, so it needs no lock.
	sources map[string]roleSources
}

// A roleTask is to fill a role, or else to find out which roles its change bears on.
type roleTask struct {
	name string
	fill bool
}

func (t roleTask) String() string { return t.name }

// roleSources is what a role was last filled from.
type roleSources struct {
	selectors []labels.Selector
	names     sets.Set[string]
}

func aggregateRoles(h *house) controller {
	h.actor.Manager = "clusterrole-aggregation-controller" // Deployment tools are told to ignore this manager's fields.
	a := &aggregator{house: h, queue: newQueue[roleTask](h), sources: map[string]roleSources{}}
	changed := func(c change) {
		if c.resource.is(clusterRoles) {
			a.queue.Add(roleTask{name: c.name})
		}
	}
	return controller{changed: changed, first: a.fillAll, work: a.queue.Workers(1, a.do)}
}

func (a *aggregator) fillAll(ctx context.Context) error {
	roles, err := kind.List[*rbacv1.ClusterRole](ctx, a.api, kind.Ref{Resource: clusterRoles}, kind.Selector{})
	for _, role := range slices.Backward(roles) { // So that one round fills view, then edit, then admin.
		if role.AggregationRule != nil {
			err = errors.Join(err, a.fill(ctx, role))
		}
	}
	return err
}

func (a *aggregator) do(ctx context.Context, task roleTask) error {
	role, err := kind.Get[*rbacv1.ClusterRole](ctx, a.api, kind.Ref{Resource: clusterRoles, Name: task.name})
	if work.UnlessNotFound(err) != nil {
		return err
	}
	switch {
	case role == nil || role.AggregationRule == nil:
		delete(a.sources, task.name)
	case task.fill:
		return a.fill(ctx, role)
	default:
		a.queue.AddAfter(roleTask{task.name, true}, aggregationPause)
	}
	selects := func(s labels.Selector) bool { return role != nil && s.Matches(labels.Set(role.Labels)) }
	for name, from := range a.sources {
		if from.names.Has(task.name) || slices.ContainsFunc(from.selectors, selects) {
			a.queue.AddAfter(roleTask{name, true}, aggregationPause)
		}
	}
	return nil
}

func (a *aggregator) fill(ctx context.Context, role *rbacv1.ClusterRole) error {
	rules, err := a.selectedRules(ctx, role)
	if err != nil || equality.Semantic.DeepEqual(rules, role.Rules) {
		return err
	}
	if len(rules) == 0 && !slices.ContainsFunc(role.ManagedFields, wroteRules) { // The real controller then applies nothing, and a person's rules stay.
		return nil
	}
	_, err = kind.Update(ctx, a.api, a.writing(kind.Ref{Resource: clusterRoles, Name: role.Name}), func(current *rbacv1.ClusterRole) error {
		if current.ResourceVersion == role.ResourceVersion { // Otherwise another round is due.
			current.Rules = rules
		}
		return nil
	})
	return work.UnlessNotFound(err)
}

func wroteRules(entry metav1.ManagedFieldsEntry) bool {
	return (entry.Manager == work.FieldManager || entry.Manager == "clusterrole-aggregation-controller") &&
		entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), `"f:rules"`)
}

// selectedRules notes their sources. It keeps the real controller's order, by selector and then by name, or each would undo the other's writes.
func (a *aggregator) selectedRules(ctx context.Context, role *rbacv1.ClusterRole) (rules []rbacv1.PolicyRule, err error) {
	from, seen := roleSources{names: sets.New[string]()}, map[string]bool{}
	for i := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&role.AggregationRule.ClusterRoleSelectors[i])
		if err != nil {
			return nil, fmt.Errorf("ClusterRole %s: %w", role.Name, err)
		}
		selected, err := kind.List[*rbacv1.ClusterRole](ctx, a.api, kind.Ref{Resource: clusterRoles}, kind.Selector{Labels: selector})
		if err != nil {
			return nil, err
		}
		from.selectors = append(from.selectors, selector)
		for _, other := range selected {
			if other.Name == role.Name {
				continue
			}
			from.names.Insert(other.Name)
			for _, rule := range other.Rules {
				if key := fmt.Sprintf("%q", rule); !seen[key] {
					seen[key], rules = true, append(rules, rule)
				}
			}
		}
	}
	a.sources[role.Name] = from
	return rules, nil
}
