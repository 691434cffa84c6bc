package work

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/keelson/keelson/internal/must"
)

// readings gives each family's value for one queue, and for a histogram its sum.
func readings(queue string) map[string]float64 {
	values := map[string]float64{}
	for _, family := range must.Get(Metrics().Gather()) {
		for _, m := range family.Metric {
			if m.Label[0].GetValue() == queue {
				values[family.GetName()] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()
			}
		}
	}
	return values
}

func TestMetricsFollowTheQueue(t *testing.T) {
	name := t.TempDir() // The metrics outlast a test that is repeated.
	synctest.Test(t, func(t *testing.T) {
		q := Measured(name, workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Hour, time.Hour))
		defer q.ShutDown()
		for _, task := range []string{"a", "b", "a", "c", "d"} {
			q.Add(task)
		}
		for range 3 {
			time.Sleep(time.Second)
			q.Get()
		}
		time.Sleep(7 * time.Second)
		q.AddRateLimited("a")
		q.Done("a")
		want := map[string]float64{
			"workqueue_adds_total": 4, "workqueue_depth": 1, "workqueue_retries_total": 1, "workqueue_queue_duration_seconds": 1 + 2 + 3,
			"workqueue_work_duration_seconds": 9, "workqueue_unfinished_work_seconds": 8 + 7, "workqueue_longest_running_processor_seconds": 8,
		}
		if got := readings(name); !maps.Equal(got, want) {
			t.Errorf("got %v", got)
		}
	})
}
