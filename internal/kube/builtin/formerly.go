package builtin

import "k8s.io/apimachinery/pkg/runtime/schema"

// formerVersions returns the versions in which kube-apiserver stores or once stored a resource, and whose
// protobuf reads as the present version's. An object keeps its stored version until it is next written.
func formerVersions(resource schema.GroupResource) []string {
	switch resource.Group {
	case "flowcontrol.apiserver.k8s.io":
		return []string{"v1beta1", "v1beta2", "v1beta3"}
	case "admissionregistration.k8s.io", "storage.k8s.io":
		return []string{"v1alpha1", "v1beta1"}
	case "batch", "certificates.k8s.io", "coordination.k8s.io", "node.k8s.io", "rbac.authorization.k8s.io", "scheduling.k8s.io":
		return []string{"v1beta1"}
	case "networking.k8s.io":
		if resource.Resource != "ingresses" { // Their backends had another shape.
			return []string{"v1beta1"}
		}
	case "resource.k8s.io":
		if resource.Resource == "deviceclasses" {
			return []string{"v1beta1", "v1beta2"}
		}
		return []string{"v1beta2"}
	}
	return nil
}
