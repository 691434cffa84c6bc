package level

import (
	_ "embed"
	"slices"
	"strings"
)

// roles has a line for each form that a default role or binding has had: its head, the levels, and its parts.
//
//go:embed roles.tsv
var roles string

// A DefaultRole is a default role or binding, as words.
//
// The head is "ClusterRole NAME" or "Role NAMESPACE/NAME", with these parts:
//
//	allow VERBS GROUPS RESOURCES [NAMES]
//	urls VERBS PATHS
//	label KEY        the role is labelled KEY=true
//	aggregate KEY    the role gathers the rules of those labelled KEY=true
//
// Or it is "ClusterRoleBinding NAME CLUSTERROLE" or "RoleBinding NAMESPACE/NAME ROLE", with the parts
// "User NAME", "Group NAME" and "ServiceAccount NAMESPACE/NAME".
type DefaultRole struct {
	Head  string
	Parts []string
}

// grantedBy holds the words by which to know the roles and rules that come with a gate.
var grantedBy = map[string][]string{
	"ClusterTrustBundle":     {"clustertrustbundle", "cluster-trust-bundle"},
	"DRADeviceTaintRules":    {"devicetaintrules"},
	"StorageVersionMigrator": {"storage-version-migrator"},
}

// DefaultRoles returns the level's default roles and bindings.
func (l Level) DefaultRoles() (all []DefaultRole) {
	for line := range strings.Lines(roles) {
		head, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if levels, parts, _ := strings.Cut(rest, "\t"); l.among(levels) {
			all = append(all, DefaultRole{head, strings.FieldsFunc(parts, func(r rune) bool { return r == '\t' })})
		}
	}
	return all
}

// DefaultRoles returns those of the served level. A gate that is switched on adds what it grants at the newest level.
func DefaultRoles() []DefaultRole {
	all := Served().DefaultRoles()
	var words []string
	for gate, on := range current().Switched {
		if on {
			words = append(words, grantedBy[gate]...)
		}
	}
	if len(words) == 0 {
		return all
	}
	granted := func(text string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	for _, newest := range Newest.DefaultRoles() {
		if i := slices.IndexFunc(all, func(role DefaultRole) bool { return role.Head == newest.Head }); i >= 0 {
			all[i].Parts = append(all[i].Parts, slices.DeleteFunc(newest.Parts, func(part string) bool { return !granted(part) })...)
		} else if granted(newest.Head) {
			all = append(all, newest)
		}
	}
	return all
}
