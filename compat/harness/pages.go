package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// Shown returns the shell blocks right under a heading of a page in docs.
func Shown(t testing.TB, page, heading string) (script string) {
	t.Helper()
	_, section, _ := strings.Cut(string(Must(os.ReadFile(filepath.Join("../../docs", page)))(t)), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
		script += block[1]
	}
	if script == "" {
		t.Fatalf("there are no commands under %q in %s", heading, page)
	}
	return script
}
