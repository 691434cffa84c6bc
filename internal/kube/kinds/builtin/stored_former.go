package builtin

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	appsv1beta1 "k8s.io/api/apps/v1beta1"
	appsv1beta2 "k8s.io/api/apps/v1beta2"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1beta1 "k8s.io/api/discovery/v1beta1"
	extensions "k8s.io/api/extensions/v1beta1"
	flowcontrolv1beta1 "k8s.io/api/flowcontrol/v1beta1"
	flowcontrolv1beta3 "k8s.io/api/flowcontrol/v1beta3"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/api/resource/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// formerVersions lists, by the plural, the versions in which kube-apiserver may have stored a resource and that can't
// simply be read as the served one: they have other fields, other defaults or another meaning.
func formerVersions(plural string) []kind.Former {
	const ext, apps1, apps2 = "extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"
	switch plural {
	case "deployments":
		return []kind.Former{former(ext, upgradeExtensionsDeployment), former(apps1, upgradeDeployment), renamed[*appsv1beta2.Deployment](apps2)}
	case "daemonsets":
		return []kind.Former{former(ext, upgradeDaemonSet), renamed[*appsv1beta2.DaemonSet](apps2)}
	case "replicasets":
		return []kind.Former{former(ext, upgradeReplicaSet), renamed[*appsv1beta2.ReplicaSet](apps2)}
	case "statefulsets":
		return []kind.Former{former(apps1, upgradeStatefulSet), renamed[*appsv1beta2.StatefulSet](apps2)}
	case "controllerrevisions":
		return []kind.Former{renamed[*appsv1beta1.ControllerRevision](apps1), renamed[*appsv1beta2.ControllerRevision](apps2)}
	case "horizontalpodautoscalers":
		return []kind.Former{renamed[*autoscaler]("autoscaling/v2beta2")}
	case "poddisruptionbudgets":
		return []kind.Former{former("policy/v1beta1", upgradeBudget)}
	case "ingresses": // The two have the same fields.
		return []kind.Former{former(ext, upgradeIngress), former("networking.k8s.io/v1beta1", upgradeIngress)}
	case "networkpolicies":
		return []kind.Former{renamed[*extensions.NetworkPolicy](ext)}
	case "endpointslices":
		return []kind.Former{former("discovery.k8s.io/v1beta1", upgradeEndpointSlice)}
	case "certificatesigningrequests":
		return []kind.Former{former("certificates.k8s.io/v1beta1", upgradeSigningRequest)}
	case "validatingwebhookconfigurations":
		return []kind.Former{former("admissionregistration.k8s.io/v1beta1", upgradeValidatingWebhooks)}
	case "mutatingwebhookconfigurations":
		return []kind.Former{former("admissionregistration.k8s.io/v1beta1", upgradeMutatingWebhooks)}
	case "prioritylevelconfigurations":
		const group = "flowcontrol.apiserver.k8s.io/"
		return []kind.Former{former(group+"v1beta1", upgradeAssuredShares), former(group+"v1beta2", upgradeAssuredShares), former(group+"v1beta3", upgradeNominalShares)}
	case "resourceslices":
		return []kind.Former{former("resource.k8s.io/v1beta1", upgradeSlice)}
	case "resourceclaims":
		return []kind.Former{former("resource.k8s.io/v1beta1", upgradeClaim)}
	case "resourceclaimtemplates":
		return []kind.Former{former("resource.k8s.io/v1beta1", upgradeClaimTemplate)}
	}
	return nil
}

// former describes a version whose fields carry over by their names. upgrade then does the rest.
func former[Old, New kind.Object](apiVersion string, upgrade func(old Old, obj New) error) kind.Former {
	return kind.Former{APIVersion: apiVersion, New: kind.Blank[Old], Upgrade: func(old, obj kind.Object) error {
		if err := copyByName(old, obj); err != nil {
			return err
		}
		return upgrade(old.(Old), obj.(New))
	}}
}

// renamed describes a version that differs only in its name.
func renamed[Old kind.Object](apiVersion string) kind.Former {
	return former(apiVersion, func(Old, kind.Object) error { return nil })
}

func copyByName[From, To any](from From, to To) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

func upgradeDeviceClaim(old v1beta1.DeviceClaim, claim *resourcev1.DeviceClaim) (err error) {
	for i, request := range old.Requests {
		if len(request.FirstAvailable) == 0 {
			err = errors.Join(err, copyByName(request, &claim.Requests[i].Exactly))
		}
	}
	return err
}

func upgradeClaim(old *v1beta1.ResourceClaim, c *resourceClaim) error {
	return upgradeDeviceClaim(old.Spec.Devices, &c.Spec.Devices)
}

func upgradeClaimTemplate(old *v1beta1.ResourceClaimTemplate, t *resourceClaimTemplate) error {
	return upgradeDeviceClaim(old.Spec.Spec.Devices, &t.Spec.Spec.Devices)
}

func upgradeSlice(old *v1beta1.ResourceSlice, s *resourceSlice) (err error) {
	for i, device := range old.Spec.Devices {
		err = errors.Join(err, copyByName(device.Basic, &s.Spec.Devices[i]))
	}
	return err
}

