package quota

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A Tally keeps running totals of what one namespace's objects use, so that a recount reads only those that have changed.
// Its owner tells it of every change, and has one recount under way at a time.
type Tally struct {
	Namespace string
	// CatchUp returns once Changed has been called for every write so far. It also calls it for each object of the given resources.
	CatchUp func(ctx context.Context, whole []schema.GroupResource) error

	mu      sync.Mutex
	sheets  map[schema.GroupResource]*sheet // Only a recount replaces the map, and it never changes one.
	limited sets.Set[corev1.ResourceName]
}

// A sheet is a tally's part for one resource.
type sheet struct {
	*evaluator
	route   schema.GroupVersionResource
	columns map[columnKey]*column
	// changed says, for the objects that must be read again, whether they exist. It is guarded by the tally's lock.
	changed map[string]bool
	listed  bool
	shares  map[string][]share
	// lapses has the times at which Pods stop counting without a change.
	lapses map[string]time.Time
	// claims says of each resource claim whether it was made for a Pod. They were counted at this version of the device classes.
	claims  map[string]bool
	classes uint64
}

// A column is the total of one limited name within some scopes. Quotas with the same scopes share it.
type column struct {
	scopes []scope
	total  resource.Quantity
}

type columnKey struct {
	scopes string
	name   corev1.ResourceName
}

// A share is what one object adds to a column.
type share struct {
	column *column
	amount resource.Quantity
}

// Changed notes a write, and reports whether it may have changed the usage.
func (t *Tally) Changed(resource schema.GroupResource, name string, exists bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.sheets[resource]
	if s != nil {
		s.changed[name] = exists
	}
	return s != nil
}

// Counts reports whether a quota limits the number of a resource's objects.
func (t *Tally) Counts(resource schema.GroupResource) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.limited.Has(generic.ObjectCountQuotaResourceNameFor(resource))
}

// NextLapse returns when a deleted Pod stops counting although its node never lets it go, or the zero time.
func (t *Tally) NextLapse() (next time.Time) {
	for _, s := range t.sheets {
		for _, at := range s.lapses {
			if next.IsZero() || at.Before(next) {
				next = at
			}
		}
	}
	return next
}

