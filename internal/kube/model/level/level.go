// Package level knows the API level that Keelson serves, Kubernetes 1.34,
// which is older than the libraries that it is built with.
//   - What the level has is data: definitions.tsv, generated from that level's k8s.io/api.
//   - What the linked types have beyond it is data too: newer.tsv, which a test keeps true.
//   - Nothing is parsed until it is asked for.
package level

import (
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/feature"
	basecompatibility "k8s.io/component-base/compatibility"
)

//go:generate go -C ../../../../tools/schemagen run . ../../internal/kube/model/level/definitions.tsv
//go:generate go test . -run TestNewerFields -rewrite

// Version names the level.
const Version = "1.34"

// Apply makes the libraries behave as they did at this level: their feature
// gates are those of 1.34, and new CEL expressions must be valid in 1.33.
// The settings are global, so call it before any of those libraries is used.
func Apply() { applyOnce() }

var applyOnce = sync.OnceFunc(func() {
	served := version.MustParse(Version)
	oldestPeer := served.SubtractMinor(1)
	effective := compatibility.DefaultComponentGlobalsRegistry.EffectiveVersionFor(basecompatibility.DefaultKubeComponent).(basecompatibility.MutableEffectiveVersion)
	effective.SetEmulationVersion(served)
	effective.SetMinCompatibilityVersion(oldestPeer)
	utilruntime.Must(feature.DefaultMutableFeatureGate.SetEmulationVersionAndMinCompatibilityVersion(served, oldestPeer))
})
