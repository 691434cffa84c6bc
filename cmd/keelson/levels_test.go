package main

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	k8sversion "k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/must"
)

func (p plane) level(t *testing.T) string {
	var info k8sversion.Info
	must.Do(json.Unmarshal(must.Get(p.RESTClient().Get().AbsPath("/version").DoRaw(t.Context())), &info))
	return info.Major + "." + info.Minor
}

func wantLevel(t *testing.T, want, dir string, flags ...string) {
	t.Helper()
	p := startUp(t, dir, flags...)
	defer kill(p.Cmd)
	if got := p.level(t); got != want {
		t.Errorf("with %q the plane serves %s, want %s", flags, got, want)
	}
}

// wantRefusal wants one line.
func wantRefusal(t *testing.T, want string, cmd *exec.Cmd, flags ...string) {
	t.Helper()
	cmd.Args = append(cmd.Args, flags...)
	out, err := cmd.CombinedOutput()
	if out = bytes.TrimSpace(out); err == nil || bytes.Contains(out, []byte("\n")) || !regexp.MustCompile(want).Match(out) {
		t.Errorf("with %q: got %v and %q, want %s", flags, err, out, want)
	}
}

func TestAPlaneKeepsItsLevelUntilItIsRaised(t *testing.T) {
	t.Setenv(level.Variable, "")
	dir := t.TempDir()
	wantLevel(t, "1.34", dir, "--emulated-version=1.34")
	wantLevel(t, "1.34", dir)
	wantRefusal(t, "1.36 would skip a level: .* one of 1.34, 1.35$", upCommand(t, dir, anyPort), "--emulated-version=1.36")
	wantRefusal(t, "no gate of Kubernetes 1.34, only of 1.35, 1.36, 1.37$", upCommand(t, dir, anyPort), "--feature-gates=ConstrainedImpersonation=true")
	wantRefusal(t, "nonesuch", upCommand(t, dir, anyPort), "--emulated-version=1.35", "--admission-control-config-file=nonesuch")
	wantLevel(t, "1.34", dir) // A start that fails raises nothing.
	wantLevel(t, "1.35", dir, "--emulated-version=1.35")
	wantLevel(t, "1.35", dir)
	wantRefusal(t, "can't be served at 1.34: .* one of 1.35, 1.36$", upCommand(t, dir, anyPort), "--emulated-version=1.34")
	t.Setenv(level.Variable, "1.37")
	wantRefusal(t, "KEELSON_API_LEVEL is 1.37: .* would skip a level", upCommand(t, dir, anyPort))
}

func TestTheVariableHasNoSayOverACopy(t *testing.T) {
	t.Setenv(level.Variable, "1.36")
	dir, file, copied := t.TempDir(), filepath.Join(t.TempDir(), "plane.db"), t.TempDir()
	wantLevel(t, "1.36", dir)
	wantOutput(t, true, "Snapshot saved", "snapshot", "save", file, "--data-dir", dir)
	t.Setenv(level.Variable, "1.34")
	const newerGate = "--feature-gates=ConstrainedImpersonation=true"
	wantLevel(t, "1.36", copied, newerGate, "--from-snapshot="+file)
	wantLevel(t, "1.36", copied, newerGate)
}

func TestTheLevelOfANewPlane(t *testing.T) {
	t.Setenv(level.Variable, "")
	wantLevel(t, level.Newest.String(), t.TempDir())
	t.Setenv(level.Variable, "1.36")
	wantLevel(t, "1.36", t.TempDir())
	wantLevel(t, "1.35", t.TempDir(), "--emulated-version=1.35")
	t.Setenv(level.Variable, "1.99")
	wantRefusal(t, `KEELSON_API_LEVEL: "1.99" is no API level: choose one of 1.34, 1.35, 1.36, 1.37$`, upCommand(t, t.TempDir(), anyPort))
}