func scopesOf(q *corev1.ResourceQuota) (scopes []scope) {
	for _, name := range q.Spec.Scopes {
		scopes = append(scopes, scope{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		scopes = append(scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return scopes
}

func keyOf(scopes []scope) string { return fmt.Sprintf("%q", scopes) }

// update brings the totals that these quotas need up to date.
func (t *Tally) update(ctx context.Context, k *Keeper, quotas []*corev1.ResourceQuota) error {
	t.layOut(k.api, quotas)
	var unlisted []schema.GroupResource
	for name, s := range t.sheets {
		if !s.listed {
			unlisted = append(unlisted, name)
		}
	}
	if err := t.CatchUp(ctx, unlisted); err != nil {
		return err
	}
	for _, s := range t.sheets {
		s.listed = true
		if err := t.readChanged(ctx, k, s); err != nil {
			return err
		}
	}
	return nil
}

// layOut keeps a sheet for each resource that the quotas limit. One whose columns differ starts empty.
func (t *Tally) layOut(api kind.API, quotas []*corev1.ResourceQuota) {
	limited := sets.New[corev1.ResourceName]()
	for _, q := range quotas {
		limited.Insert(quota.ResourceNames(q.Spec.Hard)...)
	}
	t.mu.Lock()
	t.limited = limited // Before the catalog is read, so that a resource which comes just now is in one or the other.
	t.mu.Unlock()

	names, sheets := limited.UnsortedList(), map[schema.GroupResource]*sheet{}
	for _, served := range api.Catalog().Served {
		name := served.GroupResource()
		if sheets[name] != nil || !served.Namespaced || !served.Serves("watch") || uncounted(name) {
			continue
		}
		e := evaluatorFor(name)
		if !slices.ContainsFunc(names, e.matches) {
			continue
		}
		columns := columnsOf(e, quotas)
		if known := t.sheets[name]; known != nil && maps.EqualFunc(known.columns, columns, func(_, _ *column) bool { return true }) {
			sheets[name] = known
		} else {
			sheets[name] = &sheet{evaluator: e, columns: columns, changed: map[string]bool{}, shares: map[string][]share{}, lapses: map[string]time.Time{}, claims: map[string]bool{}}
		}
		sheets[name].route = served.GVR()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sheets = sheets
}

func columnsOf(e *evaluator, quotas []*corev1.ResourceQuota) map[columnKey]*column {
	columns := map[columnKey]*column{}
	for _, q := range quotas {
		scopes := scopesOf(q)
		key := keyOf(scopes)
		for _, name := range e.MatchingResources(quota.ResourceNames(q.Spec.Hard)) {
			columns[columnKey{key, name}] = &column{scopes: scopes, total: number(0)}
		}
	}
	return columns
}

func (t *Tally) readChanged(ctx context.Context, k *Keeper, s *sheet) error {
	dependent, err := s.dependentClaims(k)
	if err != nil {
		return err
	}
	t.mu.Lock()
	changed := s.changed
	s.changed = map[string]bool{}
	t.mu.Unlock()
	for _, name := range dependent {
		changed[name] = true // Reading one that has gone finds that out.
	}
	now := time.Now()
	for name, at := range s.lapses {
		if now.After(at) {
			changed[name] = true
		}
	}
	for name, exists := range changed {
		var obj kind.Object
		var err error
		if exists && s.usage != nil { // Otherwise only the number counts, which needs no decoding.
			obj, err = k.api.Get(ctx, kind.Ref{Resource: s.route, Namespace: t.Namespace, Name: name})
		}
		var used corev1.ResourceList
		if exists && err == nil {
			used = s.usageOf(obj)
			err = k.addExtended(ctx, obj, used)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			t.mu.Lock()
			defer t.mu.Unlock()
			maps.Copy(changed, s.changed)
			s.changed = changed
			return err
		}
		if s.remove(name); exists && err == nil {
			s.add(name, obj, used)
		}
		delete(changed, name)
	}
	return nil
}

func (s *sheet) remove(name string) {
	for _, share := range s.shares[name] {
		share.column.total.Sub(share.amount)
	}
	delete(s.shares, name)
	delete(s.lapses, name)
	delete(s.claims, name)
}

func (s *sheet) add(name string, obj kind.Object, used corev1.ResourceList) {
	if claim, ok := obj.(*resourcev1.ResourceClaim); ok {
		s.claims[name] = madeFor(claim) != nil
	}
	if pod, ok := obj.(*corev1.Pod); ok && !hasEnded(pod) { // First, or the Pod could lapse between the two.
		if at, lapses := lapseOf(pod); lapses {
			s.lapses[name] = at
		}
	}
	for key, c := range s.columns {
		amount := used[key.name]
		if !amount.IsZero() && !slices.ContainsFunc(c.scopes, func(one scope) bool { return s.inScope == nil || !s.inScope(obj, one) }) {
			c.total.Add(amount)
			s.shares[name] = append(s.shares[name], share{c, amount})
		}
	}
}

// usedOf returns a quota's usage. What no served resource uses stays as it was.
func (t *Tally) usedOf(q *corev1.ResourceQuota) corev1.ResourceList {
	used, scopes := quota.Mask(q.Status.Used, quota.ResourceNames(q.Spec.Hard)), keyOf(scopesOf(q))
	counted := corev1.ResourceList{}
	for _, s := range t.sheets {
		for name := range q.Spec.Hard {
			if c := s.columns[columnKey{scopes, name}]; c != nil { // Pods and claims can both use an extended resource.
				counted = quota.Add(counted, corev1.ResourceList{name: c.total})
			}
		}
	}
	maps.Copy(used, counted)
	return used
}
