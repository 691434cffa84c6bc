package builtin

import (
	"cmp"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/api/certificates/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type (
	signingRequest   = certificatesv1.CertificateSigningRequest
	signingCondition = certificatesv1.CertificateSigningRequestCondition
)

func certificateSigningRequests() *kind.Resource {
	about := betaDoc[v1beta1.CertificateSigningRequestSpec]
	signer := func(c *signingRequest) string { return c.Spec.SignerName }
	return kind.Single(kind.Spec[*signingRequest]{
		GroupVersion: certificatesv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "certificatesigningrequests", Short: []string{"csr"}},
		Traits:       kind.Traits{ValidName: nameIsPathSegment},
		Rules:        kind.Rules[*signingRequest]{Prepare: prepareSigningRequest, Validate: validateSigningRequest, Ignores: []string{"spec", "status"}},
		Fields:       map[string]func(*signingRequest) string{"spec.signerName": signer},
		Table: kind.Columns(
			kind.Name[*signingRequest](),
			kind.Age[*signingRequest](),
			kind.Text("SignerName", signer).About(about("signerName")),
			kind.Text("Requestor", func(c *signingRequest) string { return c.Spec.Username }).About(about("request")),
			kind.Text("RequestedDuration", requestedDuration).About(about("expirationSeconds")),
			kind.Text("Condition", signingState).About(betaDoc[v1beta1.CertificateSigningRequestStatus]("conditions")),
		),
		Subresources: []kind.Subresource{
			kind.View("approval", kind.Rules[*signingRequest]{Prepare: prepareApproval, Validate: validateSigningConditions, Ignores: []string{"spec", "status.certificate"}}),
			kind.View("status", kind.Rules[*signingRequest]{Prepare: prepareSigningStatus, Validate: validateSigningStatus, Ignores: []string{"spec", "status.conditions"}}),
		},
	})
}

// prepareSigningRequest records who asked, and then never lets the request change.
func prepareSigningRequest(r *kind.Request, c, old *signingRequest) {
	keepStatus(r, c, old)
	if old != nil {
		c.Spec = old.Spec
		return
	}
	spec := &c.Spec
	spec.Username, spec.UID, spec.Groups, spec.Extra = "", "", nil, nil
	if r.User == nil {
		return
	}
	spec.Username, spec.UID, spec.Groups = r.User.GetName(), r.User.GetUID(), r.User.GetGroups()
	spec.Extra = map[string]certificatesv1.ExtraValue{}
	for key, values := range r.User.GetExtra() {
		spec.Extra[key] = values
	}
}

func prepareApproval(_ *kind.Request, c, old *signingRequest) {
	c.Spec, c.Status.Certificate = old.Spec, old.Status.Certificate
	stampSigningConditions(c, old)
}

// prepareSigningStatus keeps the decisions, which only the approval subresource may change.
func prepareSigningStatus(_ *kind.Request, c, old *signingRequest) {
	c.Spec = old.Spec
	for _, decision := range []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied} {
		was := signingConditions(old, decision)
		if len(was) != len(signingConditions(c, decision)) {
			continue // Validation reports it.
		}
		for i, condition := range c.Status.Conditions {
			if condition.Type == decision {
				c.Status.Conditions[i], was = was[0], was[1:]
			}
		}
	}
	stampSigningConditions(c, old)
}

func stampSigningConditions(c, old *signingRequest) {
	now := metav1.Now().Rfc3339Copy()
	since := map[signingCondition]metav1.Time{}
	for _, condition := range old.Status.Conditions {
		since[signingCondition{Type: condition.Type, Status: condition.Status}] = condition.LastTransitionTime
	}
	for i := range c.Status.Conditions {
		condition := &c.Status.Conditions[i]
		kind.FillZero(&condition.LastUpdateTime, now)
		kind.FillZero(&condition.LastTransitionTime, cmp.Or(since[signingCondition{Type: condition.Type, Status: condition.Status}], now))
	}
}

func signingConditions(c *signingRequest, conditionType certificatesv1.RequestConditionType) (found []signingCondition) {
	for _, condition := range c.Status.Conditions {
		if condition.Type == conditionType {
			found = append(found, condition)
		}
	}
	return found
}

func requestedDuration(c *signingRequest) string {
	if seconds := c.Spec.ExpirationSeconds; seconds != nil {
		return duration.HumanDuration(time.Duration(*seconds) * time.Second)
	}
	return "<none>"
}

func signingState(c *signingRequest) string {
	state := "Pending"
	for _, decision := range []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied} {
		if signingConditions(c, decision) != nil {
			state = string(decision)
		}
	}
	if signingConditions(c, certificatesv1.CertificateFailed) != nil {
		state += ",Failed"
	}
	if len(c.Status.Certificate) > 0 {
		state += ",Issued"
	}
	return state
}
