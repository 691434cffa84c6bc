package flags

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// emptyVersions are known to kube-apiserver, but have no resources at any level: they are the formats of webhooks, or were retired.
// Guides have told people to switch them on, and the setting has stayed in their manifests.
var emptyVersions = []string{
	"admission.k8s.io/v1", "admission.k8s.io/v1beta1", "imagepolicy.k8s.io/v1alpha1", "authentication.k8s.io/v1alpha1", "authentication.k8s.io/v1beta1",
	"authorization.k8s.io/v1beta1", "apps/v1beta1", "apps/v1beta2", "autoscaling/v2beta1", "autoscaling/v2beta2", "batch/v1beta1", "discovery.k8s.io/v1beta1",
	"events.k8s.io/v1beta1", "extensions/v1beta1", "flowcontrol.apiserver.k8s.io/v1beta1", "flowcontrol.apiserver.k8s.io/v1beta2", "flowcontrol.apiserver.k8s.io/v1beta3",
	"node.k8s.io/v1alpha1", "node.k8s.io/v1beta1", "policy/v1beta1", "rbac.authorization.k8s.io/v1alpha1", "rbac.authorization.k8s.io/v1beta1",
}

// switchedResources says of each built-in resource that --runtime-config changes whether it has routes.
// The error is a noEffect if all is well, but some versions that are switched on are empty.
func switchedResources(l level.Level, settings []string) (switched map[schema.GroupVersionResource]bool, err error) {
	switches, err := parseSwitches(settings)
	if err != nil || len(switches) == 0 {
		return nil, err
	}
	switched = map[schema.GroupVersionResource]bool{}
	known := map[string]bool{"api/all": true, "api/ga": true, "api/beta": true}
	var betas []string
	for _, r := range l.Resources() {
		version := r.GroupVersion().String()
		resource := version + "/" + r.Resource
		known[version], known[resource] = true, true
		byDefault, stage := true, "api/ga"
		if level.IsBeta(r.Version) {
			byDefault, stage, betas = false, "api/beta", append(betas, version)
		}
		on := byDefault
		for _, key := range []string{"api/all", stage, version, resource} { // The more exact key wins.
			if value, given := switches[key]; given {
				on = value
			}
		}
		if on == byDefault {
			continue
		}
		if r.Group == "apiextensions.k8s.io" || r.Group == "apiregistration.k8s.io" {
			return nil, fmt.Errorf("%s can't be switched off: add %[1]s=true", version)
		}
		switched[r] = on
	}
	var idle []string
	for _, key := range slices.Sorted(maps.Keys(switches)) {
		if slices.ContainsFunc(emptyVersions, func(version string) bool { return strings.HasPrefix(key+"/", version+"/") }) {
			if switches[key] {
				idle = append(idle, key)
			}
			continue
		}
		if switches[key] && !known[key] {
			return nil, fmt.Errorf("%s can't be switched on: Keelson has the APIs that %s serves by default, and %s", key, l, strings.Join(slices.Compact(betas), ", "))
		}
		// Switching off what a level lacks asks for nothing, and lets one command line serve several levels.
		if !known[key] && !strings.Contains(key, "alpha") && !strings.Contains(key, "beta") && !newestHas(key) {
			return nil, fmt.Errorf("%s is no built-in API: check its spelling", key)
		}
	}
	if len(idle) > 0 {
		return switched, noEffect("these have no resources to serve: " + strings.Join(idle, ", "))
	}
	return switched, nil
}

func newestHas(key string) bool {
	return slices.ContainsFunc(level.Newest.Resources(), func(r schema.GroupVersionResource) bool {
		return key == r.GroupVersion().String() || key == r.GroupVersion().String()+"/"+r.Resource
	})
}

func parseSwitches(settings []string) (switches map[string]bool, err error) {
	switches = map[string]bool{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		key, value = strings.TrimPrefix(strings.TrimSpace(key), "/"), strings.TrimSpace(value)
		if rest, core := strings.CutPrefix(key, "api/v1"); core {
			key = "v1" + rest
		}
		if key == "" || key == "api/legacy" {
			continue
		}
		if value == "" {
			value = "true"
		}
		if switches[key], err = strconv.ParseBool(value); err != nil {
			return nil, fmt.Errorf("%q is not of the form group/version=true or group/version=false", setting)
		}
	}
	return switches, nil
}
