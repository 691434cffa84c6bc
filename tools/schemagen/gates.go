package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// gateFiles declare the feature gates that kube-apiserver takes.
var gateFiles = []string{
	"kubernetes/pkg/features/kube_features.go",
	"apiserver/pkg/features/kube_features.go",
	"apiextensions-apiserver/pkg/features/kube_features.go",
	"controller-manager/pkg/features/kube_features.go",
	"component-base/logs/api/v1/kube_features.go",
	"component-base/metrics/features/kube_features.go",
	"component-base/zpages/features/kube_features.go",
	"client-go/features/known_features.go",
}

// carriedOver are gates that 1.34 removed. That level takes them still, for the command lines of 1.33.
var carriedOver = map[string]string{"DevicePluginCDIDevices": "ga:on", "LegacySidecarContainers": "deprecated:off", "PodDisruptionConditions": "locked:on"}

var (
	comment     = regexp.MustCompile(`(?m)(^|\s)//.*`)
	gateName    = regexp.MustCompile(`(\w+)(?: +(?:featuregate\.)?Feature)? += (?:featuregate\.Feature\()?"(\w+)"`)
	gateHistory = regexp.MustCompile(`(\w+): +(?:\{\s*((?:\{Version.*\s*)+)|(\{Default.*))`)
	gateNeeds   = regexp.MustCompile(`(\w+): +\{([\w.,\s]+)\}`)
	sinceMinor  = regexp.MustCompile(`\{Version: version.MustParse\("1\.(\d+)`)
	peerMinor   = regexp.MustCompile(`MinCompatibilityVersion: version.MustParse\("1\.(\d+)`)
	stage       = regexp.MustCompile(`PreRelease: (?:featuregate\.)?(\w+)`)
)

// gateTable has a line for each gate: its name, its state at each level, and the gates that it needs.
func gateTable(releases []release) (string, error) {
	states, needs := map[string][]string{}, map[string][]string{}
	for i, r := range releases {
		found, err := r.gates(needs)
		if err != nil {
			return "", err
		}
		if r.minor == 34 {
			maps.Copy(found, carriedOver)
		}
		for name, state := range found {
			if states[name] == nil {
				states[name] = make([]string, len(releases))
			}
			states[name][i] = state
		}
	}
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(states)) {
		// Before a gate comes its feature is off. After it goes, the feature stays as it last was.
		cells, absent := []string{name}, "absent:off"
		for _, state := range states[name] {
			if _, value, present := strings.Cut(state, ":"); present {
				absent = "absent:" + value
			}
			cells = append(cells, cmp.Or(state, absent))
		}
		table.WriteString(strings.Join(append(cells, needs[name]...), "\t") + "\n")
	}
	return table.String(), nil
}

// gates returns the state of each gate, and notes in needs the gates on which it depends.
func (r release) gates(needs map[string][]string) (map[string]string, error) {
	var source string
	for _, file := range gateFiles {
		text, err := r.read(file)
		if err != nil {
			return nil, err
		}
		source += comment.ReplaceAllString(text, "")
	}
	names := map[string]string{} // A constant may be spelled differently from its gate.
	for _, match := range gateName.FindAllStringSubmatch(source, -1) {
		names[match[1]] = match[2]
	}
	states := map[string]string{}
	for _, match := range gateHistory.FindAllStringSubmatch(source, -1) {
		if names[match[1]] == "" {
			return nil, fmt.Errorf("1.%d declares no name for the gate %s", r.minor, match[1])
		}
		for step := range strings.Lines(strings.TrimSpace(match[2] + match[3])) {
			if stage.MatchString(step) && minorIn(sinceMinor, step) <= r.minor && minorIn(peerMinor, step) < r.minor {
				states[names[match[1]]] = gateState(step)
			}
		}
	}
	dependencies := between(source, "var defaultKubernetesFeatureGateDependencies", "\n}")
	for _, match := range gateNeeds.FindAllStringSubmatch(dependencies, -1) {
		var needed []string
		for constant := range strings.FieldsSeq(strings.ReplaceAll(match[2], ",", " ")) {
			needed = append(needed, names[constant[strings.LastIndex(constant, ".")+1:]])
		}
		needs[names[match[1]]] = needed
	}
	return states, nil
}

func minorIn(pattern *regexp.Regexp, step string) (minor int) {
	if match := pattern.FindStringSubmatch(step); match != nil {
		minor, _ = strconv.Atoi(match[1]) // The pattern matched digits.
	}
	return minor
}

func gateState(step string) string {
	state := strings.ToLower(stage.FindStringSubmatch(step)[1])
	if strings.Contains(step, "LockToDefault: true") {
		state = "locked"
	}
	if strings.Contains(step, "{Default: true") || strings.Contains(step, " Default: true") {
		return state + ":on"
	}
	return state + ":off"
}
