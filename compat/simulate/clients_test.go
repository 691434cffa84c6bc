package simulate

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

const hook = `apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-{{ .Release.Revision }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  backoffLimit: 2
  template:
    metadata: {annotations: {keelson/outcome: "{{ .Values.hookOutcome }}"}}
    spec: {restartPolicy: Never, containers: [{name: m, image: busybox}]}
`

func start(t *testing.T) *harness.Plane {
	return harness.StartKeelson(t, "--simulate", "--controllers=all")
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}

func failureOf(t *testing.T, plane *harness.Plane, program string, args ...string) string {
	t.Helper()
	output, err := plane.Command(program, args...).CombinedOutput()
	if err == nil {
		t.Errorf("%s %v succeeds: %s", program, args, output)
	}
	return string(output)
}

func TestHelm(t *testing.T) {
	for _, program := range []string{"helm", "helm3"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			plane, chart := start(t), filepath.Join(t.TempDir(), "web")
			helm := func(args ...string) string { return harness.Run(t, plane.Command(program, args...)) }
			images := func() string {
				return plane.Kubectl("get", "pods", "-n=web", "-l=app.kubernetes.io/name=web,pod-template-hash", "-o=jsonpath={.items[*].spec.containers[0].image}")
			}
			helm("create", chart)
			harness.Check(t, os.WriteFile(filepath.Join(chart, "templates", "hook.yaml"), []byte(hook), 0o600))
			helm("install", "web", chart, "-n=web", "--create-namespace", "--wait", "--set=image.tag=one,service.type=LoadBalancer")
			expect(t, plane.Kubectl("get", "-n=web", "job/migrate-1", "-o=jsonpath={.status.succeeded}"), "1")
			expect(t, helm("test", "web", "-n=web", "--logs"), "simulated by Keelson")
			helm("upgrade", "web", chart, "-n=web", "--wait", "--set=image.tag=two,replicaCount=2")
			expect(t, images(), "nginx:two nginx:two")
			helm("rollback", "web", "1", "-n=web", "--wait")
			expect(t, images(), "nginx:one")
			failureOf(t, plane, program, "upgrade", "web", chart, "-n=web", "--set=hookOutcome=fail")
			expect(t, plane.Kubectl("get", "-n=web", "job/migrate-4", "-o=jsonpath={.status.failed}"), "3")
			helm("uninstall", "web", "-n=web", "--wait")
		})
	}
}

func TestKubectl(t *testing.T) {
	t.Parallel()
	plane := start(t)
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		name := strings.ToLower(kind)
		target := name + "/" + name
		plane.KubectlWith("apiVersion: apps/v1\nkind: "+kind+"\nmetadata: {name: "+name+"}\nspec: {selector: {matchLabels: {app: "+name+"}}, "+
			"template: {metadata: {labels: {app: "+name+"}}, spec: {containers: [{name: c, image: one}]}}}", "apply", "-f", "-")
		plane.Kubectl("rollout", "status", target)
		plane.Kubectl("set", "image", target, "c=two")
		plane.Kubectl("rollout", "status", target)
		expect(t, plane.Kubectl("rollout", "history", target, "--revision=2"), "two")
		plane.Kubectl("rollout", "undo", target)
		plane.Kubectl("rollout", "status", target)
		expect(t, plane.Kubectl("rollout", "history", target, "--revision=3"), "one")
	}
	expect(t, plane.Kubectl("logs", "statefulset-0"), "simulated by Keelson")
	expect(t, failureOf(t, plane, "kubectl", "exec", "statefulset-0", "--", "true"), "exec is not available on a simulated Node")
	expect(t, failureOf(t, plane, "kubectl", "port-forward", "statefulset-0", ":80"), "port-forward is not available")

	plane.Kubectl("create", "poddisruptionbudget", "keep", "--selector=app=deployment", "--min-available=1")
	plane.Kubectl("scale", "deployment/deployment", "--replicas=3")
	plane.Kubectl("rollout", "status", "deployment/deployment")
	plane.Kubectl("drain", "simulated-1", "--ignore-daemonsets")
	harness.Eventually(t, "the drained Pods to run elsewhere", func() error {
		if nodes := plane.Kubectl("get", "pods", "-l=app=deployment", "-o=jsonpath={.items[*].spec.nodeName}"); strings.Count(nodes, "simulated") != 3 || strings.Contains(nodes, "simulated-1") {
			return errors.New(nodes)
		}
		return nil
	})
}
