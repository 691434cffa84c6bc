package main

import (
	"fmt"
	"regexp"
	"strings"
)

// listedPlugin matches a plugin's package in a list, and the comment beside it, which has its name.
var listedPlugin = regexp.MustCompile(`(\w+)\.PluginName, +// (\w+)`)

// pluginTable has a line for each admission plugin of each level, in the order in which they run: the level, the name, and on or off.
func pluginTable(releases []release) (string, error) {
	var table strings.Builder
	for _, r := range releases {
		source, err := r.read("kubernetes/pkg/kubeapiserver/options/plugins.go")
		if err != nil {
			return "", err
		}
		ordered, defaults := between(source, "var AllOrderedPlugins", "\n}"), between(source, "defaultOnPlugins :=", "\n}")
		plugins := listedPlugin.FindAllStringSubmatch(ordered, -1)
		if len(plugins) == 0 || len(plugins) != strings.Count(ordered, ".PluginName") || defaults == "" {
			return "", fmt.Errorf("the lists of admission plugins have a new form in %s", r.level())
		}
		for _, plugin := range plugins {
			state := "off"
			if strings.Contains(defaults, "\t"+plugin[1]+".PluginName") {
				state = "on"
			}
			table.WriteString(r.level() + "\t" + plugin[2] + "\t" + state + "\n")
		}
	}
	return table.String(), nil
}

// between returns the text from the first start to the next end.
func between(source, start, end string) string {
	_, source, _ = strings.Cut(source, start)
	source, _, _ = strings.Cut(source, end)
	return source
}
