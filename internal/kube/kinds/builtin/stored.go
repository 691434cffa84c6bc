package builtin

import (
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// earlierVersions lists, by the plural, the versions in which kube-apiserver has stored a resource and that
// are encoded as the served one is. An object stays in its version until it is written, which may be never.
func earlierVersions(plural string) []string {
	switch plural {
	case "flowschemas", "prioritylevelconfigurations":
		return []string{"v1beta3", "v1beta2", "v1beta1"}
	case "resourceclaims", "resourceclaimtemplates", "resourceslices":
		return []string{"v1beta2"}
	case "devicetaintrules":
		return []string{"v1beta2", "v1alpha3"}
	case "deviceclasses":
		return []string{"v1beta2", "v1beta1"}
	case "validatingadmissionpolicies", "validatingadmissionpolicybindings", "volumeattributesclasses",
		"mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "clustertrustbundles":
		return []string{"v1beta1", "v1alpha1"}
	case "apiservices", "certificatesigningrequests", "clusterrolebindings", "clusterroles", "cronjobs", "csidrivers", "csinodes",
		"csistoragecapacities", "ingressclasses", "ipaddresses", "leases", "mutatingwebhookconfigurations",
		"poddisruptionbudgets", "priorityclasses", "rolebindings", "roles", "runtimeclasses", "servicecidrs", "storageclasses",
		"validatingwebhookconfigurations", "volumeattachments", "podcertificaterequests", "storageversionmigrations":
		return []string{"v1beta1"}
	}
	return nil
}

// noteStoredVersions tells a resource of its earlier versions. A kind that became v1 only at this
// level is still written in the last of them, so that the release before can read it.
func noteStoredVersions(r *kind.Resource) {
	k := r.Stored()
	r.Earlier, r.Former = earlierVersions(k.Plural), formerVersions(k.Plural)
	lateToMove := k.Plural == "volumeattributesclasses" && !level.AtLeast(36) // kube-apiserver kept the beta for one level more.
	if !level.AtLeast(stableSince(k.Plural)+1) || lateToMove {
		r.StoredAs = r.Earlier[0]
	}
}

// stableSince returns the level at which a resource became v1, or zero if that was before the oldest.
func stableSince(plural string) level.Level {
	switch plural {
	case "deviceclasses", "resourceclaims", "resourceclaimtemplates", "resourceslices", "volumeattributesclasses":
		return 34
	case "mutatingadmissionpolicies", "mutatingadmissionpolicybindings":
		return 36
	case "clustertrustbundles", "devicetaintrules", "podcertificaterequests", "storageversionmigrations":
		return 37
	}
	return 0
}
