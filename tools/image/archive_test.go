package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"
)

// untar returns each file's content, and each link's target after an arrow.
func untar(t *testing.T, archive []byte) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		} else if err != nil {
			t.Fatal(err)
		}
		if files[header.Name], err = io.ReadAll(r); err != nil {
			t.Fatal(err)
		}
		if header.Linkname != "" {
			files[header.Name] = []byte("-> " + header.Linkname)
		}
	}
}

func decode[T any](t *testing.T, encoded []byte) (document T) {
	t.Helper()
	if err := json.Unmarshal(encoded, &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func TestArchiveLeadsToTheProgram(t *testing.T) {
	archive, err := pack([]byte("the program"), "arm64", withLevels(reference{"localhost/keelson", "v1"})...)
	if err != nil {
		t.Fatal(err)
	}
	files := untar(t, archive)
	blob := func(d descriptor) []byte {
		content := files[d.path()]
		if len(content) != d.Size || fmt.Sprintf("sha256:%x", sha256.Sum256(content)) != d.Digest {
			t.Fatalf("the blob doesn't match %+v", d)
		}
		return content
	}
	image := decode[manifest](t, blob(decode[index](t, files["index.json"]).Manifests[0]))
	if docker := decode[[]dockerManifest](t, files["manifest.json"])[0]; docker.Config != image.Config.path() || docker.RepoTags[0] != "localhost/keelson:v1" {
		t.Errorf("Docker is told of another image: %+v", docker)
	}
	for i, want := range map[int]string{0: "v1 [PATH=/usr/local/bin]", 3: "v1-k8s1.36 [PATH=/usr/local/bin KEELSON_API_LEVEL=1.36]"} {
		tagged := decode[index](t, files["index.json"]).Manifests[i]
		env := decode[configuration](t, blob(decode[manifest](t, blob(tagged)).Config)).Process.Env
		if got := fmt.Sprint(tagged.Annotations["org.opencontainers.image.ref.name"], " ", env); got != want {
			t.Errorf("got the image %s, want %s", got, want)
		}
	}
	root := untar(t, blob(image.Layers[0]))
	if entrypoint := decode[configuration](t, blob(image.Config)).Process.Entrypoint[0]; string(root[entrypoint[1:]]) != "the program" {
		t.Errorf("the entrypoint %s isn't the program", entrypoint)
	}
	for _, name := range []string{"etcd", "etcdutl", "kube-apiserver"} {
		if got := string(root[binDir+name]); got != "-> keelson" {
			t.Errorf("%s is %q", name, got)
		}
	}
	if !x509.NewCertPool().AppendCertsFromPEM(root["etc/ssl/certs/ca-certificates.crt"]) {
		t.Error("the image trusts no public root")
	}
}

func TestReferences(t *testing.T) {
	for text, valid := range map[string]bool{
		"localhost/keelson:dev": true, "registry.example:5000/team/etcd:3.6.5-0": true,
		"keelson:v1": false, "team/keelson:v1": false, "localhost/keelson": false, "localhost/Keelson:v1": false, "localhost/keelson:v1\n": false,
	} {
		if name, err := parseReference(text); (err == nil) != valid || valid && name.String() != text {
			t.Errorf("%q gave %v, %v", text, name, err)
		}
	}
}
