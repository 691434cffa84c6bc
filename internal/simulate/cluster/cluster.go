// Package cluster is what the simulated controllers share: decoded objects, a way to write them, queues and Events.
//   - A write is in its store when it returns, so a controller always sees its own and needs to remember nothing.
//   - Objects in a store are shared, and no one changes them.
//   - Handlers run before the write returns. They may read stores and queue work, but not write.
//   - Writes pass admission, under the name of the controller whose context they are given.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// ConcurrentWrites lets one controller's writes share the store's syncs.
const ConcurrentWrites = 64

// A Cluster is a plane as the simulation sees it. Controllers are added before Run.
type Cluster struct {
	API kind.API

	Nodes                  *Store[*corev1.Node]
	Namespaces             *Store[*corev1.Namespace]
	Pods                   *Store[*corev1.Pod]
	Services               *Store[*corev1.Service]
	Endpoints              *Store[*corev1.Endpoints] //nolint:staticcheck // Deprecated, but served and used.
	Slices                 *Store[*discoveryv1.EndpointSlice]
	Claims                 *Store[*corev1.PersistentVolumeClaim]
	Volumes                *Store[*corev1.PersistentVolume]
	Classes                *Store[*storagev1.StorageClass]
	ReplicationControllers *Store[*corev1.ReplicationController]
	ReplicaSets            *Store[*appsv1.ReplicaSet]
	Deployments            *Store[*appsv1.Deployment]
	StatefulSets           *Store[*appsv1.StatefulSet]
	DaemonSets             *Store[*appsv1.DaemonSet]
	Revisions              *Store[*appsv1.ControllerRevision]
	Jobs                   *Store[*batchv1.Job]
	CronJobs               *Store[*batchv1.CronJob]
	Budgets                *Store[*policyv1.PodDisruptionBudget]

	log       *slog.Logger
	events    *recorder
	observers []observer
	workers   []func(context.Context)
	retries   []func()
}

type observer struct {
	resource schema.GroupVersionResource
	see      func(kind.Change)
}

// New follows nothing yet.
func New(api kind.API, logger *slog.Logger) *Cluster {
	c := &Cluster{API: api, log: logger, events: newRecorder(api)}
	core, apps, batch := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, batchv1.SchemeGroupVersion
	open(c, &c.Nodes, core, "nodes")
	open(c, &c.Namespaces, core, "namespaces")
	open(c, &c.Pods, core, "pods")
	open(c, &c.Services, core, "services")
	open(c, &c.Endpoints, core, "endpoints")
	open(c, &c.Slices, discoveryv1.SchemeGroupVersion, "endpointslices")
	open(c, &c.Claims, core, "persistentvolumeclaims")
	open(c, &c.Volumes, core, "persistentvolumes")
	open(c, &c.Classes, storagev1.SchemeGroupVersion, "storageclasses")
	open(c, &c.ReplicationControllers, core, "replicationcontrollers")
	open(c, &c.ReplicaSets, apps, "replicasets")
	open(c, &c.Deployments, apps, "deployments")
	open(c, &c.StatefulSets, apps, "statefulsets")
	open(c, &c.DaemonSets, apps, "daemonsets")
	open(c, &c.Revisions, apps, "controllerrevisions")
	open(c, &c.Jobs, batch, "jobs")
	open(c, &c.CronJobs, batch, "cronjobs")
	open(c, &c.Budgets, policyv1.SchemeGroupVersion, "poddisruptionbudgets")
	c.Pods.spare = c.onForeignNode
	c.workers = append(c.workers, c.events.run)

	// A change to any of these may let through a write that admission has been refusing.
	admission := admissionv1.SchemeGroupVersion
	for _, resource := range []schema.GroupVersionResource{
		core.WithResource("namespaces"), core.WithResource("serviceaccounts"), core.WithResource("resourcequotas"), core.WithResource("limitranges"),
		schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"),
		admission.WithResource("validatingwebhookconfigurations"), admission.WithResource("mutatingwebhookconfigurations"),
		admission.WithResource("validatingadmissionpolicies"), admission.WithResource("validatingadmissionpolicybindings"),
	} {
		c.Observe(resource, func(kind.Change) {
			for _, retry := range c.retries {
				retry()
			}
		})
	}
	return c
}

