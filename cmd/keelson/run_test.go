package main

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/must"
)

// runIn prepares keelson run with a temporary folder of its own, which must be empty again when the test ends.
func runIn(t *testing.T, args ...string) *exec.Cmd {
	cmd, temp := keelson(t, append([]string{"run"}, args...)...), t.TempDir()
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, "TMPDIR="+temp), &syscall.SysProcAttr{Setsid: true}
	t.Cleanup(func() {
		if left := must.Get(os.ReadDir(temp)); len(left) > 0 {
			t.Errorf("keelson run %v left %v", args, left)
		}
	})
	return cmd
}

func TestRunPassesOnTheExitStatus(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"--", "sh", "-c", `grep -c client-key-data "$KUBECONFIG"`}, 0, "1"},
		{[]string{"sh", "-c", "exit 7"}, 7, ""},
		{[]string{"--", "sh", "-c", "kill -KILL $$"}, 137, ""},
		{[]string{"--", "no-such-program"}, 127, "no-such-program"},
		{[]string{"--apply", "absent.yaml", "--", "true"}, 1, "absent.yaml"},
		{[]string{"--local-webhook", "a=b", "--", "true"}, 1, "NAMESPACE/NAME=PORT"},
		{[]string{"--from", ".", "--", "true"}, 1, "not a saved plane"},
		{[]string{"--save", "."}, 1, "exists"},
		{nil, 1, "name a command"},
	} {
		cmd := runIn(t, c.args...)
		out, _ := cmd.CombinedOutput()
		if status := cmd.ProcessState.ExitCode(); status != c.status || !strings.Contains(string(out), c.says) || c.says == "" && len(out) > 0 {
			t.Errorf("%q ended with %d and said %q", c.args, status, out)
		}
	}
}

func TestRunPassesOnSignalsAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	cmd := runIn(t, "--", "sh", "-c", `trap 'test -f "$KUBECONFIG" && exit 5' TERM; (trap '' TERM; echo waiting; exec sleep 600) & wait`)
	reader, writer, err := os.Pipe()
	must.Do(err)
	cmd.Stdout = writer
	must.Do(cmd.Start())
	must.Do(writer.Close())
	output := bufio.NewScanner(reader)
	output.Scan()
	must.Do(cmd.Process.Signal(syscall.SIGTERM))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 5 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
	if output.Scan() { // The pipe ends only when the sleep has.
		t.Errorf("it went on to print %q", output.Text())
	}
}

func TestRunCleansUpWhenNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	cmd := runIn(t, "-v", "4", "--", "no-such-program")
	reader, writer, err := os.Pipe()
	must.Do(err)
	must.Do(reader.Close())
	cmd.Stderr = writer
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 127 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
	must.Do(writer.Close())
}

func TestAFailedCommandSavesNothing(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	if runIn(t, "--save", filepath.Join(parent, "saved"), "--", "false").Run() == nil || len(must.Get(os.ReadDir(parent))) > 0 {
		t.Error("the plane of a failed command was kept")
	}
}

func TestUpTellsAPipeAndHidesFromGit(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	must.Do(err)
	cmd := keelson(t, "up", "--listen", "127.0.0.1:0", "--ready-fd", "3")
	cmd.Dir, cmd.ExtraFiles = t.TempDir(), []*os.File{writer}
	must.Do(cmd.Start())
	defer kill(cmd)
	must.Do(writer.Close())
	var ready struct{ Server, Kubeconfig string }
	must.Do(json.NewDecoder(reader).Decode(&ready))
	if !strings.Contains(string(must.Get(os.ReadFile(ready.Kubeconfig))), "server: "+ready.Server) {
		t.Errorf("the pipe said %+v", ready)
	}
	dir := filepath.Dir(ready.Kubeconfig)
	if ignored := must.Get(os.ReadFile(filepath.Join(dir, ".gitignore"))); !strings.HasSuffix(string(ignored), "\n*\n") {
		t.Errorf(".gitignore is %q", ignored)
	}
	if out, _ := runIn(t, "--from", dir, "--", "true").CombinedOutput(); !strings.Contains(string(out), "in use") {
		t.Errorf("copying a running plane gave %q", out)
	}
}

func TestUpKeepsItsKeysOutOfAChart(t *testing.T) {
	t.Parallel()
	chart := t.TempDir()
	must.Do(os.WriteFile(filepath.Join(chart, "Chart.yaml"), nil, 0o600))
	cmd := keelson(t, "up", "--listen", "127.0.0.1:0", "--stop-with-stdin")
	cmd.Dir = filepath.Join(chart, "templates")
	must.Do(os.Mkdir(cmd.Dir, 0o700))
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "--data-dir") || unix.Rmdir(cmd.Dir) != nil {
		t.Errorf("got %v: %s", err, out)
	}
}
