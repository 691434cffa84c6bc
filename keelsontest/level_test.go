package keelsontest_test

import (
	"testing"

	"k8s.io/client-go/discovery"

	"github.com/keelson/keelson/keelsontest"
)

func TestWithAPILevel(t *testing.T) {
	t.Parallel()
	version, err := discovery.NewDiscoveryClientForConfigOrDie(keelsontest.Start(t, keelsontest.WithAPILevel("1.35"))).ServerVersion()
	if err != nil || version.Minor != "35" {
		t.Errorf("got %v, %v", version, err)
	}
}
