package operator

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/operator/api"
)

// collector reads the clusters' statuses when it is scraped, so a deleted cluster leaves no series behind.
type collector struct {
	clusters client.Reader
	actions  *prometheus.CounterVec
	series   []series
}

type series struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*api.EtcdCluster) int64
}

func newCollector(clusters client.Reader) *collector {
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("keelson_operator_cluster_"+name, help, []string{"namespace", "cluster"}, nil)
	}
	return &collector{
		clusters: clusters,
		actions:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: "keelson_operator_actions_total", Help: "Steps taken, by action."}, []string{"action"}),
		series: []series{
			{desc("available", "1 if the cluster serves with quorum."), prometheus.GaugeValue, func(c *api.EtcdCluster) int64 {
				if meta.IsStatusConditionTrue(c.Status.Conditions, api.Available) {
					return 1
				}
				return 0
			}},
			{desc("members_wanted", "The size in the spec."), prometheus.GaugeValue, func(c *api.EtcdCluster) int64 { return int64(c.Spec.Size) }},
			{desc("members_ready", "Members that serve clients."), prometheus.GaugeValue, func(c *api.EtcdCluster) int64 { return int64(c.Status.ReadyMembers) }},
			{desc("recoveries_total", "Recoveries from lost quorum."), prometheus.CounterValue, func(c *api.EtcdCluster) int64 { return int64(c.Status.Recoveries) }},
			{desc("last_backup_timestamp_seconds", "When the latest verified backup began, or 0."), prometheus.GaugeValue, func(c *api.EtcdCluster) int64 {
				if c.Status.LastBackup == nil {
					return 0
				}
				return c.Status.LastBackup.CreationTime.Unix()
			}},
		},
	}
}

func (c *collector) Describe(to chan<- *prometheus.Desc) {
	c.actions.Describe(to)
	for _, s := range c.series {
		to <- s.desc
	}
}

func (c *collector) Collect(to chan<- prometheus.Metric) {
	c.actions.Collect(to)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var clusters api.EtcdClusterList
	_ = c.clusters.List(ctx, &clusters) // Until the cache has been filled, there are none to report.
	for _, cluster := range clusters.Items {
		for _, s := range c.series {
			to <- prometheus.MustNewConstMetric(s.desc, s.kind, float64(s.value(&cluster)), cluster.Namespace, cluster.Name)
		}
	}
}
