package builtin_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/level/leveltest"
	"github.com/keelson/keelson/internal/must"
)

// What a lower level stored must stay writable at the newest, although no create could store it there.
func TestRaisingTheLevelStrandsNoObject(t *testing.T) {
	const container = `{name: c, image: i}`
	stored := map[string]string{
		"Service":       `{spec: {type: LoadBalancer, clusterIP: 10.96.0.01, clusterIPs: [10.96.0.01], ports: [{port: 1}], externalIPs: [01.1.1.1], loadBalancerSourceRanges: [1.1.1.1/8]}}`,
		"Endpoints":     `{subsets: [{addresses: [{ip: 01.1.1.1}]}]}`,
		"EndpointSlice": `{addressType: IPv4, endpoints: [{addresses: [01.1.1.1]}]}`,
		"NetworkPolicy": `{spec: {ingress: [{from: [{ipBlock: {cidr: 1.1.1.1/8, except: [1.1.1.1/16]}}]}]}}`,
		"Node":          `{spec: {podCIDR: 10.0.0.1/24}}`,
		"Pod":           `{spec: {containers: [` + container + `], hostAliases: [{ip: 01.1.1.1}]}}`,
		"PodTemplate": `{template: {spec: {containers: [` + container + `], volumes: [{name: a, image: {}}],
  initContainers: [{name: d, image: i, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}}}`,
	}
	leveltest.At(t, func(t *testing.T) {
		checked := 0
		for _, r := range builtin.Resources(builtin.Config{}) {
			k := r.Stored()
			manifest, ok := stored[k.Kind]
			if !ok {
				continue
			}
			checked++
			old := k.New()
			must.Do(yaml.UnmarshalStrict([]byte(manifest), old))
			k.Default(old)
			var create, update kind.Errors
			k.Validate(&create, kind.Copy(old), nil)
			k.Validate(&update, kind.Copy(old), old)
			if len(create.List) == 0 || len(update.List) > 0 {
				t.Errorf("%s: a create gives %v, and an update %v; want only the create refused", k.Kind, create.List, update.List)
			}
		}
		if checked != len(stored) {
			t.Errorf("found %d of %d kinds", checked, len(stored))
		}
	}, level.Newest)
}
