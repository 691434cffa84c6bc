package differ

import (
	"regexp"
	"slices"
)

// deliberate matches the differences that docs/compatibility.md lists. They still count against the figures.
var deliberate = map[aspect][]*regexp.Regexp{
	verdict: {
		regexp.MustCompile(`^Job/indexed .*"/spec/completions":null.*\n-0\n\+422`),
		regexp.MustCompile(`^CronJob/.*"/spec/schedule":"TZ=UTC".*\n-0\n\+422`),
		regexp.MustCompile(`^CustomResourceDefinition/widgets.*\n-0\n\+422`),
		regexp.MustCompile(`^ResourceSlice/.*/validRange/step":"0".*\n-0\n\+422`),
	},
	warnings: {
		regexp.MustCompile(`^(platform/)?Service/.*\n\+.*is used for both .* which client-side apply[^\n]*\n?$`),
		regexp.MustCompile(`\n\+299 - "unknown field .*(workloadRef|nodeAllocatableResourceMappings|nodeAllocatableResourceClaimStatuses\[0\]\.resources)\\""$`),
	},
	objects: {regexp.MustCompile(`^ResourceSlice/.*/nodeAllocatableResourceMappings".*\n-/metadata/generation 2\n\+/metadata/generation 1$`)},
	managers: {
		regexp.MustCompile(`^Pod.*\n-.*kubernetes.io/init-container.*\n\+.* absent$`),
		regexp.MustCompile(`/workloadRef".*\n-.*/f:workloadRef .*\n\+.*/f:workloadRef absent$`),
	},
	tables: {regexp.MustCompile(`^HorizontalPodAutoscaler/old .*"name\\":\\"cpu.*\n-/rows/0/cells/2 `)},
	causes: {
		regexp.MustCompile(`^Job/.*\n-.*values\[200\]`),
		regexp.MustCompile(`^Pod/.* resize .*/resources/claims.*\n\+spec(\.initContainers\[\d\])? FieldValueForbidden`),
	},
}

func listed(a aspect, report string) bool {
	return slices.ContainsFunc(deliberate[a], func(difference *regexp.Regexp) bool { return difference.MatchString(report) })
}

// needsNoSample matches the fields that no valid object can have, that only a server writes, or that were alpha and are gone. Mutations still add them.
var needsNoSample = regexp.MustCompile(`\.(EphemeralContainer (lifecycle|\w+Probe|ports|res\w+)|NodeConfigStatus \w+|PodSpec workloadRef|Device nodeAllocatableResourceMappings|PriorityLevelConfigurationSpec exempt|` +
	`JSONSchemaProps (\$ref|\$schema|id|additionalItems|definitions|dependencies|patternProperties)|(FlowSchema|APIService|CustomResourceDefinition) status)$`)
