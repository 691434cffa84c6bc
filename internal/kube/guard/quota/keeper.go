// Package quota keeps ResourceQuotas: it charges writes to them, and recounts what is in use.
//   - A charge is stored before the write that it allows, and only over the usage that it was judged against.
//     So concurrent writes never exceed a quota, however many servers take them.
//   - A recount waits for this server's charged writes, so it never frees what they are about to use.
//   - A namespace without a quota costs one look-up.
package quota

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	quotaconfig "k8s.io/apiserver/pkg/admission/plugin/resourcequota/apis/resourcequota"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

const (
	// chargeTimeout bounds one batch of charges, retries included.
	chargeTimeout = 10 * time.Second
	// settleTimeout is how long a recount waits for a charged write to be stored.
	settleTimeout = 5 * time.Second
)

var resourceQuotas = corev1.SchemeGroupVersion.WithResource("resourcequotas")

// A Keeper keeps the quotas of one server.
type Keeper struct {
	api           kind.API
	quotas        *listers.Lister[*corev1.ResourceQuota]
	deviceClasses *listers.Lister[*resourcev1.DeviceClass]

	mu      sync.Mutex
	ledgers map[string]*ledger // Of the namespaces that are busy.
}

// A ledger orders the changes to one namespace's quotas.
type ledger struct {
	users   int       // Guarded by the keeper's lock.
	waiting []*charge // Likewise.
	// turn is held by whoever writes the quotas.
	turn chan struct{}
	// unsettled counts the writes that are charged and may not be stored yet. It grows only within a turn.
	unsettled sync.WaitGroup
}

// A charge is one write's claim. Its verdict is final once done is closed.
type charge struct {
	ctx     context.Context
	apply   func([]corev1.ResourceQuota) ([]corev1.ResourceQuota, error)
	verdict error
	done    chan struct{}
}

// NewKeeper reads nothing until it is used.
func NewKeeper(api kind.API) *Keeper {
	return &Keeper{
		api: api, quotas: listers.Objects[*corev1.ResourceQuota](api, resourceQuotas), ledgers: map[string]*ledger{},
		deviceClasses: listers.Objects[*resourcev1.DeviceClass](api, resourcev1.SchemeGroupVersion.WithResource("deviceclasses")),
	}
}

// Admit charges a write to its namespace's quotas, or refuses it. What is limited may be used only under a quota.
func (k *Keeper) Admit(ctx context.Context, a admission.Attributes, limited []quotaconfig.LimitedResource) error {
	operation, resource := a.GetOperation(), a.GetResource().GroupResource()
	if a.GetNamespace() == "" || operation != admission.Create && operation != admission.Update || uncounted(resource) {
		return nil
	}
	before, err := k.current(a.GetNamespace())
	if err != nil || len(before) == 0 && len(limited) == 0 {
		return err
	}
	judge := evaluatorFor(resource)
	judge.complete = func(obj runtime.Object, used corev1.ResourceList) error { return k.addExtended(ctx, obj, used) }
	c := &charge{ctx: ctx, done: make(chan struct{}), apply: func(quotas []corev1.ResourceQuota) ([]corev1.ResourceQuota, error) {
		return resourcequota.CheckRequest(quotas, a, judge, limited)
	}}
	after, err := c.apply(before)
	if err != nil || a.IsDryRun() || slices.EqualFunc(before, after, sameUsage) {
		return err
	}
	return k.submit(a.GetNamespace(), c)
}

func sameUsage(a, b corev1.ResourceQuota) bool { return quota.Equals(a.Status.Used, b.Status.Used) }

// current returns shallow copies.
func (k *Keeper) current(namespace string) ([]corev1.ResourceQuota, error) {
	shared, err := k.quotas.List(namespace)
	quotas := make([]corev1.ResourceQuota, len(shared))
	for i, q := range shared {
		quotas[i] = *q
	}
	return quotas, err
}

