package openapi

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const metaPrefix = "io.k8s.apimachinery.pkg.apis.meta.v1."

var (
	textTypes   = []string{jsonType, "application/yaml"}
	objectTypes = []string{jsonType, "application/yaml", "application/vnd.kubernetes.protobuf"}
)

// An endpoint is a GET that isn't about objects. The texts are part of the published API.
type endpoint struct {
	path, operation, tag, description string
	answer                            model
	consumes, produces                []string
}

var fixedEndpoints = []endpoint{
	{"api", "getCoreAPIVersions", "core", "get available API versions", metaPrefix + "APIVersions", objectTypes, objectTypes},
	{"apis", "getAPIVersions", "apis", "get available API versions", metaPrefix + "APIGroupList", objectTypes, objectTypes},
	{"version", "getCodeVersion", "version", "get the version information for this server",
		"io.k8s.apimachinery.pkg.version.Info", []string{jsonType}, []string{jsonType}},
	{"openid/v1/jwks", "getServiceAccountIssuerOpenIDKeyset", "openid",
		"get service account issuer OpenID JSON Web Key Set (contains public token verification keys)",
		text, nil, []string{"application/jwk-set+json"}},
	{".well-known/openid-configuration", "getServiceAccountIssuerOpenIDConfiguration", "WellKnown",
		"get service account issuer OpenID configuration, also known as the 'OIDC discovery doc'",
		text, nil, []string{jsonType}},
}

func groupEndpoint(group string) endpoint {
	word := groupWord(group)
	return endpoint{"apis/" + group, "get" + capitalise(word) + "APIGroup", word, "get information of a group", metaPrefix + "APIGroup", objectTypes, objectTypes}
}

func versionEndpoint(gv schema.GroupVersion) endpoint {
	return endpoint{rootOf(gv), "get" + operationWord(gv) + "APIResources", tagOf(gv), "get available resources", metaPrefix + "APIResourceList", objectTypes, objectTypes}
}

func rootOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "api/" + gv.Version
	}
	return "apis/" + gv.String()
}

func tagOf(gv schema.GroupVersion) string { return groupWord(gv.Group) + "_" + camelCase(gv.Version) }

func operationWord(gv schema.GroupVersion) string {
	return capitalise(groupWord(gv.Group)) + capitalise(camelCase(gv.Version))
}

// groupWord turns "rbac.authorization.k8s.io" into "rbacAuthorization". Generated clients take their names from it.
func groupWord(group string) string {
	return camelCase(strings.TrimSuffix(cmp.Or(group, "core"), ".k8s.io"))
}

func camelCase(name string) string {
	words := strings.FieldsFunc(strings.TrimLeft(name, "0123456789"), func(r rune) bool { return r == '.' || r == '-' })
	for i := 1; i < len(words); i++ {
		words[i] = capitalise(words[i])
	}
	return strings.Join(words, "")
}

func capitalise(word string) string {
	first := min(1, len(word))
	return strings.ToUpper(word[:first]) + word[first:]
}
