package server_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
)

const (
	// longQuantity is past the bound, but quick to parse if the bound should fail.
	longQuantity = "1e-2000"
	lateTime     = "9999-12-31T23:59:59-07:00"
	jsonPatch    = "Content-Type: application/json-patch+json"
	admissions   = "/apis/admissionregistration.k8s.io/v1/"
	almonds      = "/apis/nuts.example/v1/namespaces/default/almonds"
)

func (c *cluster) serveAlmonds() {
	c.want(`POST /apis/apiextensions.k8s.io/v1/customresourcedefinitions {"metadata":{"name":"almonds.nuts.example"},
		"spec":{"group":"nuts.example","scope":"Namespaced","names":{"plural":"almonds","kind":"Almond"},"versions":[{"name":"v1","served":true,"storage":true,
		"schema":{"openAPIV3Schema":{"type":"object","properties":{"count":{"type":"integer","maximum":9223372036854775807},
		"size":{"type":"string","maxLength":32,"x-kubernetes-validations":[{"rule":"isQuantity(self)"}]}}}}}]}}`, `^201 `)
}

func almond(members string) string {
	return `{"apiVersion":"nuts.example/v1","kind":"Almond",` + members + `}`
}

// deepPatch passes the limit by a hundred levels, and leaves no trace of that.
func deepPatch() string {
	value := strings.Repeat(`{"a":`, 300) + "0" + strings.Repeat("}", 300)
	return fmt.Sprintf(`[{"op":"add","path":"/a","value":%s},{"op":"add","path":%q,"value":%[1]s},{"op":"remove","path":"/a"}]`, value, strings.Repeat("/a", 300))
}

func TestWhatWouldBreakListsIsRefused(t *testing.T) {
	c := startCluster(t, func(*cluster, *server.Config) {})
	c.serveAlmonds()
	service := &corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.IntOrString{Type: 2}}}},
	}
	c.want("POST "+core+"services "+string(must.Get(codec.Encode(service, codec.Protobuf))), `^400 .*spec.ports\[0\].targetPort: type 2`, "Content-Type: "+string(codec.Protobuf))

	const late = `{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"name":"a"},"spec":{"renewTime":"9999-12-31T23:59:59.000000-07:00"}}`
	const leases, outside = "/apis/coordination.k8s.io/v1/namespaces/default/leases", `^4(00|22) .*outside the years`
	c.want(`POST `+leases+` `+late, outside)
	c.want(`POST `+leases+` {"metadata":{"name":"a"}}`, `^201 `)
	for _, patchType := range []string{"merge-patch+json", "strategic-merge-patch+json", "apply-patch+yaml"} {
		c.want(`PATCH `+leases+`/a?fieldManager=m `+late, outside, "Content-Type: application/"+patchType)
	}
	c.want(`POST `+almonds+` `+almond(`"metadata":{"name":"a","managedFields":[{"time":"`+lateTime+`"}]}`), outside)
	c.want(`PATCH `+leases+`/a `+deepPatch(), `^400 .*levels deep`, jsonPatch)
}

// On kube-apiserver, a maximum that doesn't fit 64 bits refuses every value.
func TestMaximumBeyond64Bits(t *testing.T) {
	c := startCluster(t, func(*cluster, *server.Config) {})
	c.serveAlmonds()
	c.want(`POST `+almonds+` `+almond(`"metadata":{"name":"a"},"count":1`), `^422 .*should be less than or equal to -922337203685477`)
}

func TestLongQuantityInCEL(t *testing.T) {
	c := startCluster(t, func(*cluster, *server.Config) {})
	const refused, condition = `^4\d\d .*at most 1024 digits`, `"expression":"quantity(object.metadata.name).isInteger()"`
	rules := func(resource string) string {
		return `[{"apiGroups":[""],"apiVersions":["v1"],"operations":["CREATE"],"resources":["` + resource + `"]}]`
	}
	c.serveAlmonds()
	c.want(`POST `+almonds+` `+almond(`"metadata":{"name":"a"},"size":"`+longQuantity+`"`), refused)
	c.want(`POST `+almonds+` `+almond(`"metadata":{"name":"a"},"size":"1Gi"`), `^201 `)

	c.want(`POST `+admissions+`validatingadmissionpolicies {"metadata":{"name":"a"},"spec":{"matchConstraints":{"resourceRules":`+rules("secrets")+`},"validations":[{`+condition+`}]}}`, `^201 `)
	c.want(`POST `+admissions+`validatingadmissionpolicybindings {"metadata":{"name":"a"},"spec":{"policyName":"a","validationActions":["Deny"]}}`, `^201 `)
	c.want(`POST `+core+`secrets {"metadata":{"name":"`+longQuantity+`"}}`, refused)
	c.want(`POST `+core+`secrets {"metadata":{"name":"1e3"}}`, `^201 `)

	c.want(`POST `+admissions+`validatingwebhookconfigurations {"metadata":{"name":"a"},"webhooks":[{"name":"a.nuts.example","sideEffects":"None","admissionReviewVersions":["v1"],
		"clientConfig":{"url":"https://198.51.100.1"},"rules":`+rules("limitranges")+`,"matchConditions":[{"name":"a",`+condition+`}]}]}`, `^201 `)
	c.want(`POST `+core+`limitranges {"metadata":{"name":"`+longQuantity+`"}}`, refused)
}

