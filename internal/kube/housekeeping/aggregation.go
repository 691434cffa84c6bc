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

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// aggregationPause gathers the changes of ClusterRoles, since each round reads them all.
const aggregationPause = 20 * time.Millisecond

var clusterRoles = rbacv1.SchemeGroupVersion.WithResource("clusterroles")

// aggregateRoles gives each ClusterRole with an aggregation rule the rules of the roles that it selects.
func aggregateRoles(h *house) controller {
	h.actor.Manager = "clusterrole-aggregation-controller" // Deployment tools are told to ignore this manager's fields.
	queue := newQueue[string](h)
	changed := func(c change) {
		if c.resource.is(clusterRoles) {
			queue.AddAfter(clusterRoles.Resource, aggregationPause)
		}
	}
	round := func(ctx context.Context) error {
		roles, err := kind.List[*rbacv1.ClusterRole](ctx, h.api, kind.Ref{Resource: clusterRoles}, kind.Selector{})
		if err != nil {
			return err
		}
		for _, role := range slices.Backward(roles) { // So that one round fills view, then edit, then admin.
			if role.AggregationRule != nil {
				err = errors.Join(err, aggregate(ctx, h, role, roles))
			}
		}
		return err
	}
	return controller{changed: changed, first: round, work: queue.Workers(1, func(ctx context.Context, _ string) error { return round(ctx) })}
}

// aggregate updates role too, for the rest of the round.
func aggregate(ctx context.Context, h *house, role *rbacv1.ClusterRole, roles []*rbacv1.ClusterRole) error {
	rules, err := selectedRules(role, roles)
	if err != nil || equality.Semantic.DeepEqual(rules, role.Rules) {
		return err
	}
	if len(rules) == 0 && !slices.ContainsFunc(role.ManagedFields, wroteRules) { // The real controller then applies nothing, and a person's rules stay.
		return nil
	}
	role.Rules = rules
	_, err = kind.Update(ctx, h.api, h.writing(kind.Ref{Resource: clusterRoles, Name: role.Name}), func(current *rbacv1.ClusterRole) error {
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

// selectedRules keeps the real controller's order, by selector and then by name, or each would undo the other's writes.
func selectedRules(role *rbacv1.ClusterRole, roles []*rbacv1.ClusterRole) (rules []rbacv1.PolicyRule, err error) {
	seen := map[string]bool{}
	for i := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&role.AggregationRule.ClusterRoleSelectors[i])
		if err != nil {
			return nil, fmt.Errorf("ClusterRole %s: %w", role.Name, err)
		}
		for _, other := range roles {
			if other == role || !selector.Matches(labels.Set(other.Labels)) {
				continue
			}
			for _, rule := range other.Rules {
				if key := fmt.Sprintf("%q", rule); !seen[key] {
					seen[key], rules = true, append(rules, *rule.DeepCopy())
				}
			}
		}
	}
	return rules, nil
}
