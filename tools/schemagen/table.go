package main

import (
	"slices"
	"strings"
)

// byLevel makes a table of what each release says under some keys. Its sorted lines hold
// a key, the levels at which the key has a value, and that value, with tabs between.
func byLevel(values func(release) (map[string]string, error)) func([]release) (string, error) {
	return func(releases []release) (string, error) {
		type entry struct{ key, value string }
		levels := map[entry][]string{}
		for _, r := range releases {
			found, err := values(r)
			if err != nil {
				return "", err
			}
			for key, value := range found {
				levels[entry{key, value}] = append(levels[entry{key, value}], r.level())
			}
		}
		var lines []string
		for e, having := range levels {
			lines = append(lines, strings.TrimSuffix(e.key+"\t"+strings.Join(having, " ")+"\t"+e.value, "\t")+"\n")
		}
		slices.Sort(lines)
		return strings.Join(lines, ""), nil
	}
}
