package housekeeping

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/housekeeping/housetest"
)

func playWithControllerManager(t *testing.T, plane *harness.Plane, rootCA string) {
	housetest.Prepare(t, plane.Config)
	controllers := []string{
		"garbagecollector", "namespace", "serviceaccount", "serviceaccount-token", "root-ca-cert-publisher", "clusterrole-aggregation",
		"resourcequota", "pvc-protection", "pv-protection", "volumeattributesclass-protection-controller",
	}
	harness.Start(t, exec.Command(harness.Reference(t, "kube-controller-manager"),
		"--kubeconfig="+plane.Kubeconfig, "--root-ca-file="+rootCA, "--controllers="+strings.Join(controllers, ","),
		"--service-account-private-key-file="+filepath.Join(plane.Dir, "pki", "sa.key"),
		// It counts from its caches, and a count that missed a new object stands until the next period.
		"--resource-quota-sync-period=1s",
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"))
	configMaps := kubernetes.NewForConfigOrDie(plane.Config).CoreV1().ConfigMaps("default")
	harness.Eventually(t, "the controller manager's root CA", func() error {
		published, err := configMaps.Get(t.Context(), "kube-root-ca.crt", metav1.GetOptions{})
		if err == nil && published.Data["ca.crt"] != string(harness.Must(os.ReadFile(rootCA))(t)) {
			return errors.New("another is published")
		}
		return err
	})
	awaitWatches(t, plane)
	housetest.Run(t, plane.Config)
}

// awaitWatches returns once the collector follows the kinds that own and are owned in the scripts. Until then it would
// let an owner go whose dependents it hasn't heard of. It may find the first stray in a list, but the second only by a watch.
func awaitWatches(t *testing.T, plane *harness.Plane) {
	for _, resource := range []string{"widgets", "configmaps", "secrets"} {
		stray := "stray " + resource + "/stray\n"
		housetest.Play(t, plane.Config, "default", stray+stray)
	}
}

// The main module plays the same scripts on Keelson's controllers.
func TestScriptsHoldForTheControllerManager(t *testing.T) {
	t.Parallel()
	plane := harness.StartReference(t)
	playWithControllerManager(t, plane, filepath.Join(plane.Dir, "pki", "ca.crt"))
}

func TestBesideTheControllerManager(t *testing.T) {
	t.Parallel()
	plane := harness.StartKeelson(t, "--controllers=all")
	another := harness.StartKeelson(t)
	another.Kill()
	playWithControllerManager(t, plane, filepath.Join(another.Dir, "pki", "ca.crt"))

	namespaces := kubernetes.NewForConfigOrDie(plane.Config).CoreV1().Namespaces()
	revision := func() string {
		return harness.Must(namespaces.List(t.Context(), metav1.ListOptions{}))(t).ResourceVersion
	}
	harness.Eventually(t, "the two to stop writing", func() error {
		before := revision()
		time.Sleep(time.Second)
		if after := revision(); after != before {
			return fmt.Errorf("the revision went from %s to %s", before, after)
		}
		return nil
	})
}
