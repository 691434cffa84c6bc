package server_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
)

func TestAServerWhoseStoreIsFullSaysSoAndRecovers(t *testing.T) {
	c := startCluster(t, func(_ *cluster, cfg *server.Config) {
		cfg.Backend, cfg.StoreLiveTimeout, cfg.StoreReadyTimeout = registrytest.NewBackendWithQuota(t, 2<<20), time.Minute, time.Minute
	})
	const maps = "/api/v1/namespaces/default/configmaps"
	create := fmt.Sprintf(`POST %s {"metadata":{"generateName":"big-"},"data":{"a":%q}}`, maps, strings.Repeat("x", 100<<10))
	for c.try(create, "^201") == nil {
	}
	c.want(create, `^500 .*the store is full.*most live data is in configmaps \(1\.\d MiB\)`)
	c.want("GET /readyz", `(?s)^500 .*\[-\]etcd-readiness failed`)
	c.want("GET /livez", "^200")

	answer := must.Get(c.client.Get(c.admin.Host + health.Path))
	defer func() { _ = answer.Body.Close() }()
	report := health.Report{}
	must.Do(json.NewDecoder(answer.Body).Decode(&report))
	report.Alarms = []string{"NOSPACE"} // As the store's own report adds.
	if problems := strings.Join(report.Problems(time.Now()), "\n"); !strings.Contains(problems, `most live data is in configmaps in namespace "default"`) {
		t.Errorf("status says: %s", problems)
	}

	c.want("DELETE "+maps, "^200")
	c.await("GET /readyz", "^200")
	c.want(create, "^201")
}
