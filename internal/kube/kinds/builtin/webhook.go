package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type (
	validatingWebhooks = admissionv1.ValidatingWebhookConfiguration
	mutatingWebhooks   = admissionv1.MutatingWebhookConfiguration
)

func validatingWebhookConfigurations() *kind.Resource {
	return webhookConfigurations("validatingwebhookconfigurations", func(c *validatingWebhooks) []hook {
		hooks := make([]hook, len(c.Webhooks))
		for i := range c.Webhooks {
			w := &c.Webhooks[i]
			hooks[i] = hook{
				name: w.Name, client: &w.ClientConfig, rules: w.Rules, sideEffects: w.SideEffects, reviewVersions: w.AdmissionReviewVersions,
				conditions: w.MatchConditions, failurePolicy: &w.FailurePolicy, matchPolicy: &w.MatchPolicy, timeout: &w.TimeoutSeconds,
				namespaceSelector: &w.NamespaceSelector, objectSelector: &w.ObjectSelector,
			}
		}
		return hooks
	})
}

func mutatingWebhookConfigurations() *kind.Resource {
	return webhookConfigurations("mutatingwebhookconfigurations", func(c *mutatingWebhooks) []hook {
		hooks := make([]hook, len(c.Webhooks))
		for i := range c.Webhooks {
			w := &c.Webhooks[i]
			hooks[i] = hook{
				name: w.Name, client: &w.ClientConfig, rules: w.Rules, sideEffects: w.SideEffects, reviewVersions: w.AdmissionReviewVersions,
				conditions: w.MatchConditions, failurePolicy: &w.FailurePolicy, matchPolicy: &w.MatchPolicy, timeout: &w.TimeoutSeconds,
				namespaceSelector: &w.NamespaceSelector, objectSelector: &w.ObjectSelector, reinvocation: &w.ReinvocationPolicy,
			}
		}
		return hooks
	})
}

// A hook is a view of a validating or a mutating webhook. It points to the fields that have defaults.
type hook struct {
	name           string
	client         *admissionv1.WebhookClientConfig
	rules          []admissionv1.RuleWithOperations
	sideEffects    *admissionv1.SideEffectClass
	reviewVersions []string
	conditions     []admissionv1.MatchCondition

	failurePolicy                     **admissionv1.FailurePolicyType
	matchPolicy                       **admissionv1.MatchPolicyType
	timeout                           **int32
	namespaceSelector, objectSelector **metav1.LabelSelector
	reinvocation                      **admissionv1.ReinvocationPolicyType // Nil in a validating webhook.
}

func webhookConfigurations[T kind.Object](plural string, hooksOf func(T) []hook) *kind.Resource {
	changed := func(c, old T) bool { return !same(part(c, "Webhooks").Interface(), part(old, "Webhooks").Interface()) }
	return kind.Single(kind.Spec[T]{
		GroupVersion: admissionv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: plural, Categories: []string{"api-extensions"}},
		Traits:       kind.Traits{RequireResourceVersion: true, AnyFinalizer: true},
		Default: func(c T) {
			for _, h := range hooksOf(c) {
				h.fillDefaults()
			}
		},
		Generation: changed,
		Rules: reserveStaticNames(kind.Rules[T]{Validate: func(e *kind.Errors, c, old T) {
			var oldHooks []hook
			if !isNil(old) {
				oldHooks = hooksOf(old)
			}
			validateHooks(e, hooksOf(c), oldHooks)
		}, Warn: func(c, old T) []string {
			if !isNil(old) && !changed(c, old) {
				return nil
			}
			return warnHooks(hooksOf(c))
		}}),
		Table: kind.Columns(
			kind.Name[T](),
			kind.Int("Webhooks", func(c T) int { return len(hooksOf(c)) }).About("Webhooks indicates the number of webhooks registered in this configuration"),
			kind.Age[T](),
		),
	})
}

func (h hook) fillDefaults() {
	kind.Fill(h.failurePolicy, admissionv1.Fail)
	kind.Fill(h.matchPolicy, admissionv1.Equivalent)
	kind.Fill(h.timeout, 10)
	kind.Fill(h.namespaceSelector, metav1.LabelSelector{})
	kind.Fill(h.objectSelector, metav1.LabelSelector{})
	if h.reinvocation != nil {
		kind.Fill(h.reinvocation, admissionv1.NeverReinvocationPolicy)
	}
	if h.client.Service != nil {
		kind.Fill(&h.client.Service.Port, 443)
	}
	for i := range h.rules {
		kind.Fill(&h.rules[i].Scope, admissionv1.AllScopes)
	}
}

func (h hook) isFreeOfSideEffects() bool {
	return h.sideEffects != nil && (*h.sideEffects == admissionv1.SideEffectClassNone || *h.sideEffects == admissionv1.SideEffectClassNoneOnDryRun)
}

// validateHooks spares a configuration that was made through v1beta1 the rules that it already breaks.
func validateHooks(e *kind.Errors, hooks, old []hook) {
	oldNames := sets.New(mapped(old, func(h hook) string { return h.name })...)
	hadSideEffects := slices.ContainsFunc(old, func(h hook) bool { return !h.isFreeOfSideEffects() })
	expressions := newExpressionChecker()
	for _, h := range old {
		expressions.trustConditions(h.conditions)
	}
	names := sets.New[string]()
	for i, h := range hooks {
		at := field.NewPath("webhooks").Index(i)
		h.validate(e, at)
		expressions.checkConditions(e, at.Child("matchConditions"), h.conditions, false)
		if h.sideEffects == nil {
			e.Required(at.Child("sideEffects"), "must specify one of None, NoneOnDryRun")
		} else if !hadSideEffects || *h.sideEffects != admissionv1.SideEffectClassSome && *h.sideEffects != admissionv1.SideEffectClassUnknown {
			kind.OneOf(e, at.Child("sideEffects"), *h.sideEffects, admissionv1.SideEffectClassNone, admissionv1.SideEffectClassNoneOnDryRun)
		}
		if h.name != "" && len(oldNames) == len(old) {
			checkUnique(e, at.Child("name"), h.name, names)
		}
	}
}

