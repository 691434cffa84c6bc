package keelsontest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

const keelsonModule = "github.com/keelson/keelson"

func findBinary() (string, error) {
	if path := os.Getenv("KEELSON"); path != "" {
		return path, nil
	}
	if path, err := exec.LookPath("keelson"); err == nil {
		return path, nil
	}
	path, err := buildOnce()
	if err != nil {
		return "", fmt.Errorf("keelson is not on the PATH, KEELSON doesn't name it, and it can't be built: %w", err)
	}
	return path, nil
}

// buildOnce builds the Keelson that has this module's version, into the user's cache.
var buildOnce = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "keelson", "bin")
	listed, err := runGo(nil, "list", "-m", "-json", keelsonModule+"/keelsontest")
	if err != nil {
		return "", err
	}
	type module struct {
		Version, Dir string
		Replace      *module
	}
	var self module
	if err := json.Unmarshal(listed, &self); err != nil {
		return "", err
	}
	if self.Replace != nil {
		self = *self.Replace
	}
	// `go test ./...` runs packages side by side, and each would compile everything.
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	unlock, err := lock(cache)
	if err != nil {
		return "", err
	}
	defer unlock()
	if self.Version == "" {
		return installCheckout(cache, filepath.Dir(self.Dir))
	}
	return installRelease(cache, self.Version)
})

// installCheckout leaves it to Go to notice that nothing has changed.
func installCheckout(cache, checkout string) (string, error) {
	sum := sha256.Sum256([]byte(checkout))
	bin := filepath.Join(cache, fmt.Sprintf("checkout-%x", sum[:8]))
	_, err := runGo([]string{"GOBIN=" + bin, "GOWORK=off"}, "install", "-C", checkout, "./cmd/keelson")
	return filepath.Join(bin, "keelson"), err
}

func installRelease(cache, version string) (string, error) {
	bin := filepath.Join(cache, version)
	binary := filepath.Join(bin, "keelson")
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return "", err
	}
	// A build that is killed must not leave half of it.
	staging, err := os.MkdirTemp(bin, "build-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	// The user's flags, such as -mod=vendor or -race, are meant for the user's module.
	if _, err := runGo([]string{"GOBIN=" + staging, "GOFLAGS=-trimpath"}, "install", keelsonModule+"/cmd/keelson@"+version); err != nil {
		return "", err
	}
	return binary, os.Rename(filepath.Join(staging, "keelson"), binary)
}

func runGo(env []string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(append(os.Environ(), "CGO_ENABLED=0"), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return out, nil
}
