package aggregation

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/publish/discovery"
	"github.com/keelson/keelson/internal/wake"
)

// A server owns the APIServices with this label. Those of built-in versions are set only
// at its start, so that servers of different releases don't fight over them.
const (
	managedLabel   = "kube-aggregator.kubernetes.io/automanaged"
	managedAtStart = "onstart"
	managedAlways  = "true"
)

const (
	// restBetweenRounds lets one round cover many changes, when CRDs come in a burst.
	restBetweenRounds = 200 * time.Millisecond
	restAfterFailure  = 5 * time.Second
	// maxWriters write side by side, so that the store's syncs are shared.
	maxWriters = 32
)

// Bootstrap writes the local APIServices and the ConfigMap of trust, and keeps them from then on.
func (a *Aggregator) Bootstrap(ctx context.Context) error {
	trustChanged := wake.New()
	err := a.observe(trustRef.Resource, func(c kind.Change) {
		if c.Name == trustRef.Name && c.Namespace == trustRef.Namespace {
			trustChanged.Raise()
		}
	})
	if err != nil {
		return err
	}
	if _, replaced := a.cfg.Trust.RotatingClientCA.Watch(); replaced != nil {
		a.running.Go(func() { a.cfg.Trust.RotatingClientCA.OnChange(a.ctx.Done(), replaced, trustChanged.Raise) })
	}
	var group errgroup.Group
	group.Go(func() error { return a.registerLocal(ctx, true) })
	group.Go(func() error { return a.publishTrust(ctx) })
	if err := group.Wait(); err != nil {
		return err
	}
	a.running.Go(func() {
		a.keep("the local APIServices", a.localChanged, nil, func(ctx context.Context) error { return a.registerLocal(ctx, false) })
	})
	a.running.Go(func() { a.keep("the ConfigMap "+trustRef.Name, trustChanged, a.cfg.Trust.rereads(), a.publishTrust) })
	return nil
}

// keep runs a round whenever something has changed, and at each tick.
func (a *Aggregator) keep(what string, changed wake.Signal, ticks <-chan time.Time, round func(context.Context) error) {
	for {
		select {
		case <-a.ctx.Done():
			return
		case <-changed:
		case <-ticks:
		}
		rest := restBetweenRounds
		if err := round(a.ctx); err != nil && a.ctx.Err() == nil {
			a.parts.Logger.Warn("can't update "+what+"; trying again", "err", err)
			rest = restAfterFailure
			changed.Raise()
		}
		select {
		case <-a.ctx.Done():
		case <-time.After(rest):
		}
	}
}

func localService(version schema.GroupVersion, custom bool) *apiService {
	s := &apiService{Spec: registrationv1.APIServiceSpec{Group: version.Group, Version: version.Version}}
	s.Name, s.Labels = version.Version+"."+version.Group, map[string]string{managedLabel: managedAtStart}
	s.Spec.GroupPriorityMinimum, s.Spec.VersionPriority = discovery.Priorities(version, custom)
	if custom {
		s.Labels[managedLabel] = managedAlways
	}
	return s
}

// wantedServices also returns the groups that have a CRD which isn't served.
// kube-apiserver registers such a CRD's versions, and they are left to it.
func wantedServices(catalog *kind.Catalog, definitions sets.Set[string]) (wanted map[string]*apiService, unsettled sets.Set[string]) {
	custom := map[schema.GroupVersion]bool{}
	for _, r := range catalog.Resources {
		definitions.Delete(r.Stored().GroupResource().String())
	}
	for _, k := range catalog.Served {
		if _, seen := custom[k.GroupVersion]; k.Group != registrationv1.GroupName && (!seen || k.Custom == nil) {
			custom[k.GroupVersion] = k.Custom != nil
		}
	}
	wanted, unsettled = map[string]*apiService{}, sets.New[string]()
	for version, custom := range custom {
		s := localService(version, custom)
		wanted[s.Name] = s
	}
	for name := range definitions {
		_, group, _ := strings.Cut(name, ".")
		unsettled.Insert(group)
	}
	return wanted, unsettled
}

func (a *Aggregator) registerLocal(ctx context.Context, starting bool) error {
	a.mu.Lock()
	stored, definitions := maps.Clone(a.stored), a.definitions.Clone()
	a.mu.Unlock()
	// The catalog must be no older than these: every observer has had what this one has, once Sync returns.
	if err := a.parts.API.Sync(ctx); err != nil {
		return err
	}
	wanted, unsettled := wantedServices(a.parts.API.Catalog(), definitions)
	owned := func(s *apiService) bool {
		return s.Labels[managedLabel] == managedAlways || starting && s.Labels[managedLabel] == managedAtStart
	}
	var writers errgroup.Group
	writers.SetLimit(maxWriters)
	for name := range sets.KeySet(stored).Union(sets.KeySet(wanted)) {
		switch has, want := stored[name], wanted[name]; {
		case !owned(cmp.Or(has, want)) || want == nil && unsettled.Has(has.Spec.Group):
		case has == nil || want == nil || !equality.Semantic.DeepEqual(has.Spec, want.Spec):
			writers.Go(func() error { return a.write(ctx, has, want) })
		}
	}
	local := helper.NewLocalAvailableAPIServiceCondition()
	isLocal := func(s *apiService) bool { return s.Spec.Service == nil }
	for name, s := range stored {
		if c := helper.GetAPIServiceConditionByType(s, local.Type); isLocal(s) && (c == nil || c.Reason != local.Reason || c.Status != local.Status) {
			writers.Go(func() error { return a.setAvailable(ctx, name, local, isLocal) })
		}
	}
	return writers.Wait()
}

// write turns has into want; either may be nil. Losing a race is no failure, since the winner's write starts a new round.
func (a *Aggregator) write(ctx context.Context, has, want *apiService) (err error) {
	ref := kind.Ref{Resource: apiServices}
	if has != nil {
		ref.Name = has.Name
	}
	switch {
	case has == nil:
		_, err = a.parts.API.Create(ctx, ref, want)
	case want == nil:
		err = a.parts.API.Delete(ctx, ref, metav1.NewRVDeletionPrecondition(has.ResourceVersion))
	default:
		_, err = kind.Update(ctx, a.parts.API, ref, func(s *apiService) error {
			s.ResourceVersion, s.Spec = has.ResourceVersion, want.Spec
			return nil
		})
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
