// Command image packs Keelson as a container image, with no Docker and no registry.
//   - The archive is an OCI layout with Docker's manifest beside it, so `ctr images import` and `docker load` both take it.
//   - Besides TAG, it holds TAG-k8s1.36 and the like, which differ only in serving that API level.
//   - The same binary and tag give the same bytes.
//
// From the root of the checkout:
//
//	go run ./tools/image -tag registry.example/keelson:v1 -o keelson.tar
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

func main() {
	tag := flag.String("tag", "localhost/keelson:dev", "the image's `name:tag`, beginning with a registry's host")
	out := flag.String("o", "keelson.tar", "the archive to write")
	arch := flag.String("arch", runtime.GOARCH, "the architecture, as Go names it")
	binary := flag.String("binary", "", "a static keelson for Linux to pack, instead of building one")
	flag.Parse()
	if err := run(*tag, *out, *arch, *binary); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(tag, out, arch, binary string) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: see -help", flag.Arg(0))
	}
	name, err := parseReference(tag)
	if err != nil {
		return err
	}
	var program []byte
	if binary == "" {
		program, err = build(arch)
	} else {
		program, err = os.ReadFile(binary)
	}
	if err != nil {
		return err
	}
	archive, err := pack(program, arch, withLevels(name)...)
	if err != nil {
		return err
	}
	return os.WriteFile(out, archive, 0o644)
}

func build(arch string) (program []byte, err error) {
	dir, err := os.MkdirTemp("", "keelson-image")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	binary := filepath.Join(dir, "keelson")
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "github.com/keelson/keelson/cmd/keelson")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("build keelson: %w", err)
	}
	return os.ReadFile(binary)
}
