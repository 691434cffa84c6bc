package monitor

import (
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"
)

func TestOnlyQuietSweepsShareAHistogram(t *testing.T) {
	m := newRequestMetrics()
	list := func(resource string, took time.Duration) {
		m.seriesOf(route{verb: "LIST", scope: "cluster", resource: resource}).observe(http.StatusOK, 0, took, 0)
	}
	want := map[string]uint64{"": 1 + busyAfter - 1, "busy": 2, "slow": 1, "single": 1}
	for i := range timedSweeps {
		list(fmt.Sprint(i), time.Millisecond)
		want[fmt.Sprint(i)] = 1
	}
	list("quiet", time.Millisecond)
	list("slow", time.Second)
	m.seriesOf(route{verb: "GET", scope: "resource", resource: "single"}).observe(http.StatusOK, 0, time.Millisecond, 0)
	for range busyAfter + 1 {
		list("busy", time.Millisecond)
	}

	families, err := m.registry.Gather()
	got := map[string]uint64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			for _, label := range metric.Label {
				if family.GetName() == "apiserver_request_sli_duration_seconds" && label.GetName() == "resource" {
					got[label.GetValue()] = metric.Histogram.GetSampleCount()
				}
			}
		}
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
