//go:build rig

package operator_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/operator/api"
)

// BenchmarkIdle reports the operator's highest resident memory over a minute in which it watches 50 running clusters.
func BenchmarkIdle(b *testing.B) {
	namespace := newNamespace(b)
	for i := range 50 {
		c := example[api.EtcdCluster]("cluster-tls-s3.yaml")
		c.Namespace, c.Name = namespace, fmt.Sprint("idle-", i)
		c.Spec.Repository, c.Spec.Size, c.Spec.Backup, c.Spec.Pod.Resources = "localhost/keelson", 1, nil, corev1.ResourceRequirements{}
		must.Do(kube().Create(b.Context(), &c))
	}
	run(b, "kubectl", "wait", "-n", namespace, "etcd", "--all", "--for=condition=Ready", "--timeout="+patience.String())
	var operators corev1.PodList
	must.Do(kube().List(b.Context(), &operators, client.InNamespace("keelson-system")))
	var highest float64
	for b.Loop() {
		for range 12 {
			time.Sleep(5 * time.Second)
			highest = max(highest, residentBytes(operators.Items[0].Status.PodIP))
		}
	}
	b.ReportMetric(highest/(1<<20), "MiB")
}

func residentBytes(host string) float64 {
	response := must.Get(http.Get("http://" + host + ":8080/metrics"))
	defer func() { _ = response.Body.Close() }()
	sample := regexp.MustCompile(`(?m)^process_resident_memory_bytes (.*)$`).FindSubmatch(must.Get(io.ReadAll(response.Body)))
	return must.Get(strconv.ParseFloat(string(sample[1]), 64))
}
