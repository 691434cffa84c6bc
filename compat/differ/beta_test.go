package differ

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// betaKinds are the kinds whose beta version can be switched on, by their gates.
var betaKinds = []struct {
	gates, apiVersion string
	since             level.Level
	kinds             []string
}{
	{"MutatingAdmissionPolicy=true", "admissionregistration.k8s.io/v1beta1", 34, []string{"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"}},
	{"ClusterTrustBundle=true", "certificates.k8s.io/v1beta1", 34, []string{"ClusterTrustBundle"}},
	{"StorageVersionMigrator=true", "storagemigration.k8s.io/v1beta1", 35, []string{"StorageVersionMigration"}},
	{"DRADeviceTaintRules=true", "resource.k8s.io/v1beta2", 36, []string{"DeviceTaintRule"}},
}

// betaSamples returns the samples in the level's beta versions, and the flags that switch those on.
func betaSamples() (samples []*sample, flags []string) {
	var gates, versions []string
	for _, beta := range betaKinds {
		if beta.since > harness.Level() {
			continue
		}
		gates, versions = append(gates, beta.gates), append(versions, beta.apiVersion+"=true")
		for _, manifest := range readAll("*.yaml") {
			if slices.Contains(beta.kinds, text(manifest, "/kind")) {
				samples = append(samples, newSample(change{"/apiVersion": beta.apiVersion, "/since": nil}.on(manifest)))
			}
		}
	}
	return samples, []string{"--feature-gates=" + strings.Join(gates, ","), "--runtime-config=" + strings.Join(versions, ",")}
}

func TestBetaVersionsAnswerAsOnTheReference(t *testing.T) {
	harness.AtLiveLevels(t, func(t *testing.T) {
		samples, flags := betaSamples()
		keelson := connect(t, harness.StartAPIServer(t, []string{harness.Keelson(t), "apiserver"}, harness.StartEtcd(t, "--unsafe-no-fsync").URL, flags...))
		run(t, newPlanner(keelson).chosen(samples), keelson, sync.OnceValue(func() *server { return connect(t, harness.StartReference(t, flags...)) }))
	})
}
