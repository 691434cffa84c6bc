// Package operator keeps store clusters alive. In each round it observes one cluster, asks plan for a step, and takes it.
//   - Nothing is kept in memory between rounds: what must be remembered is in the cluster's status.
//   - A step is taken only on an observation that bypassed the cache.
//   - Stores are known only through etcd's client protocol, and data is handled only in Pods.
//   - Every name in a spec is looked up in the spec's own namespace.
package operator

import (
	"context"
	"errors"
	"log/slog"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/keelson/keelson/internal/operator/api"
)

// workers is how many clusters may be waiting for their stores before another has to wait for them.
const workers = 64

// Options configure Run.
type Options struct {
	// Image is the operator's own, which takes and fetches backups.
	Image string
	// LeaseNamespace is where replicas elect their leader. If it is empty, there is no election.
	LeaseNamespace string
	// MetricsAddress and HealthAddress are turned off by "0".
	MetricsAddress, HealthAddress string
	Logger                        *slog.Logger
}

// operator is what all rounds share.
type operator struct {
	Options
	// client reads from the cache, which holds only objects with partLabel. live reads from the API server.
	client  client.Client
	live    client.Reader
	metrics *collector
}

// Run serves clusters, backups and restores in all namespaces until ctx ends.
func Run(ctx context.Context, cluster *rest.Config, options Options) error {
	logger := logr.FromSlogHandler(options.Logger.Handler())
	ctrllog.SetLogger(logger)
	scheme := runtime.NewScheme()
	ours, err := labels.Parse(partLabel)
	if err := errors.Join(err, corev1.AddToScheme(scheme), policyv1.AddToScheme(scheme), api.AddToScheme(scheme)); err != nil {
		return err
	}
	cluster = rest.CopyConfig(cluster)
	cluster.QPS = -1 // A shared limit would let one cluster hold up another. The server has flow control.
	mgr, err := manager.New(cluster, manager.Options{
		Scheme: scheme,
		Logger: logger.V(1), // Leaves errors, and drops a line for each informer and worker.
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Pod{}:                   {Label: ours},
				&corev1.PersistentVolumeClaim{}: {Label: ours},
				&corev1.Service{}:               {Label: ours},
				&policyv1.PodDisruptionBudget{}: {Label: ours},
				&corev1.Node{}:                  {Transform: trimNode},
			},
		},
		Controller:                    config.Controller{MaxConcurrentReconciles: workers, SkipNameValidation: new(true)},
		LeaderElection:                options.LeaseNamespace != "",
		LeaderElectionNamespace:       options.LeaseNamespace,
		LeaderElectionID:              operatorName,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:        options.HealthAddress,
	})
	if err != nil {
		return err
	}
	o := &operator{Options: options, client: mgr.GetClient(), live: mgr.GetAPIReader(), metrics: newCollector(mgr.GetClient())}
	// Rounds set their own pace. If a write to the status began one, a message that varies would make them spin.
	specChanges := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	defer metrics.Registry.Unregister(o.metrics) // The registry and the controllers' names outlive a run.
	err = errors.Join(
		metrics.Registry.Register(o.metrics),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		builder.ControllerManagedBy(mgr).For(&api.EtcdCluster{}, specChanges).
			Owns(&corev1.Pod{}).Owns(&corev1.PersistentVolumeClaim{}).Owns(&corev1.Service{}).
			Watches(&api.EtcdRestore{}, handler.EnqueueRequestsFromMapFunc(clusterOfRestore), specChanges).
			Complete(reconcile.Func(o.reconcileCluster)),
		builder.ControllerManagedBy(mgr).For(&api.EtcdBackup{}, specChanges).Owns(&corev1.Pod{}).
			Complete(reconcile.AsReconciler(o.client, backupReconciler{o})),
	)
	if err != nil {
		return err
	}
	options.Logger.Info("the operator is starting", "image", options.Image)
	return mgr.Start(ctx)
}

// trimNode keeps what tells whether a node is there, and which volumes it can reach.
func trimNode(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	trimmed := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion, Labels: node.Labels}}
	trimmed.Spec.Taints, trimmed.Status.Conditions = node.Spec.Taints, node.Status.Conditions
	return trimmed, nil
}

// announce writes one log line and one Event. A lost Event is not worth failing a round for.
func (o *operator) announce(ctx context.Context, about client.Object, eventType, reason, message string) {
	owner := ownerReference(about)
	level := slog.LevelInfo
	if eventType == corev1.EventTypeWarning {
		level = slog.LevelWarn
	}
	o.Logger.Log(ctx, level, message, "reason", reason, owner.Kind, client.ObjectKeyFromObject(about).String())
	now := metav1.Now()
	_ = o.client.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: about.GetNamespace(), GenerateName: about.GetName() + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: about.GetNamespace(), Name: owner.Name, UID: owner.UID,
		},
		Type: eventType, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: operatorName}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
}
