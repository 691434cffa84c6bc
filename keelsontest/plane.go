package keelsontest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	// patience bounds the start and each request. It is long because a loaded machine mustn't fail a test.
	patience = 2 * time.Minute
	// maxLogShown is how much of the end of a plane's log a failed test shows.
	maxLogShown = 64 << 10
	readyLine   = "Keelson is ready"
)

// runPlane starts `keelson up`, has it end with the test, and returns its kubeconfig once it is ready.
func runPlane(t testing.TB, s settings) (string, error) {
	binary, err := findBinary()
	if err != nil {
		return "", err
	}
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return "", err
	}
	defer func() { _ = log.Close() }() // The plane has its own descriptor.

	data := filepath.Join(dir, "data")
	args := []string{"up", "--data-dir", data, "--listen", "127.0.0.1:0", "--stop-with-stdin", "--for-tests"}
	if s.webhooks != nil {
		flag, err := serveWebhooks(t, s.webhooks, data)
		if err != nil {
			return "", err
		}
		args = append(args, flag)
	}
	cmd := exec.Command(binary, append(args, s.flags...)...)
	cmd.Stderr = log
	// Nothing is written to this pipe. The system closes it when this process dies.
	_, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("start the plane: %w", err)
	}
	ready, ended := watchOutput(stdout)
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // Its data is about to be deleted, and it may have ended already.
		_ = cmd.Wait()
		if t.Failed() {
			showLog(t, log.Name())
		}
	})

	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	select {
	case <-ready:
	case <-ended:
		return "", fmt.Errorf("%s ended before it was ready: see its log", binary)
	case <-timeout.C:
		return "", fmt.Errorf("%s wasn't ready within %v: see its log", binary, patience)
	}
	return filepath.Join(data, "kubeconfig"), nil
}

func watchOutput(stdout io.Reader) (ready, ended chan struct{}) {
	ready, ended = make(chan struct{}), make(chan struct{})
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), readyLine) {
				close(ready)
				_, _ = io.Copy(io.Discard, stdout) // A full pipe would stop the plane.
				return
			}
		}
		close(ended)
	}()
	return ready, ended
}

func showLog(t testing.TB, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Logf("keelsontest: the plane's log is lost: %v", err)
		return
	}
	t.Logf("keelsontest: the plane's log:\n%s", text[max(0, len(text)-maxLogShown):])
}
