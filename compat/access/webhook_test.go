package access

import (
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/compat/harness"
)

// Their Service doesn't exist, so nothing is ever dialled.
const deadWebhooks = `
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: dead}, webhooks: [{name: open.example.com,
  failurePolicy: Ignore, clientConfig: {service: {namespace: gone, name: guard}}, sideEffects: None, admissionReviewVersions: [v1],
  rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"]}]}]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: dead}, webhooks: [{name: closed.example.com,
  failurePolicy: Fail, clientConfig: {service: {namespace: gone, name: guard}}, sideEffects: None, admissionReviewVersions: [v1],
  rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"]}]}]}`

func TestDeadWebhookLocksNobodyOutAndFillsNoLog(t *testing.T) {
	plane := harness.StartKeelson(t)
	plane.Kubectl("delete", "clusterroles/view", "flowschemas/probes") // The next start must write them.
	plane.KubectlWith(deadWebhooks, "create", "-f", "-")
	plane.Restart()
	plane.Kubectl("get", "clusterroles/view", "flowschemas/probes")

	began := time.Now()
	create := plane.Command("kubectl", "create", "-f", "-")
	create.Stdin = strings.NewReader(strings.Repeat("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n", 20))
	output, _ := create.CombinedOutput() // It must fail.
	if got := strings.Count(string(output), `(ValidatingWebhookConfiguration "dead", Service gone/guard)`); got != 20 {
		t.Errorf("%d of 20 errors say where the webhook is:\n%s", got, output)
	}
	log := strings.Split(plane.Log(), "\n")
	for _, name := range []string{"open.example.com", "closed.example.com"} {
		var lines int
		for _, line := range log {
			if strings.Contains(line, name) {
				lines++
			}
		}
		if lines == 0 || lines > 1+int(time.Since(began)/(30*time.Second)) {
			t.Errorf("%d lines about %s:\n%s", lines, name, plane.Log())
		}
	}
	plane.Kubectl("delete", "validatingwebhookconfigurations", "dead")
	plane.Kubectl("create", "configmap", "a")
}
