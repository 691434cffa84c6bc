// Command release builds all that a release consists of, with Go alone: archives for Linux and macOS,
// and for Linux a Debian package and an image, each for amd64 and arm64, with their checksums.
//
// From the root of the checkout:
//
//	go run ./tools/release -version 1.2.3
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

type release struct {
	version, dir, repository string
	made                     []string
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the release's `version`, such as 1.2.3")
	flag.StringVar(&r.dir, "o", "dist", "the `directory` to write to")
	flag.StringVar(&r.repository, "repository", "localhost/keelson", "the image's `name`")
	only := flag.String("platforms", strings.Join(platforms, ","), "`os/arch,...` to build for")
	flag.Parse()
	if err := r.build(strings.Split(*only, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func (r *release) build(wanted []string) error {
	if !regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9a-z.]+)?$`).MatchString(r.version) {
		return fmt.Errorf("-version is %q: give one such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	for _, platform := range wanted {
		if !slices.Contains(platforms, platform) {
			return fmt.Errorf("-platforms has %q: choose among %v", platform, platforms)
		}
		system, arch, _ := strings.Cut(platform, "/")
		if err := r.buildFor(system, arch); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
	}
	var sums []byte
	for _, name := range r.made {
		content, err := os.ReadFile(filepath.Join(r.dir, name))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	fmt.Print(string(sums))
	return os.WriteFile(filepath.Join(r.dir, "SHA256SUMS"), sums, 0o644)
}

func (r *release) buildFor(system, arch string) error {
	binary := filepath.Join(r.dir, "keelson")
	defer func() { _ = os.Remove(binary) }() // It is in the packages by then.
	err := goCommand([]string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0"},
		"build", "-trimpath", "-pgo=tools/release/cpu.pprof", "-ldflags=-s -w -X main.version=v"+r.version, "-o", binary, "./cmd/keelson")
	if err != nil {
		return err
	}
	program, errProgram := os.ReadFile(binary)
	license, errLicense := os.ReadFile("LICENSE")
	if err := errors.Join(errProgram, errLicense); err != nil {
		return err
	}
	archive, err := tarball(file{"keelson", 0o755, program}, file{"LICENSE", 0o644, license})
	if err := r.write(fmt.Sprintf("keelson_%s_%s_%s.tar.gz", r.version, system, arch), archive, err); err != nil || system != "linux" {
		return err
	}
	deb, err := debianPackage(r.version, arch, program, license)
	if err := r.write(fmt.Sprintf("keelson_%s_%s.deb", r.version, arch), deb, err); err != nil {
		return err
	}
	image := fmt.Sprintf("keelson_%s_%s.image.tar", r.version, arch)
	r.made = append(r.made, image)
	return goCommand(nil, "run", "./tools/image", "-binary", binary, "-arch", arch, "-tag", r.repository+":v"+r.version, "-o", filepath.Join(r.dir, image))
}

func (r *release) write(name string, content []byte, err error) error {
	if err != nil {
		return err
	}
	r.made = append(r.made, name)
	return os.WriteFile(filepath.Join(r.dir, name), content, 0o644)
}

func goCommand(env []string, args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	return cmd.Run()
}
