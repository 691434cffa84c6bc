package server_test

import (
	"regexp"
	"testing"

	"github.com/keelson/keelson/internal/kube/server"
)

func TestMetricsOfAdmissionAndTheStore(t *testing.T) {
	c := startCluster(t, func(*cluster, *server.Config) {})
	c.want("POST "+core+`configmaps {"metadata":{"name":"a"}}`, `^201 `)
	c.want("GET "+core+"endpoints", `^200 `)
	for _, series := range []string{
		`apiserver_admission_step_admission_duration_seconds_count{operation="CREATE",rejected="false",type="admit"}`,
		`apiserver_admission_controller_admission_duration_seconds_count{name="ResourceQuota",operation="CREATE",rejected="false",type="validate"}`,
		`apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"}`,
		`apiserver_response_sizes_sum{component="apiserver",group="",resource="endpoints",scope="namespace",subresource="",verb="LIST",version="v1"}`,
		`apiserver_storage_size_bytes{storage_cluster_id="etcd-0"}`,
		`etcd_request_duration_seconds_count{group="",operation="list",resource=""}`,
	} {
		c.await("GET /metrics", regexp.QuoteMeta(series)+` [1-9]`)
	}
}
