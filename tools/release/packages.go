package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"testing/fstest"
)

var (
	//go:embed keelson.service
	unit []byte
	//go:embed keelson.default
	defaults []byte
)

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// tarball packs the files and the folders above them. All belong to root, and the same files give the same bytes.
func tarball(files ...file) ([]byte, error) {
	tree := fstest.MapFS{}
	for _, f := range files {
		tree[f.name] = &fstest.MapFile{Data: f.content, Mode: f.mode}
		for dir := path.Dir(f.name); dir != "."; dir = path.Dir(dir) {
			tree[dir] = &fstest.MapFile{Mode: fs.ModeDir | 0o755}
		}
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	err := errors.Join(archive.AddFS(tree), archive.Close(), zipper.Close())
	return packed.Bytes(), err
}

// debianPackage installs the program and a service that is off until someone enables it. Removing it keeps the data.
func debianPackage(version, arch string, program, license []byte) ([]byte, error) {
	// To dpkg a tilde, not a hyphen, marks what comes before a release.
	description := fmt.Sprintf(`Package: keelson
Version: %s
Architecture: %s
Maintainer: Keelson maintainers
Installed-Size: %d
Section: admin
Priority: optional
Description: Kubernetes store and API server in one binary
 Keelson takes the place of etcd and kube-apiserver.
`, strings.Replace(version, "-", "~", 1), arch, len(program)/1024)
	control, errControl := tarball(
		file{"control", 0o644, []byte(description)},
		file{"conffiles", 0o644, []byte("/etc/default/keelson\n")},
		file{"postinst", 0o755, whereSystemdRuns("systemctl daemon-reload && systemctl try-restart keelson")},
		file{"prerm", 0o755, whereSystemdRuns(`[ "$1" != remove ] || systemctl disable --now keelson`)})
	data, errData := tarball(
		file{"usr/bin/keelson", 0o755, program},
		file{"usr/lib/systemd/system/keelson.service", 0o644, unit},
		file{"usr/share/doc/keelson/copyright", 0o644, license},
		file{"etc/default/keelson", 0o644, defaults})

	deb := []byte("!<arch>\n")
	for _, member := range []file{{"debian-binary", 0o644, []byte("2.0\n")}, {"control.tar.gz", 0o644, control}, {"data.tar.gz", 0o644, data}} {
		deb = fmt.Appendf(deb, "%-16s%-12d%-6d%-6d%-8o%-10d`\n", member.name, 0, 0, 0, uint32(member.mode), len(member.content))
		if deb = append(deb, member.content...); len(deb)%2 == 1 {
			deb = append(deb, '\n')
		}
	}
	return deb, errors.Join(errControl, errData)
}

func whereSystemdRuns(command string) []byte {
	return []byte("#!/bin/sh\n[ -d /run/systemd/system ] || exit 0\n" + command + "\n")
}
