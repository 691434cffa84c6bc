package harness

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait. It is long because a loaded machine mustn't fail a test.
const patience = 3 * time.Minute

// A Process is a program that runs in the background until it is stopped or the test ends.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start starts cmd. If the test fails, the end of the program's output is shown.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, log: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log := Must(os.Create(p.log))(t)
	defer func() { _ = log.Close() }() // The child has its own descriptor.
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Signal reports the exit code.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			lines := strings.Split(p.Log(), "\n")
			t.Logf("the last output of %s:\n%s", filepath.Base(cmd.Path), strings.Join(lines[max(0, len(lines)-30):], "\n"))
		}
	})
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns all that the program has printed.
func (p *Process) Log() string { return string(Must(os.ReadFile(p.log))(p.t)) }

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() { p.Signal(os.Kill) }

// Signal sends a signal that ends the process, and returns its exit code.
func (p *Process) Signal(signal os.Signal) int {
	p.t.Helper()
	_ = p.cmd.Process.Signal(signal) // It may have ended already.
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s outlived the signal %q", p.cmd.Path, signal)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Await is Eventually, but gives up at once if the process ends.
func (p *Process) Await(what string, try func() error) {
	p.t.Helper()
	Eventually(p.t, what, func() error {
		select {
		case <-p.exited:
			if try() != nil { // It may have done it just before it ended.
				p.t.Fatalf("waiting for %s: %s ended with %v", what, p.cmd.Path, p.cmd.ProcessState)
			}
			return nil
		default:
			return try()
		}
	})
}

// AwaitOutput waits until the program has printed text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Await("output", func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("%q wasn't printed", text)
		}
		return nil
	})
}

// Eventually calls try until it succeeds, and fails the test if it never does.
func Eventually(t testing.TB, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// Run runs cmd to its end and returns its standard output. It fails the test if the program fails.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(cmd.Args, " "), err, out[max(0, len(out)-4000):], &stderr)
	}
	return string(out)
}

// probe returns an error unless a GET gives 200.
func probe(client *http.Client, url string) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", resp.Status, body)
	}
	return err
}
