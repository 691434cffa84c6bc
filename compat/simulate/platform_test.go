package simulate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

var (
	lacksObject = regexp.MustCompile(`(?m)^(\S+) .*(secret|configmap) "(\S+)" not found`)
	lacksKey    = regexp.MustCompile(`couldn't find key (\S+) in (\w+) (\S+)/(\S+)`)
)

// The platform wants labels on its Nodes, and Secrets and ConfigMaps that its operators and hooks would make.
// The test makes whatever a Pod says that it lacks, and then every workload must be ready.
func TestPlatformSettles(t *testing.T) {
	t.Parallel()
	plane := start(t)
	plane.Install(harness.Platform(t)...)
	plane.Kubectl("label", "nodes", "--all", "openstack-control-plane=enabled", "node-role.kubernetes.io/control-plane=")
	made := map[string]bool{}
	provide := func(args ...string) {
		if command := strings.Join(args, " "); !made[command] {
			made[command] = true
			plane.Kubectl(args...)
		}
	}
	workloads := 0
	harness.Eventually(t, "every workload to be ready", func() error {
		for range 10 {
			before := len(made)
			lacks := plane.Kubectl("get", "events", "-A", "--field-selector=type=Warning", "--no-headers", "-o=custom-columns=:.metadata.namespace,:.message")
			for _, m := range lacksObject.FindAllStringSubmatch(lacks, -1) {
				// One that came later in the install may be there by now.
				if !made[m[0]] && plane.Kubectl("get", "-n", m[1], m[2], m[3], "--ignore-not-found") == "" {
					provide(slices.Concat([]string{"create", "-n", m[1]}, map[string][]string{"secret": {"secret", "generic"}, "configmap": {"configmap"}}[m[2]], m[3:])...)
				}
				made[m[0]] = true
			}
			for _, m := range lacksKey.FindAllStringSubmatch(lacks, -1) {
				provide("patch", "-n", m[3], m[2], m[4], "--type=merge", fmt.Sprintf(`--patch={"data":{%q:"eA=="}}`, m[1]))
			}
			if len(made) == before {
				break
			}
		}
		var unready []error
		workloads = 0
		for line := range strings.Lines(plane.Kubectl("get", "deployments,statefulsets,daemonsets", "-A", "-o=jsonpath={range .items[*]}{.metadata.name} "+
			`{.spec.replicas}{.status.desiredNumberScheduled} {.status.availableReplicas}{.status.numberAvailable}{"\n"}{end}`)) {
			if workloads++; len(strings.Fields(line)) < 3 || strings.Fields(line)[1] != strings.Fields(line)[2] {
				unready = append(unready, errors.New(strings.TrimSpace(line)))
			}
		}
		return errors.Join(unready...)
	})
	want := 3
	if harness.HasRealPlatform() {
		want += 33
	}
	if workloads != want {
		t.Errorf("there are %d workloads, want %d", workloads, want)
	}
}
