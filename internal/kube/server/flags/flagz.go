package flags

import (
	"regexp"

	"github.com/spf13/pflag"
)

// values returns the value of each of the level's flags, given or default. No flag holds a secret, except in the user part of a URL.
func (table *Table) values() map[string]string {
	values, credentials := map[string]string{}, regexp.MustCompile(`://[^/]*@`)
	for _, t := range table.topics {
		t.VisitAll(func(flag *pflag.Flag) {
			if table.level.lacks(flag.Name) == nil {
				values[flag.Name] = credentials.ReplaceAllString(flag.Value.String(), "://")
			}
		})
	}
	return values
}
