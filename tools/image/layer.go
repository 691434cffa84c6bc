package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const binDir = "usr/local/bin/"

// An entry is a member of a tar archive.
type entry struct {
	tar.Header
	content []byte
}

func folder(name string, mode int64) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

func file(name string, mode int64, content []byte) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}, content}
}

func link(name, target string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

func writeTar(w io.Writer, entries []entry) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		e.ModTime = time.Unix(0, 0)
		if err := archive.WriteHeader(&e.Header); err != nil {
			return err
		}
		if _, err := archive.Write(e.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// rootFilesystem is all that the image holds. The programs are where etcd's and kube-apiserver's own images have them.
func rootFilesystem(program []byte) []entry {
	return []entry{
		folder("etc/", 0o755), folder("etc/ssl/", 0o755), folder("etc/ssl/certs/", 0o755),
		file("etc/ssl/certs/ca-certificates.crt", 0o644, publicRoots()),
		folder("tmp/", 0o1777),
		folder("usr/", 0o755), folder("usr/local/", 0o755), folder(binDir, 0o755),
		file(binDir+"keelson", 0o755, program),
		link(binDir+"etcd", "keelson"), link(binDir+"etcdutl", "keelson"), link(binDir+"kube-apiserver", "keelson"),
	}
}

// publicRoots are Mozilla's, for object stores and OIDC issuers. PEM can't say that a root is trusted only in part, so such a one is left out.
func publicRoots() []byte {
	var roots bytes.Buffer
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}))
		}
	}
	return roots.Bytes()
}
