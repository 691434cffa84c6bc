// Package workloads has the controllers of Deployments, ReplicaSets, ReplicationControllers, StatefulSets,
// DaemonSets, Jobs, CronJobs and disruption budgets.
//   - They make the objects that kube-controller-manager would, with the same names, owners, revisions and statuses.
//   - A round takes one step from what the stores hold. Its writes queue the next round.
package workloads

import (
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
}