func (h hook) validate(e *kind.Errors, at *field.Path) {
	e.Add(validation.IsFullyQualifiedName(at.Child("name"), h.name)...)
	for i, rule := range h.rules {
		checkAdmissionRule(e, at.Child("rules").Index(i), rule)
	}
	kind.OneOf(e, at.Child("failurePolicy"), **h.failurePolicy, admissionv1.Fail, admissionv1.Ignore)
	kind.OneOf(e, at.Child("matchPolicy"), **h.matchPolicy, admissionv1.Equivalent, admissionv1.Exact)
	if seconds := **h.timeout; seconds < 1 || seconds > 30 {
		e.Invalid(at.Child("timeoutSeconds"), seconds, "the timeout value must be between 1 and 30 seconds")
	}
	checkSelector(e, at.Child("namespaceSelector"), *h.namespaceSelector)
	checkSelector(e, at.Child("objectSelector"), *h.objectSelector)
	if h.reinvocation != nil {
		kind.OneOf(e, at.Child("reinvocationPolicy"), **h.reinvocation, admissionv1.IfNeededReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
	}
	switch at, url, service := at.Child("clientConfig"), h.client.URL, h.client.Service; {
	case (url == nil) == (service == nil):
		e.Required(at, "exactly one of url or service is required")
	case url != nil:
		e.Add(webhook.ValidateWebhookURL(at.Child("url"), *url, true)...)
	default:
		// Name and namespace change places, as they do in kube-apiserver's errors.
		e.Add(webhook.ValidateWebhookService(at.Child("service"), service.Name, service.Namespace, service.Path, *service.Port)...)
	}
	checkReviewVersions(e, at.Child("admissionReviewVersions"), h.reviewVersions)
}

func checkReviewVersions(e *kind.Errors, at *field.Path, versions []string) {
	if len(versions) == 0 {
		e.Required(at, "must specify one of v1, v1beta1")
		return
	}
	seen := sets.New[string]()
	for i, version := range versions {
		if seen.Has(version) {
			e.Invalid(at.Index(i), version, "duplicate version")
			continue
		}
		seen.Insert(version)
		checkFormat(e, at.Index(i), version, validation.IsDNS1035Label)
	}
	if !seen.HasAny("v1", "v1beta1") {
		e.Invalid(at, versions, "must include at least one of v1, v1beta1")
	}
}

// checkAdmissionRule checks what a webhook or a policy applies to.
func checkAdmissionRule(e *kind.Errors, at *field.Path, rule admissionv1.RuleWithOperations) {
	checkWildcardList(e, at.Child("operations"), rule.Operations, "operations")
	for i, operation := range rule.Operations {
		kind.OneOf(e, at.Child("operations").Index(i), operation,
			admissionv1.OperationAll, admissionv1.Connect, admissionv1.Create, admissionv1.Delete, admissionv1.Update)
	}
	checkWildcardList(e, at.Child("apiGroups"), rule.APIGroups, "API groups")
	checkWildcardList(e, at.Child("apiVersions"), rule.APIVersions, "API versions")
	for i, version := range rule.APIVersions {
		requireText(e, at.Child("apiVersions").Index(i), version)
	}
	checkRuleResources(e, at.Child("resources"), rule.Resources)
	kind.OneOf(e, at.Child("scope"), *rule.Scope, admissionv1.AllScopes, admissionv1.ClusterScope, admissionv1.NamespacedScope)
}

func checkWildcardList[S ~string](e *kind.Errors, at *field.Path, list []S, noun string) {
	if len(list) == 0 {
		e.Required(at, "")
	}
	if len(list) > 1 && slices.Contains(list, "*") {
		e.Invalid(at, list, "if '*' is present, must not specify other "+noun)
	}
}

// checkRuleResources refuses a resource that a wildcard in the same list covers.
func checkRuleResources(e *kind.Errors, at *field.Path, resources []string) {
	if len(resources) == 0 {
		e.Required(at, "")
	}
	earlier, lastPlain := sets.New[string](), "*"
	for i, name := range resources {
		requireText(e, at.Index(i), name)
		resource, subresource, nested := strings.Cut(name, "/")
		if !nested {
			lastPlain = cmp.Or(name, lastPlain)
			continue
		}
		for _, wildcard := range []string{resource + "/*", "*/" + subresource} {
			if earlier.Has(wildcard) {
				e.Invalid(at.Index(i), name, fmt.Sprintf("if '%s' is present, must not specify %s", wildcard, name))
			}
		}
		earlier.Insert(name)
	}
	if len(resources) > 1 && earlier.Has("*/*") {
		e.Invalid(at, resources, "if '*/*' is present, must not specify other resources")
	}
	// kube-apiserver lets "*" pass when it comes last, and so manifests that do so exist.
	if lastPlain != "*" && slices.Contains(resources, "*") {
		e.Invalid(at, resources, "if '*' is present, must not specify other resources without subresources")
	}
}