// upgradeEndpointSlice keeps of an endpoint's topology only what has no field of its own.
func upgradeEndpointSlice(old *discoveryv1beta1.EndpointSlice, s *endpointSlice) error {
	for i, was := range old.Endpoints {
		topology := maps.Clone(was.Topology)
		if zone, ok := topology[corev1.LabelTopologyZone]; ok {
			s.Endpoints[i].Zone = &zone
			delete(topology, corev1.LabelTopologyZone)
		}
		if was.NodeName != nil && topology[corev1.LabelHostname] == *was.NodeName {
			delete(topology, corev1.LabelHostname)
		}
		if len(topology) > 0 {
			s.Endpoints[i].DeprecatedTopology = topology
		}
	}
	return nil
}

func upgradeIngress(old *networkingv1beta1.Ingress, i *ingress) error {
	if old.Spec.Backend != nil {
		i.Spec.DefaultBackend = new(upgradeBackend(*old.Spec.Backend))
	}
	for r, rule := range old.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for p, was := range rule.HTTP.Paths {
			path := &i.Spec.Rules[r].HTTP.Paths[p]
			path.Backend = upgradeBackend(was.Backend)
			kind.Fill(&path.PathType, networkingv1.PathTypeImplementationSpecific)
		}
	}
	return nil
}

func upgradeBackend(old networkingv1beta1.IngressBackend) networkingv1.IngressBackend {
	backend := networkingv1.IngressBackend{Resource: old.Resource}
	if port := old.ServicePort; old.ServiceName != "" || port != intstr.FromInt32(0) && port != intstr.FromString("") {
		backend.Service = &networkingv1.IngressServiceBackend{Name: old.ServiceName, Port: networkingv1.ServiceBackendPort{Name: port.StrVal, Number: port.IntVal}}
	}
	return backend
}

// upgradeBudget keeps what a budget covers. An empty selector used to pick no Pod and now picks all,
// so kube-apiserver words each of the two in the other version with a label that no Pod has.
func upgradeBudget(_ *policyv1beta1.PodDisruptionBudget, b *policyv1.PodDisruptionBudget) error {
	const unused = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match"
	switch selector := b.Spec.Selector; {
	case selector == nil:
	case len(selector.MatchLabels)+len(selector.MatchExpressions) == 0:
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: unused, Operator: metav1.LabelSelectorOpExists}}
	default:
		selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == unused })
	}
	return nil
}

func upgradeSigningRequest(_ *certificatesv1beta1.CertificateSigningRequest, c *signingRequest) error {
	kind.FillZero(&c.Spec.SignerName, certificatesv1beta1.LegacyUnknownSignerName)
	for i := range c.Status.Conditions {
		kind.FillZero(&c.Status.Conditions[i].Status, corev1.ConditionTrue)
	}
	return nil
}

func upgradeValidatingWebhooks(_ *admissionv1beta1.ValidatingWebhookConfiguration, c *admissionv1.ValidatingWebhookConfiguration) error {
	for i := range c.Webhooks {
		w := &c.Webhooks[i]
		defaultBetaWebhook(&w.FailurePolicy, &w.MatchPolicy, &w.SideEffects, &w.TimeoutSeconds, &w.AdmissionReviewVersions)
	}
	return nil
}

func upgradeMutatingWebhooks(_ *admissionv1beta1.MutatingWebhookConfiguration, c *admissionv1.MutatingWebhookConfiguration) error {
	for i := range c.Webhooks {
		w := &c.Webhooks[i]
		defaultBetaWebhook(&w.FailurePolicy, &w.MatchPolicy, &w.SideEffects, &w.TimeoutSeconds, &w.AdmissionReviewVersions)
	}
	return nil
}

// defaultBetaWebhook fills in the fields that didn't exist yet when a webhook was stored. With v1's defaults it would block more than it did.
func defaultBetaWebhook(failure **admissionv1.FailurePolicyType, match **admissionv1.MatchPolicyType, effects **admissionv1.SideEffectClass, timeout **int32, reviews *[]string) {
	kind.Fill(failure, admissionv1.Ignore)
	kind.Fill(match, admissionv1.Exact)
	kind.Fill(effects, admissionv1.SideEffectClassUnknown)
	kind.Fill(timeout, 30)
	if len(*reviews) == 0 {
		*reviews = []string{"v1beta1"}
	}
}

func upgradeAssuredShares(old *flowcontrolv1beta1.PriorityLevelConfiguration, l *priorityLevel) error {
	if limited := old.Spec.Limited; limited != nil && limited.AssuredConcurrencyShares != 0 {
		l.Spec.Limited.NominalConcurrencyShares = &limited.AssuredConcurrencyShares
	}
	return nil
}

// upgradeNominalShares reads no shares as the default, unless an annotation says that none were meant.
func upgradeNominalShares(old *flowcontrolv1beta3.PriorityLevelConfiguration, l *priorityLevel) error {
	const keepZero = flowcontrolv1beta3.PriorityLevelPreserveZeroConcurrencySharesKey
	if limited := old.Spec.Limited; limited != nil && limited.NominalConcurrencyShares == 0 && !metav1.HasAnnotation(old.ObjectMeta, keepZero) {
		l.Spec.Limited.NominalConcurrencyShares = nil
	}
	delete(l.Annotations, keepZero)
	return nil
}
