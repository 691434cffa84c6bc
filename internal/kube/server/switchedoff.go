package server

import (
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// reportHiddenGuards says what becomes of stored guards that no client can now see or change.
func (s *server) reportHiddenGuards() {
	for _, r := range s.registry.Catalog().Resources {
		if slices.ContainsFunc(r.Versions, func(k *kind.Kind) bool { return !k.Unserved }) {
			continue
		}
		var effect string
		resource := r.Stored().GroupResource()
		switch {
		case resource.Group == admissionregistrationv1.GroupName, resource.String() == "resourcequotas", resource.String() == "limitranges":
			effect = "they stay in force while their admission plugin runs"
		case resource.Group == rbacv1.GroupName:
			effect = "they grant nothing"
		default:
			continue
		}
		if count := s.registry.Counts()[resource]; count > 0 {
			s.cfg.Logger.Warn("the API of stored objects is switched off: "+effect, "resource", resource.String(), "count", count)
		}
	}
}
