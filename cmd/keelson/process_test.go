package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/must"
)

// TestMain lets the test binary stand in for keelson, so that tests can send it real signals.
func TestMain(m *testing.M) {
	if os.Getenv("KEELSON_TEST_MAIN") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func keelson(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must.Get(os.Executable()), args...)
	cmd.Env = append(os.Environ(), "KEELSON_TEST_MAIN=1")
	return cmd
}

func kill(cmd *exec.Cmd) { _, _ = cmd.Process.Kill(), cmd.Wait() }

// A process is a keelson in the background.
type process struct {
	*exec.Cmd
	logFile string
}

func background(t *testing.T, args ...string) process {
	p := process{keelson(t, args...), filepath.Join(t.TempDir(), "log")}
	log := must.Get(os.Create(p.logFile))
	p.Stdout, p.Stderr = log, log
	must.Do(p.Start())
	must.Do(log.Close())
	t.Cleanup(func() {
		if kill(p.Cmd); t.Failed() {
			t.Logf("keelson %s logged:\n%s", args[0], p.log())
		}
	})
	return p
}

func (p process) log() string { return string(must.Get(os.ReadFile(p.logFile))) }

// startMembers founds a store with a member for each name, and returns their client URLs.
func startMembers(t *testing.T, names []string, flags ...string) (members []process, urls []string) {
	addresses := must.FreeAddresses(t, 2*len(names))
	var founders []string
	for i, name := range names {
		founders = append(founders, name+"=http://"+addresses[2*i])
	}
	for i, name := range names {
		peer, client := "http://"+addresses[2*i], "http://"+addresses[2*i+1]
		urls = append(urls, client)
		members = append(members, background(t, append([]string{
			"store", "--name", name, "--data-dir", t.TempDir(), "--unsafe-no-fsync", "--initial-cluster", strings.Join(founders, ","),
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--listen-client-urls", client, "--advertise-client-urls", client,
		}, flags...)...))
	}
	return members, urls
}

// awaitText waits until what read gives has all the parts.
func awaitText(t *testing.T, read func() string, parts ...string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		text := read()
		missing := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
		if missing < 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("no %q in:\n%s", parts[missing], text)
		}
	}
}
