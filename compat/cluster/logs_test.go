//go:build rig

package cluster

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/must"
)

// logs returns the path of each daemon's and container's log, by a name for it.
func (r *rig) logs() map[string]string {
	logs := map[string]string{}
	for _, pattern := range []string{"log/*.log", "n?/log/pods/kube-system_*/*/*.log"} {
		for _, path := range must.Get(filepath.Glob(filepath.Join(r.dir, pattern))) {
			logs[strings.ReplaceAll(must.Get(filepath.Rel(r.dir, path)), "/", "_")] = path
		}
	}
	return logs
}

func (r *rig) copyLogs(dir string) {
	err := os.MkdirAll(dir, 0o755)
	for name, path := range r.logs() {
		if content, unread := os.ReadFile(path); unread == nil && err == nil { // kubelet removes the logs of old containers.
			err = os.WriteFile(filepath.Join(dir, name), content, 0o644)
		}
	}
	if err != nil {
		r.Error(err)
	}
}

// checkLogs fails on any error of the stock components that testdata/usual-errors.txt doesn't account for.
func (r *rig) checkLogs() {
	patterns := must.Get(os.ReadFile("testdata/usual-errors.txt"))
	if *reference {
		patterns = append(patterns, must.Get(os.ReadFile("testdata/reference-errors.txt"))...)
	}
	var usual []*regexp.Regexp
	for line := range strings.Lines(string(patterns)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			usual = append(usual, regexp.MustCompile(line))
		}
	}
	stock := regexp.MustCompile(`kubelet|kube-controller-manager|kube-scheduler|kube-proxy|coredns`)
	// The group is the error's source: a line of code, or a plugin of CoreDNS.
	errorLine := regexp.MustCompile(`(?:\b[EF]\d{4} [\d:.]+ +\d+|\[ERROR\]) (\S+) .*`)
	bySource := map[string]string{}
	for name, path := range r.logs() {
		if !stock.MatchString(name) {
			continue
		}
		content, _ := os.ReadFile(path) // kubelet removes the logs of old containers.
		for _, match := range errorLine.FindAllStringSubmatch(string(content), -1) {
			if !slices.ContainsFunc(usual, func(u *regexp.Regexp) bool { return u.MatchString(match[0]) }) {
				bySource[match[1]] = name + ": " + match[0]
			}
		}
	}
	for _, source := range slices.Sorted(maps.Keys(bySource)) {
		r.Errorf("an unusual error: %.700s", bySource[source])
	}
}