func (k *Keeper) open(namespace string) (l *ledger, release func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if l = k.ledgers[namespace]; l == nil {
		l = &ledger{turn: make(chan struct{}, 1)}
		k.ledgers[namespace] = l
	}
	l.users++
	return l, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(k.ledgers, namespace)
		}
	}
}

// submit lets whoever gets the turn store all the waiting charges together: one write each would cost a sync each.
func (k *Keeper) submit(namespace string, c *charge) error {
	l, release := k.open(namespace)
	defer release()
	k.mu.Lock()
	l.waiting = append(l.waiting, c)
	k.mu.Unlock()
	select {
	case <-c.done:
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		k.mu.Lock()
		batch := l.waiting
		l.waiting = nil
		k.mu.Unlock()
		k.conclude(namespace, batch)
	}
	return c.verdict
}

func (k *Keeper) conclude(namespace string, batch []*charge) {
	ctx, cancel := context.WithTimeout(context.Background(), chargeTimeout)
	defer cancel()
	err := errors.New("the quota could not be charged") // Stands if store panics.
	defer func() {
		for _, c := range batch {
			if c.verdict == nil {
				c.verdict = err
			}
			close(c.done)
		}
	}()
	if err = k.store(ctx, namespace, batch); err != nil {
		return
	}
	for _, c := range batch {
		if c.verdict == nil {
			k.awaitWrite(namespace, c)
		}
	}
}

// awaitWrite takes the end of a request as the sign that its object is stored, or never will be.
func (k *Keeper) awaitWrite(namespace string, c *charge) {
	l, release := k.open(namespace)
	l.unsettled.Add(1)
	settled, cancel := context.WithTimeout(c.ctx, settleTimeout)
	context.AfterFunc(settled, func() {
		cancel()
		l.unsettled.Done()
		release()
	})
}

// store writes the charges that fit and refuses the others. It starts over when a quota changes under it.
func (k *Keeper) store(ctx context.Context, namespace string, batch []*charge) error {
	// A quota that has taken the batch is judged as it was before, and isn't written again.
	charged := map[string]corev1.ResourceQuota{}
	for len(batch) > 0 {
		before, err := k.current(namespace)
		if err != nil {
			return err
		}
		for i, q := range before {
			if earlier, ok := charged[q.Name]; ok {
				before[i] = earlier
			}
		}
		after := applyAll(batch, before)
		for i, q := range before {
			if _, ok := charged[q.Name]; ok || sameUsage(q, after[i]) {
				continue
			}
			if err = k.writeStatus(ctx, nil, &q, after[i].Status); err != nil {
				break
			}
			charged[q.Name] = q
		}
		if !overtaken(err) {
			return err
		}
	}
	return nil
}

func applyAll(batch []*charge, quotas []corev1.ResourceQuota) []corev1.ResourceQuota {
	for _, c := range batch {
		if c.verdict == nil {
			c.verdict = c.ctx.Err()
		}
		if c.verdict != nil {
			continue
		}
		var next []corev1.ResourceQuota
		if next, c.verdict = c.apply(quotas); c.verdict == nil {
			quotas = next
		}
	}
	return quotas
}

var errOvertaken = errors.New("the quota has changed")

func overtaken(err error) bool { return errors.Is(err, errOvertaken) || apierrors.IsNotFound(err) }

// writeStatus replaces the status of a quota that is still as it was read.
func (k *Keeper) writeStatus(ctx context.Context, as *kind.Actor, read *corev1.ResourceQuota, status corev1.ResourceQuotaStatus) error {
	ref := kind.Ref{Resource: resourceQuotas, Subresource: "status", Namespace: read.Namespace, Name: read.Name, As: as}
	_, err := kind.Update(ctx, k.api, ref, func(q *corev1.ResourceQuota) error {
		if q.ResourceVersion != read.ResourceVersion {
			return errOvertaken
		}
		q.Status = *status.DeepCopy()
		return nil
	})
	return err
}