// Observe has see learn of a resource's objects, undecoded, from Run on.
func (c *Cluster) Observe(resource schema.GroupVersionResource, see func(kind.Change)) {
	c.observers = append(c.observers, observer{resource, see})
}

// Run fills the stores, calls first, and leaves the controllers running until ctx ends. Wait returns when they have stopped.
func (c *Cluster) Run(ctx context.Context, first func() error) (wait func(), err error) {
	for _, o := range c.observers {
		if err := listers.Follow(c.API, o.resource, o.see); err != nil {
			return nil, err
		}
	}
	if err := first(); err != nil {
		return nil, err
	}
	var running sync.WaitGroup
	for _, run := range c.workers {
		running.Go(func() { run(ctx) })
	}
	return running.Wait, nil
}

// A Key names an object in its store.
type Key = types.NamespacedName

// KeyOf returns an object's key.
func KeyOf(obj metav1.Object) Key { return Key{Namespace: obj.GetNamespace(), Name: obj.GetName()} }

// A Queue holds the objects that a controller has to look at.
type Queue struct{ work.Queue[Key] }

// AddAt queues an object for a later time.
func (q Queue) AddAt(obj metav1.Object, due time.Time) { q.AddAfter(KeyOf(obj), time.Until(due)) }

// AddPaced queues an object whose round reads so many others. A large round waits in
// proportion, or it would run once for each of them and take the processor from the writes.
func (q Queue) AddPaced(key Key, reads int) {
	const few, pausePerRead = 100, 20 * time.Microsecond
	q.AddAfter(key, time.Duration(reads-few)*pausePerRead)
}

type controllerKey struct{}

// A controller is who a context's writes and Events are from.
type controller struct {
	name  string
	actor *kind.Actor
}

func controllerOf(ctx context.Context) controller {
	who, _ := ctx.Value(controllerKey{}).(controller)
	return who
}

// As returns a context whose writes are those of another actor.
func As(ctx context.Context, actor *kind.Actor) context.Context {
	return context.WithValue(ctx, controllerKey{}, controller{controllerOf(ctx).name, actor})
}

// Control adds a controller, named as the real one's ServiceAccount is, which does a round for each key that is queued.
func (c *Cluster) Control(name string, round func(context.Context, Key) error) Queue {
	q, who := Queue{work.NewQueue[Key](name, c.log.With("controller", name))}, controller{name, work.ActorOf(name)}
	c.retries = append(c.retries, q.Retry)
	c.workers = append(c.workers, q.Workers(ConcurrentWrites, func(ctx context.Context, key Key) error {
		err := round(context.WithValue(ctx, controllerKey{}, who), key)
		switch {
		case errors.Is(err, ErrStale):
			q.Add(key)
			return nil
		case NamespaceIsEnding(err):
			return nil
		}
		return err
	}))
	return q
}

// Reconcile adds a controller that does a round for an object whenever that changes, for as long as it exists.
func Reconcile[T Object](s *Store[T], name string, round func(context.Context, T) error) Queue {
	q := s.cluster.Control(name, func(ctx context.Context, key Key) error {
		if obj, found := s.Get(key.Namespace, key.Name); found {
			return round(ctx, obj)
		}
		return nil
	})
	s.OnEach(func(obj T) { q.Add(KeyOf(obj)) })
	return q
}

// NamespaceIsEnding reports whether a create was refused because its namespace is being deleted, which is no failure.
func NamespaceIsEnding(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Now is the time as an object stores it.
func Now() metav1.Time { return metav1.Now().Rfc3339Copy() }

// Seconds converts a number from an object, which may be too large for a duration.
func Seconds[N int32 | int64](n N) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60
	return time.Duration(min(int64(n), century)) * time.Second
}