func TestValidatingAdmissionComesBeforeTheRefusalOfAResourceVersion(t *testing.T) {
	c := startCluster(t, func(*cluster, *server.Config) {})
	c.want(`POST `+admissions+`validatingadmissionpolicies {"metadata":{"name":"a"},"spec":{"validations":[{"expression":"object.metadata.name == 'good'"}],
		"matchConstraints":{"resourceRules":[{"apiGroups":[""],"apiVersions":["v1"],"operations":["CREATE"],"resources":["secrets"]}]}}}`, `^201 `)
	c.want(`POST `+admissions+`validatingadmissionpolicybindings {"metadata":{"name":"a"},"spec":{"policyName":"a","validationActions":["Deny"]}}`, `^201 `)
	c.want(`POST `+core+`secrets {"metadata":{"name":"bad","resourceVersion":"5"}}`, `^422 .*denied request`)
	c.want(`POST `+core+`secrets {"metadata":{"name":"good","resourceVersion":"5"}}`, `^500 .*resourceVersion should not be set`)
}

func TestAQuotaWhoseScopeIsNoLabelSelectorAdmitsNoPod(t *testing.T) {
	c := startCluster(t, func(*cluster, *server.Config) {})
	c.want(`POST `+core+`serviceaccounts {"metadata":{"name":"a"}}`, `^201 `)
	c.want(`POST `+core+`resourcequotas {"metadata":{"name":"a"},"spec":{"hard":{"pods":1},"scopeSelector":{"matchExpressions":[{"scopeName":"PriorityClass","operator":"In","values":["a b"]}]}}}`, `^201 `)
	c.want(`POST `+core+`pods {"metadata":{"name":"a"},"spec":{"serviceAccountName":"a","containers":[{"name":"a","image":"a"}]}}`, `^[45]\d\d .*failed to parse and convert selector`)
}

// patchAsTold is a webhook whose patch is the object's annotation.
func patchAsTold(w http.ResponseWriter, req *http.Request) {
	var review admissionv1.AdmissionReview
	var obj metav1.PartialObjectMetadata
	must.Do(json.NewDecoder(req.Body).Decode(&review))
	must.Do(json.Unmarshal(review.Request.Object.Raw, &obj))
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, Patch: []byte(obj.Annotations["patch"]), PatchType: new(admissionv1.PatchTypeJSONPatch),
	}
	must.Do(json.NewEncoder(w).Encode(review))
}

func TestAWebhooksPatchIsChecked(t *testing.T) {
	for _, version := range []string{"v1", "v1beta1"} {
		c := startCluster(t, func(*cluster, *server.Config) {})
		c.serveAlmonds()
		c.mock("198.51.100.1:443", "198.51.100.1", http.HandlerFunc(patchAsTold))
		c.want(`POST `+admissions+`mutatingwebhookconfigurations {"metadata":{"name":"a"},"webhooks":[{"name":"a.nuts.example","sideEffects":"None","failurePolicy":"Ignore",
			"admissionReviewVersions":["`+version+`"],"clientConfig":{"url":"https://198.51.100.1","caBundle":"`+base64.StdEncoding.EncodeToString(c.authority.CertPEM())+`"},
			"rules":[{"apiGroups":["*"],"apiVersions":["v1"],"operations":["CREATE"],"resources":["resourcequotas","almonds"]}]}]}`, `^201 `)
		metadata := func(patch string) string {
			return fmt.Sprintf(`"metadata":{"name":%q,"annotations":{"patch":%q}}`, longQuantity, patch)
		}
		const lateManager = `[{"op":"add","path":"/metadata/managedFields/0/time","value":"` + lateTime + `"}]`
		for patch, want := range map[string]string{
			deepPatch(): `^400 .*a.nuts.example.*levels deep`,
			`[{"op":"add","path":"/spec/hard/cpu","value":"` + longQuantity + `"}]`:   `^400 .*at most 1024 digits`,
			`[{"op":"add","path":"/spec/hard","value":{"cpu":` + longQuantity + `}}]`: `^400 .*at most 1024 digits`,
			`[{"op":"copy","from":"/metadata/name","path":"/spec/hard/cpu"}]`:         `^400 .*at most 1024 digits`,
			lateManager: `^400 .*outside the years`,
			`[{"op":"copy","from":"/metadata/name","path":"/metadata/annotations/a"}]`: `^201 .*"a":"` + longQuantity,
			`[{"op":"add","path":"/spec/hard/cpu","value":"2"}]`:                       `^201 .*"cpu":"2"`,
		} {
			c.want(`POST `+core+`resourcequotas?dryRun=All {`+metadata(patch)+`,"spec":{"hard":{"pods":1}}}`, want)
		}
		for _, patch := range []string{deepPatch(), lateManager, `[{"op":"add","path":"/metadata/labels","value":{"a":1}}]`} {
			c.want(`POST `+almonds+` `+almond(metadata(patch)), `^4(00|22) `)
		}
		c.want(`GET `+almonds, `^200 .*"items":\[\]`)
	}
}
