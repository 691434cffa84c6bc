package housekeeping

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	namespaceWorkers = 4
	// sweepPause gathers the changes in a namespace, since each round looks at all that is left in it.
	sweepPause = 20 * time.Millisecond
	// pausePerObject lengthens that pause while many objects are only waiting to go, so that each costs the same among any number.
	pausePerObject = 500 * time.Microsecond
	// stragglerWindow is how long after a namespace has gone a create may still land that was admitted before. It outlasts any request.
	stragglerWindow = 2 * time.Minute
)

var (
	namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")
	pods       = corev1.SchemeGroupVersion.WithResource("pods")
)

// A sweeper empties the namespaces that are being deleted, and then lets them go.
type sweeper struct {
	*house
	queue work.Queue[string]
	// emptied maps the name of a namespace that was let go within the stragglerWindow to that namespace.
	emptied sync.Map
}

func emptyNamespaces(h *house) controller {
	s := &sweeper{house: h, queue: newQueue[string](h)}
	return controller{changed: s.changed, work: s.queue.Workers(namespaceWorkers, s.sweep)}
}

func (s *sweeper) changed(c change) {
	switch {
	case c.before == c.after && !c.resource.is(pods): // Perhaps a report. Answering it could start a quarrel with the real controller.
	case c.resource.is(namespaces) && s.ending(c.name):
		s.queue.Add(c.name)
	case c.namespace != "" && s.ending(c.namespace):
		pause := sweepPause
		if c.after == nil || !c.after.dueForDeletion() { // There is only a report to renew, unless it was the last.
			pause += pausePerObject * time.Duration(len(c.resource.objects[c.namespace]))
		}
		s.queue.AddAfter(c.namespace, min(pause, work.SlowestRetry))
	}
}

func (s *sweeper) ending(name string) bool {
	if namespace := s.inventory.in(namespaces, "")[name]; namespace != nil {
		return namespace.deleting
	}
	_, recent := s.emptied.Load(name)
	return recent
}

// contents returns a namespace and what is in it, if it is ending. The namespace is nil if it is gone already.
func (s *sweeper) contents(ctx context.Context, name string) (namespace *object, contents []*object, err error) {
	err = s.inventory.view(ctx, func() {
		if !s.ending(name) {
			return
		}
		namespace = s.inventory.in(namespaces, "")[name]
		_ = s.inventory.rereadAll(name) // Its delete will report it.
		for _, r := range s.inventory.resources {
			contents = slices.AppendSeq(contents, maps.Values(r.objects[name]))
		}
	})
	return namespace, contents, err
}

func (s *sweeper) sweep(ctx context.Context, name string) error {
	namespace, contents, err := s.contents(ctx, name)
	if err != nil {
		return err
	}
	if namespace != nil {
		// Without the finalizer, someone has chosen to let the namespace go as it is.
		current, err := kind.Get[*corev1.Namespace](ctx, s.api, namespace.ref())
		if err != nil || !slices.Contains(current.Spec.Finalizers, corev1.FinalizerKubernetes) {
			return work.UnlessNotFound(err)
		}
	}
	due := dueForDeletion(contents)
	failures := forEach(ctx, due, func(o *object) error { return s.deleteObject(ctx, o) })
	switch {
	case namespace == nil:
		return joined(failures)
	case len(failures) == 0 && slices.ContainsFunc(due, func(o *object) bool { return !o.deleting || !o.resource.is(pods) }): // A Pod's second delete may do nothing yet.
		s.queue.AddAfter(name, sweepPause)
		return nil
	case len(failures) > 0:
		if _, contents, err = s.contents(ctx, name); err != nil {
			return err
		}
	}
	left := remains{objects: contents, failures: failures}
	if !slices.ContainsFunc(contents, isPod) {
		if err := s.sweepRemote(ctx, name, &left); err != nil {
			return err
		}
	}
	if err := s.editNamespace(ctx, namespace, "status", left.report); err != nil || len(left.failures) > 0 {
		return errors.Join(err, joined(left.failures))
	}
	if len(left.objects) > len(contents) || len(left.undiscovered) > 0 {
		return errRemoteRemains
	}
	if len(left.objects) > 0 {
		return nil
	}
	s.emptied.Store(name, namespace)
	time.AfterFunc(stragglerWindow, func() { s.emptied.CompareAndDelete(name, namespace) })
	return s.editNamespace(ctx, namespace, "finalize", func(n *corev1.Namespace) {
		n.Spec.Finalizers = slices.DeleteFunc(n.Spec.Finalizers, func(name corev1.FinalizerName) bool { return name == corev1.FinalizerKubernetes })
	})
}

func isPod(o *object) bool { return o.resource.is(pods) }

// dueForDeletion puts Pods first and alone, so that none runs on without its NetworkPolicies.
func dueForDeletion(contents []*object) (due []*object) {
	podsFirst := slices.ContainsFunc(contents, isPod)
	for _, o := range contents {
		if isPod(o) == podsFirst && o.dueForDeletion() {
			due = append(due, o)
		}
	}
	return due
}

// dueForDeletion is also true where a second delete takes the collector's finalizers off, which matters if no collector runs.
func (o *object) dueForDeletion() bool {
	return !o.deleting || (o.foreground || o.orphaning) && !o.resource.version.Load().Uncollected
}

func (s *sweeper) deleteObject(ctx context.Context, o *object) error {
	return work.UnlessNotFound(s.delete(ctx, o.address, &metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground), Preconditions: &metav1.Preconditions{UID: &o.uid},
	}))
}

func (s *sweeper) editNamespace(ctx context.Context, namespace *object, subresource string, change func(*corev1.Namespace)) error {
	ref := s.writing(namespace.ref())
	ref.Subresource = subresource
	_, err := kind.Update(ctx, s.api, ref, func(n *corev1.Namespace) error {
		if n.UID != namespace.uid {
			return apierrors.NewNotFound(namespaces.GroupResource(), n.Name)
		}
		change(n)
		return nil
	})
	return work.UnlessNotFound(err)
}
