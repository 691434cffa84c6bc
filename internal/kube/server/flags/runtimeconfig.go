package flags

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/server"
)

// switchedOff returns the built-in resources that --runtime-config leaves without routes.
func switchedOff(settings []string) (off []schema.GroupVersionResource, err error) {
	switches, err := parseSwitches(settings)
	if err != nil || len(switches) == 0 {
		return nil, err
	}
	known := map[string]bool{"api/all": true, "api/ga": true}
	for _, k := range server.DefaultCatalog().Served {
		version := k.APIVersion()
		resource := version + "/" + k.Plural
		known[version], known[resource] = true, true
		on := true
		for _, key := range []string{"api/all", "api/ga", version, resource} { // The more exact key wins.
			if value, given := switches[key]; given {
				on = value
			}
		}
		if on {
			continue
		}
		if k.Group == "apiextensions.k8s.io" || k.Group == "apiregistration.k8s.io" {
			return nil, fmt.Errorf("%s can't be switched off: add %[1]s=true", version)
		}
		off = append(off, k.GVR())
	}
	for _, key := range slices.Sorted(maps.Keys(switches)) {
		// All is more than there is, unless alpha and beta are taken out again.
		if switches[key] && (!known[key] || key == "api/all" && (!isOff(switches, "api/alpha") || !isOff(switches, "api/beta"))) {
			return nil, fmt.Errorf("%s can't be switched on: Keelson has only the APIs that 1.34 serves by default", key)
		}
		if !known[key] && !strings.Contains(key, "alpha") && !strings.Contains(key, "beta") {
			return nil, fmt.Errorf("%s is no built-in API: check its spelling", key)
		}
	}
	return off, nil
}

func isOff(switches map[string]bool, key string) bool {
	on, given := switches[key]
	return given && !on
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
