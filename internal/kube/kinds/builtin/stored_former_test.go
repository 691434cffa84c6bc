package builtin

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

// contains reports whether got has all that want has. A null in want stands for a missing field.
func contains(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		for name, value := range want {
			ok = ok && contains(fields[name], value)
		}
		return ok
	case []any:
		items, ok := got.([]any)
		ok = ok && len(items) == len(want)
		for i, value := range want {
			ok = ok && contains(items[i], value)
		}
		return ok
	}
	return reflect.DeepEqual(got, want)
}

func TestFormerVersionsAreReadAsThePresentOne(t *testing.T) {
	const template = `template: {metadata: {labels: {app: a}}}`
	const unused = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match"
	cases := []struct{ kind, versions, stored, want string }{
		{
			"Ingress", "extensions/v1beta1 networking.k8s.io/v1beta1",
			`spec: {backend: {serviceName: a, servicePort: 80}, tls: [{secretName: s}], rules: [{host: bare}, {http: {paths: [
				{backend: {serviceName: b, servicePort: web}}, {pathType: Prefix, backend: {resource: {kind: Bucket, name: c}}}]}}]}`,
			`spec: {defaultBackend: {service: {name: a, port: {number: 80}}}, tls: [{secretName: s}], rules: [{host: bare}, {http: {paths: [
				{pathType: ImplementationSpecific, backend: {service: {name: b, port: {name: web, number: null}}}},
				{pathType: Prefix, backend: {service: null, resource: {name: c}}}]}}]}`,
		},
		{
			"Deployment", "extensions/v1beta1", `spec: {rollbackTo: {revision: 3}, ` + template + `}`,
			`{metadata: {labels: {app: a}, annotations: {deprecated.deployment.rollback.to: "3"}}, spec: {selector: {matchLabels: {app: a}},
				revisionHistoryLimit: 2147483647, progressDeadlineSeconds: 2147483647, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}}}`,
		},
		{"Deployment", "apps/v1beta1", `spec: {replicas: 4}`, `spec: {replicas: 4, revisionHistoryLimit: 2, strategy: {rollingUpdate: {maxSurge: 25%}}}`},
		{"Deployment", "apps/v1beta2", `spec: {replicas: 4}`, `spec: {replicas: 4, revisionHistoryLimit: 10}`},
		{
			"DaemonSet", "extensions/v1beta1", `spec: {templateGeneration: 7}`,
			`{metadata: {annotations: {deprecated.daemonset.template.generation: "7"}}, spec: {updateStrategy: {type: OnDelete}}}`,
		},
		{"DaemonSet", "apps/v1beta2", `spec: {}`, `spec: {updateStrategy: {type: RollingUpdate}}`},
		{"ReplicaSet", "extensions/v1beta1", `spec: {` + template + `}`, `spec: {replicas: 1, selector: {matchLabels: {app: a}}}`},
		{"StatefulSet", "apps/v1beta1", `status: {observedGeneration: 2}`, `{spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2}}`},
		{"ControllerRevision", "apps/v1beta1 apps/v1beta2", `{revision: 2, data: {a: b}}`, `{revision: 2, data: {a: b}}`},
		{"NetworkPolicy", "extensions/v1beta1", `spec: {egress: [{ports: [{port: 53}]}]}`, `spec: {policyTypes: [Ingress, Egress], egress: [{ports: [{port: 53, protocol: TCP}]}]}`},
		{"PodDisruptionBudget", "policy/v1beta1", `spec: {selector: {}}`, `spec: {selector: {matchExpressions: [{key: ` + unused + `, operator: Exists}]}}`},
		{"PodDisruptionBudget", "policy/v1beta1", `spec: {selector: {matchExpressions: [{key: ` + unused + `, operator: DoesNotExist}]}}`, `spec: {selector: {matchExpressions: null}}`},
		{"PodDisruptionBudget", "policy/v1beta1", `spec: {}`, `spec: {selector: null}`},
		{"MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1beta1", `webhooks: [{name: a}]`, `webhooks: [{failurePolicy: Ignore, matchPolicy: Exact, timeoutSeconds: 30}]`},
		{"ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1beta1", `webhooks: [{failurePolicy: Fail}]`, `webhooks: [{failurePolicy: Fail, admissionReviewVersions: [v1beta1]}]`},
		{"CertificateSigningRequest", "certificates.k8s.io/v1beta1", `status: {conditions: [{type: Approved}]}`, `status: {conditions: [{status: "True"}]}`},
		{
			"PriorityLevelConfiguration", "flowcontrol.apiserver.k8s.io/v1beta1 flowcontrol.apiserver.k8s.io/v1beta2",
			`spec: {limited: {assuredConcurrencyShares: 5}}`, `spec: {limited: {nominalConcurrencyShares: 5}}`,
		},
		{"PriorityLevelConfiguration", "flowcontrol.apiserver.k8s.io/v1beta3", `spec: {limited: {}}`, `spec: {limited: {nominalConcurrencyShares: 30}}`},
		{
			"PriorityLevelConfiguration", "flowcontrol.apiserver.k8s.io/v1beta3",
			`{metadata: {annotations: {flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares: ""}}, spec: {limited: {}}}`,
			`{metadata: {annotations: null}, spec: {limited: {nominalConcurrencyShares: 0}}}`,
		},
		{
			"EndpointSlice", "discovery.k8s.io/v1beta1",
			`endpoints: [{nodeName: a, topology: {kubernetes.io/hostname: a, topology.kubernetes.io/zone: z}}, {nodeName: a, topology: {kubernetes.io/hostname: b}}]`,
			`endpoints: [{nodeName: a, zone: z, deprecatedTopology: null}, {zone: null, deprecatedTopology: {kubernetes.io/hostname: b}}]`,
		},
	}
	resources := map[string]*kind.Resource{}
	for _, r := range Resources(Config{}) {
		resources[r.Stored().Kind] = r
	}
	for _, c := range cases {
		for apiVersion := range strings.FieldsSeq(c.versions) {
			gvk := schema.FromAPIVersionAndKind(apiVersion, c.kind)
			old := must.Get(clientscheme.Scheme.New(gvk))
			must.Do(yaml.UnmarshalStrict([]byte(c.stored), old))
			old.GetObjectKind().SetGroupVersionKind(gvk)
			for _, format := range []codec.Format{codec.Protobuf, codec.JSON} {
				obj, k, err := codec.DecodeStored(must.Get(codec.Encode(old, format)), resources[c.kind])
				if err != nil || k != resources[c.kind].Stored() || obj.GetObjectKind().GroupVersionKind() != k.GVK() {
					t.Fatalf("%s in %s is read as %v, %v", gvk, format, obj, err)
				}
				var got, want any
				text := must.Get(json.Marshal(obj))
				must.Do(json.Unmarshal(text, &got))
				if must.Do(yaml.Unmarshal([]byte(c.want), &want)); !contains(got, want) {
					t.Errorf("%s in %s is read as\n%s, want\n%s", gvk, format, text, c.want)
				}
			}
		}
	}
}
