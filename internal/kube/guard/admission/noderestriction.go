package admission

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/guard/auth/node"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// nodeRestriction keeps a kubelet to its own objects, where the authorizer can't tell whose an object is.
func nodeRestriction(s *server) plugin {
	return plugin{mutate: []step{func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		name, isNode := node.Identify(a.GetUserInfo())
		if !isNode || a.GetOperation() == admission.Connect {
			return nil
		}
		return refusal(a, nodeWrite{&s.Parts, a, name}.check(ctx))
	}}}
}

// A nodeWrite is a write by a node.
type nodeWrite struct {
	*Parts
	admission.Attributes
	node string
}

func (w nodeWrite) check(ctx context.Context) error {
	if w.node == "" {
		return fmt.Errorf("could not determine node from user %q", w.GetUserInfo().GetName())
	}
	switch w.GetResource().GroupResource().String() {
	case "pods":
		return w.pod(ctx)
	case "nodes":
		return w.ownNode()
	case "persistentvolumeclaims":
		return w.volumeClaim()
	case "serviceaccounts":
		if request, ok := w.GetObject().(*authenticationv1.TokenRequest); ok {
			return w.token(ctx, request)
		}
	case "leases.coordination.k8s.io":
		if w.GetNamespace() != corev1.NamespaceNodeLease {
			return fmt.Errorf("can only access leases in the %q system namespace", corev1.NamespaceNodeLease)
		}
		return w.namedAfterNode("node lease")
	case "csinodes.storage.k8s.io":
		return w.namedAfterNode("CSINode")
	case "resourceslices.resource.k8s.io":
		return w.resourceSlice()
	case "certificatesigningrequests.certificates.k8s.io":
		return w.signingRequest()
	case "podcertificaterequests.certificates.k8s.io":
		return w.podCertificate(ctx)
	}
	return nil
}

// name prefers the object's own, since it is the one that would be stored.
func (w nodeWrite) name() string {
	if obj, ok := w.GetObject().(kind.Object); ok && w.GetOperation() == admission.Create {
		return obj.GetName()
	}
	return w.GetName()
}

func (w nodeWrite) namedAfterNode(what string) error {
	if w.name() != w.node {
		return fmt.Errorf("can only access %s with the same name as the requesting node", what)
	}
	return nil
}

func (w nodeWrite) ownNode() error {
	if w.name() != w.node {
		return fmt.Errorf("node %q is not allowed to modify node %q", w.node, w.name())
	}
	obj, ok := w.GetObject().(*corev1.Node)
	if !ok {
		return nil
	}
	old, ok := w.GetOldObject().(*corev1.Node)
	if !ok {
		if obj.Spec.ConfigSource != nil { //nolint:staticcheck // Deprecated, but a node can still send it.
			return fmt.Errorf("node %q is not allowed to create pods with a non-nil configSource", w.node)
		}
		if reserved := reservedChanges(obj.Labels, nil); reserved != "" {
			return fmt.Errorf("node %q is not allowed to set the following labels: %s", w.node, reserved)
		}
		return nil
	}
	switch reserved := reservedChanges(obj.Labels, old.Labels); {
	case obj.Spec.ConfigSource != nil && !equality.Semantic.DeepEqual(obj.Spec.ConfigSource, old.Spec.ConfigSource): //nolint:staticcheck // Deprecated, but a node can still send it.
		return fmt.Errorf("node %q is not allowed to update configSource to a new non-nil configSource", w.node)
	case !equality.Semantic.DeepEqual(obj.Spec.Taints, old.Spec.Taints):
		return fmt.Errorf("node %q is not allowed to modify taints", w.node)
	case !equality.Semantic.DeepEqual(obj.OwnerReferences, old.OwnerReferences): // The garbage collector would delete it.
		return fmt.Errorf("node %q is not allowed to modify ownerReferences", w.node)
	case reserved != "":
		return fmt.Errorf("is not allowed to modify labels: %s", reserved)
	}
	return nil
}

// reservedChanges lists the changed labels with which a node could draw Pods to itself.
func reservedChanges(labels, old map[string]string) string {
	changed := sets.New[string]()
	for _, key := range slices.Concat(slices.Collect(maps.Keys(labels)), slices.Collect(maps.Keys(old))) {
		value, has := labels[key]
		oldValue, had := old[key]
		if (value != oldValue || has != had) && isReserved(key) {
			changed.Insert(key)
		}
	}
	return strings.Join(sets.List(changed), ", ")
}

var kubeletLabels = []string{
	corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
	corev1.LabelInstanceType, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
	corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
}

func isReserved(label string) bool {
	domain, _, hasDomain := strings.Cut(label, "/")
	under := func(root string) bool { return hasDomain && strings.HasSuffix("."+domain, "."+root) }
	return (under("kubernetes.io") || under("k8s.io")) &&
		!under(corev1.LabelNamespaceSuffixKubelet) && !under(corev1.LabelNamespaceSuffixNode) && !slices.Contains(kubeletLabels, label)
}

func (w nodeWrite) volumeClaim() error {
	if w.GetSubresource() != "status" {
		return errors.New("may only update PVC status")
	}
	var rest [2]corev1.PersistentVolumeClaim
	for i, claim := range []*corev1.PersistentVolumeClaim{w.GetObject().(*corev1.PersistentVolumeClaim), w.GetOldObject().(*corev1.PersistentVolumeClaim)} {
		rest[i] = *claim
		rest[i].ResourceVersion, rest[i].ManagedFields = "", nil
		status := &rest[i].Status
		status.Capacity, status.Conditions, status.AllocatedResources, status.AllocatedResourceStatuses = nil, nil, nil, nil
	}
	if !equality.Semantic.DeepEqual(rest[0], rest[1]) {
		return fmt.Errorf("node %q is not allowed to update fields other than status.quantity and status.conditions", w.node)
	}
	return nil
}

// resourceSlice leaves updates to the authorizer, since a slice never moves to another node.
func (w nodeWrite) resourceSlice() error {
	obj := w.GetObject()
	switch w.GetOperation() {
	case admission.Update:
		return nil
	case admission.Delete:
		obj = w.GetOldObject()
	}
	if owner := obj.(*resourcev1.ResourceSlice).Spec.NodeName; owner == nil || *owner != w.node {
		return fmt.Errorf("can only %s ResourceSlice with the same NodeName as the requesting node", strings.ToLower(string(w.GetOperation())))
	}
	return nil
}

func (w nodeWrite) signingRequest() error {
	csr, ok := w.GetObject().(*signingRequest)
	if !ok || w.GetOperation() != admission.Create ||
		csr.Spec.SignerName != certificatesv1.KubeletServingSignerName && csr.Spec.SignerName != certificatesv1.KubeAPIServerClientKubeletSignerName {
		return nil
	}
	request, err := parseSigningRequest(csr)
	if err != nil {
		return fmt.Errorf("unable to parse csr: %w", err)
	}
	if own := w.GetUserInfo().GetName(); request.Subject.CommonName != own {
		return fmt.Errorf("can only create a node CSR with CN=%s", own)
	}
	return nil
}
