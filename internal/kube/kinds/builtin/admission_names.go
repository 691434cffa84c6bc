package builtin

import (
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// staticSuffix ends the names of the webhooks and policies that a server reads from files.
const staticSuffix = ".static.k8s.io"

// reserveStaticNames adds the rule for such names: they are refused on a create where files can be read, and otherwise warned of.
func reserveStaticNames[T kind.Object](rules kind.Rules[T]) kind.Rules[T] {
	if !level.AtLeast(36) {
		return rules
	}
	const reserved = `names ending with "` + staticSuffix + `" are reserved for static manifest-based configurations and cannot be managed via the API`
	validate, warn := rules.Validate, rules.Warn
	rules.Validate = func(e *kind.Errors, obj, old T) {
		validate(e, obj, old)
		if isNil(old) && strings.HasSuffix(obj.GetName(), staticSuffix) && level.Enabled("ManifestBasedAdmissionControlConfig") {
			e.Invalid(metadataPath.Child("name"), obj.GetName(), reserved)
		}
	}
	rules.Warn = func(obj, old T) (warnings []string) {
		if strings.HasSuffix(obj.GetName(), staticSuffix) {
			warnings = []string{"metadata.name: " + reserved}
		}
		if warn != nil {
			warnings = append(warnings, warn(obj, old)...)
		}
		return warnings
	}
	return rules
}

// warnHooks points out the rules that name a review, for which no webhook is called: one that failed would lock everyone out.
func warnHooks(hooks []hook) (warnings []string) {
	if !level.Enabled("ExcludeAdmissionWebhookVirtualResources") {
		return nil
	}
	reviews := map[string][]string{
		authenticationv1.GroupName: {"selfsubjectreviews", "tokenreviews"},
		authorizationv1.GroupName:  {"localsubjectaccessreviews", "selfsubjectaccessreviews", "selfsubjectrulesreviews", "subjectaccessreviews"},
	}
	for i, h := range hooks {
		for j, rule := range h.rules {
			for _, group := range []string{authenticationv1.GroupName, authorizationv1.GroupName} {
				for _, name := range reviews[group] {
					if slices.Contains(rule.APIGroups, group) && slices.Contains(rule.Resources, name) && !slices.Contains(rule.Resources, "*") {
						warnings = append(warnings, fmt.Sprintf("webhooks[%d].rules[%d]: %s.%s is excluded from admission webhooks; this rule will have no effect", i, j, name, group))
					}
				}
			}
		}
	}
	return warnings
}
