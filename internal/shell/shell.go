// Package shell words the commands that Keelson prints for a user to paste.
//   - Whatever a path or a name holds, it stays one word, and nothing in it is run.
package shell

import (
	"regexp"
	"strings"
)

// Quote makes text one word that a shell leaves as it is.
func Quote(text string) string {
	if regexp.MustCompile(`^[\w./:=,-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
