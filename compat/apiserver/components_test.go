package apiserver

import (
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/pki"
)

var onReference = flag.Bool("reference", false, "run the controller manager and the scheduler on kube-apiserver, to check the test itself")

// usualErrors are what the components log on kube-apiserver too, as they race with each other.
var usualErrors = regexp.MustCompile(strings.Join([]string{
	`Operation cannot be fulfilled`,
	`already exists`,
	`not found`, // An API that is missing says "could not find the requested resource".
	`found no controllers for pod`,
	`is being terminated`,
	`status unknown for quota`,
}, "|"))

// startComponent runs a stock component as its own user, so that the default roles are put to the test too.
func startComponent(t *testing.T, s server, program string, flags ...string) *harness.Process {
	authority := harness.Must(pki.OpenAuthority(filepath.Join(s.Dir, "pki", "ca.crt"), filepath.Join(s.Dir, "pki", "ca.key")))(t)
	pair := harness.Must(authority.IssueClient("system:" + program))(t)
	config := harness.Must(clientcmd.LoadFromFile(s.Kubeconfig))(t)
	for _, user := range config.AuthInfos {
		user.ClientCertificateData, user.ClientKeyData = pair.Cert, pair.Key
	}
	flags = append(flags, "--secure-port=0", "--leader-elect-lease-duration=20m", "--leader-elect-renew-deadline=10m",
		"--kubeconfig="+writeFile(t, harness.Must(clientcmd.Write(*config))(t)))
	return harness.Start(t, exec.Command(harness.Reference(t, program), flags...))
}

func TestTheControllerManagerAndTheSchedulerWorkWithoutErrors(t *testing.T) {
	t.Parallel()
	var s server
	if *onReference {
		s = connect(t, harness.StartReference(t))
	} else {
		s = startKeelson(t, startStore(t, "keelson", "http", 1)[0].url)
	}
	components := []*harness.Process{
		startComponent(t, s, "kube-scheduler"),
		startComponent(t, s, "kube-controller-manager", "--use-service-account-credentials", "--kube-api-qps=500", "--kube-api-burst=500",
			"--root-ca-file="+filepath.Join(s.Dir, "pki", "ca.crt"), "--service-account-private-key-file="+filepath.Join(s.Dir, "pki", "sa.key"),
			"--node-monitor-grace-period=1h", "--node-startup-grace-period=1h", "--flex-volume-plugin-dir="+t.TempDir()),
	}
	// The attach controller logs an error for each Pod with a pending claim that it finds as it starts.
	harness.Eventually(t, "the attach controller's start", func() error {
		if !strings.Contains(components[1].Log(), `"Caches are synced" controller="attach detach"`) {
			return errors.New("its caches aren't synced")
		}
		return nil
	})
	s.Kubectl("create", "--validate=false", "-f", "testdata/workloads.yaml")
	wantBound := func(want int) {
		harness.Eventually(t, "bound Pods", func() error {
			pods := harness.Must(s.CoreV1().Pods("shop").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=n1"}))(t)
			if len(pods.Items) != want {
				return fmt.Errorf("%d are bound, want %d", len(pods.Items), want)
			}
			return nil
		})
	}
	wantBound(5)
	foreground := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}
	harness.Check(t, s.AppsV1().Deployments("shop").Delete(t.Context(), "web", foreground))
	wantBound(3)
	// Controllers that still had work in the namespace would race with its deletion.
	harness.Check(t, s.AppsV1().DaemonSets("shop").Delete(t.Context(), "agent", foreground))
	harness.Check(t, s.AppsV1().StatefulSets("shop").Delete(t.Context(), "db", foreground))
	harness.Check(t, s.BatchV1().Jobs("shop").Delete(t.Context(), "once", foreground))
	wantBound(0)
	harness.Check(t, s.CoreV1().Namespaces().Delete(t.Context(), "shop", metav1.DeleteOptions{}))
	harness.Eventually(t, "the namespace to go", func() error {
		if _, err := s.CoreV1().Namespaces().Get(t.Context(), "shop", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is there"), err)
		}
		return nil
	})

	for _, component := range components {
		for _, line := range regexp.MustCompile(`(?m)^[EF]\d{4} .*`).FindAllString(component.Log(), -1) {
			if !usualErrors.MatchString(line) {
				t.Error(line)
			}
		}
	}
	if log := s.Log(); regexp.MustCompile(`level\W+ERROR`).MatchString(log) {
		t.Errorf("the API server logged:\n%s", log)
	}
}
