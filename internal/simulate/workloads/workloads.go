// Package workloads has the controllers of Deployments, ReplicaSets, ReplicationControllers, StatefulSets,
// DaemonSets, Jobs, CronJobs and disruption budgets.
//   - They make the objects that kube-controller-manager would, with the same names, owners, revisions and statuses.
//   - A round takes one step from what the stores hold. Its writes queue the next round.
package workloads

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// Add adds the controllers.
func Add(c *cluster.Cluster) {
	addReplicaSets(c)
	addReplicationControllers(c)
	addDeployments(c)
	addStatefulSets(c)
	addDaemonSets(c)
	addJobs(c)
	addCronJobs(c)
	addBudgets(c)
}

// A controller is what each kind's rounds work with.
type controller struct {
	*cluster.Cluster
	queue cluster.Queue
	// paces has a *rate.Limiter for each generation of an owner that has made Pods of late.
	paces *lru.Cache
}

func newController(c *cluster.Cluster) *controller {
	const owners = 4096
	return &controller{Cluster: c, paces: lru.New(owners)}
}

// mayCreate reports whether an owner of so many Pods may have another round of creating them now, and if not queues it for then.
// Pods that are evicted or fail as soon as they are made would otherwise be replaced as fast as the processor allows.
func (c *controller) mayCreate(owner metav1.Object, size int32) bool {
	const spareRounds, pause = 100, 200 * time.Millisecond
	key := fmt.Sprint(owner.GetUID(), owner.GetGeneration())
	pace, found := c.paces.Get(key)
	if !found {
		pace = rate.NewLimiter(rate.Every(pause), spareRounds+int(size))
		c.paces.Add(key, pace)
	}
	allowed := pace.(*rate.Limiter).Allow()
	if !allowed {
		c.queue.AddAfter(cluster.KeyOf(owner), pause)
	}
	return allowed
}
