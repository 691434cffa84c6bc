package builtin

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// A claimGuard tells apart the writers of a claim's status: a scheduler binds the claim, and each driver reports on its own devices.
type claimGuard struct{ access *auth.Access }

func (g claimGuard) status(r *kind.Request, c, old *resourceClaim) error {
	isAdmin := func(r resourcev1.DeviceRequestAllocationResult) bool { return ptr.Deref(r.AdminAccess, false) }
	if i := slices.IndexFunc(allocationResults(c), isAdmin); i >= 0 && !slices.ContainsFunc(allocationResults(old), isAdmin) {
		if err := guardAdminAccess(r, c, statusPath.Child("allocation", "devices", "results").Index(i).Child("adminAccess")); err != nil {
			return err
		}
	}
	if !level.Enabled("DRAResourceClaimGranularStatusAuthorization") {
		return nil
	}
	verb := "update"
	if info, ok := request.RequestInfoFrom(r); ok {
		verb = info.Verb
	}
	if !same(c.Status.Allocation, old.Status.Allocation) || !same(c.Status.ReservedFor, old.Status.ReservedFor) {
		if err := g.authorize(r, resourcev1.SubresourceBinding, "", "", verb); err != nil {
			return forbidField(c, statusPath.Child("allocation"), fmt.Sprintf(
				`changing status.allocation or status.reservedFor requires resource="resourceclaims/binding", verb="%s" permission: %s`, verb, err))
		}
	}
	if c.Status.Allocation == nil { // The devices' reports go with the allocation.
		return nil
	}
	verbs := []string{resourcev1.VerbPrefixArbitraryNode + verb}
	if runsWhereAllocated(r.User, c.Status.Allocation) {
		verbs = slices.Insert(verbs, 0, resourcev1.VerbPrefixAssociatedNode+verb)
	}
	for _, driver := range changedDrivers(c.Status.Devices, old.Status.Devices) {
		if err := g.authorize(r, resourcev1.SubresourceDriver, r.Namespace, driver, verbs...); err != nil {
			return forbidField(c, statusPath.Child("devices"), fmt.Sprintf(
				`changing status.devices requires resource="resourceclaims/driver", verb="%s" permission: %s`, verbs, err))
		}
	}
	return nil
}

// authorize wants any one of the verbs, and otherwise returns the refusal of the first.
func (g claimGuard) authorize(r *kind.Request, subresource, namespace, name string, verbs ...string) (refusal error) {
	for _, verb := range verbs {
		asked := authorizer.AttributesRecord{
			User: r.User, Verb: verb, ResourceRequest: true, APIGroup: r.Resource.Group, APIVersion: r.Resource.Version,
			Resource: r.Resource.Resource, Subresource: subresource, Namespace: namespace, Name: name,
		}
		decision, reason, err := g.access.Authorize(r, asked)
		if decision == authorizer.DecisionAllow {
			return nil
		}
		if err != nil {
			reason = joinSet(": ", err.Error(), reason)
		}
		if refusal == nil {
			refusal = responsewriters.ForbiddenStatusError(asked, reason)
		}
	}
	return refusal
}

// changedDrivers names the drivers of the reports that were added, changed or removed.
func changedDrivers(reports, old []resourcev1.AllocatedDeviceStatus) []string {
	drivers, unmatched := sets.New[string](), map[deviceID]resourcev1.AllocatedDeviceStatus{}
	for _, report := range old {
		unmatched[reportedID(report)] = report
	}
	for _, report := range reports {
		if was, found := unmatched[reportedID(report)]; !found || !same(report, was) {
			drivers.Insert(report.Driver)
		}
		delete(unmatched, reportedID(report))
	}
	for id := range unmatched {
		drivers.Insert(id.Driver)
	}
	return sets.List(drivers)
}

// runsWhereAllocated reports whether who has the token of a Pod on the one node to which an allocation is tied.
func runsWhereAllocated(who user.Info, allocation *resourcev1.AllocationResult) bool {
	node := who.GetExtra()[serviceaccount.NodeNameKey]
	if _, _, err := serviceaccount.SplitUsername(who.GetName()); err != nil || len(node) != 1 || node[0] == "" {
		return false
	}
	return same(allocation.NodeSelector, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: node}},
	}}})
}
