package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// hiddenFlags are deprecated, and so left out of the help. Each release is asked whether it still takes them.
var hiddenFlags = []string{"apiserver-count", "audit-webhook-batch-initial-backoff", "default-watch-cache-size", "kubelet-port", "kubelet-read-only-port"}

var flagInHelp = regexp.MustCompile(`(?m)^ {2}(?:-\w,| {3}) --([\w-]+)`)

// flagTable has a line for each flag of kube-apiserver, with the levels that take it. It asks the built programs,
// since the source spreads the flags over dozens of files and puts some names together at run time.
func flagTable(releases []release) (string, error) {
	known := map[string]bool{}
	for _, name := range hiddenFlags {
		known[name] = true
	}
	return byLevel(func(r release) (map[string]string, error) {
		program, err := r.apiServer()
		if err != nil {
			return nil, err
		}
		help, err := exec.Command(program, "--help").Output()
		if err != nil {
			return nil, fmt.Errorf("%s --help: %w", program, err)
		}
		taken := map[string]string{}
		for _, match := range flagInHelp.FindAllSubmatch(help, -1) {
			taken[string(match[1])], known[string(match[1])] = "", true
		}
		for name := range known { // An earlier release's flag may have been hidden since.
			if _, shown := taken[name]; !shown && takes(program, name) {
				taken[name] = ""
			}
		}
		delete(taken, "help")
		return taken, nil
	})(releases)
}

func takes(program, flag string) bool {
	answer, _ := exec.Command(program, "--"+flag+"=0", "--help").CombinedOutput() // The value need not suit the flag.
	return !bytes.Contains(answer, []byte("unknown flag: --"+flag))
}

// apiServer finds the release's kube-apiserver where compat/install-references puts it.
func (r release) apiServer() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := cmp.Or(os.Getenv("KEELSON_REFERENCES"), filepath.Join(cache, "keelson", "references", "bin"))
	want := fmt.Sprintf("v%s.%d", r.level(), r.patch)
	for _, name := range []string{"kube-apiserver-" + r.level(), "kube-apiserver"} {
		program := filepath.Join(dir, name)
		if version, err := exec.Command(program, "--version").Output(); err == nil && bytes.HasSuffix(bytes.TrimSpace(version), []byte(want)) {
			return program, nil
		}
	}
	return "", fmt.Errorf("%s has no kube-apiserver %s: run compat/install-references --all-levels", dir, want)
}
