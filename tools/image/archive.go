package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// A reference names an image in full, since containerd and Docker complete a short name differently.
type reference struct{ repository, tag string }

func (r reference) String() string { return r.repository + ":" + r.tag }

func parseReference(text string) (reference, error) {
	const host, path, tag = `(?:localhost|[\w-]+(?:\.[\w-]+)+)(?::\d+)?`, `(?:/[a-z0-9]+(?:[._-]+[a-z0-9]+)*)+`, `\w[\w.-]{0,127}`
	parts := regexp.MustCompile(`^(` + host + path + `):(` + tag + `)$`).FindStringSubmatch(text)
	if parts == nil {
		return reference{}, fmt.Errorf("-tag %q needs a host, a name and a tag, as in registry.example/keelson:v1", text)
	}
	return reference{parts[1], parts[2]}, nil
}

// These are the parts of the OCI image specification that images of one layer need.
type (
	descriptor struct {
		MediaType   string            `json:"mediaType"`
		Digest      string            `json:"digest"`
		Size        int               `json:"size"`
		Annotations map[string]string `json:"annotations,omitempty"`
	}
	configuration struct {
		OS           string         `json:"os"`
		Architecture string         `json:"architecture"`
		Process      process        `json:"config"`
		RootFS       rootDescriptor `json:"rootfs"`
	}
	process        struct{ Env, Entrypoint []string }
	rootDescriptor struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	}
	manifest struct {
		SchemaVersion int          `json:"schemaVersion"`
		MediaType     string       `json:"mediaType"`
		Config        descriptor   `json:"config"`
		Layers        []descriptor `json:"layers"`
	}
	index struct {
		SchemaVersion int          `json:"schemaVersion"`
		Manifests     []descriptor `json:"manifests"`
	}
	dockerManifest struct {
		Config           string
		RepoTags, Layers []string
	}
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

func (d descriptor) path() string { return "blobs/" + strings.Replace(d.Digest, ":", "/", 1) }

// A layout collects the files of an archive, and the errors on the way.
type layout struct {
	entries []entry
	err     error
}

func (l *layout) encode(document any) []byte {
	encoded, err := json.Marshal(document)
	l.err = errors.Join(l.err, err)
	return encoded
}

func (l *layout) add(name string, content []byte) {
	l.entries = append(l.entries, file(name, 0o644, content))
}

func (l *layout) addBlob(mediaType string, content []byte) descriptor {
	d := descriptor{MediaType: mediaType, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(content)), Size: len(content)}
	l.add(d.path(), content)
	return d
}

// A variant is one image of the program. The variants in an archive share their one layer.
type variant struct {
	name reference
	// level is the API level that it serves, or zero to leave that open.
	level level.Level
}

// pack leaves the layer uncompressed: loading is quicker so, and a push compresses it.
func pack(program []byte, arch string, variants ...variant) ([]byte, error) {
	var root, archive bytes.Buffer
	l := &layout{entries: []entry{folder("blobs/", 0o755), folder("blobs/sha256/", 0o755)}}
	l.err = writeTar(&root, rootFilesystem(program))
	layer := l.addBlob("application/vnd.oci.image.layer.v1.tar", root.Bytes())
	var images []descriptor
	var forDocker []dockerManifest
	for _, v := range variants {
		env := []string{"PATH=/usr/local/bin"}
		if v.level != 0 {
			env = append(env, level.Variable+"="+v.level.String())
		}
		config := l.addBlob("application/vnd.oci.image.config.v1+json", l.encode(configuration{
			OS: "linux", Architecture: arch,
			Process: process{Env: env, Entrypoint: []string{"/" + binDir + "keelson"}},
			RootFS:  rootDescriptor{Type: "layers", DiffIDs: []string{layer.Digest}},
		}))
		image := l.addBlob(manifestType, l.encode(manifest{SchemaVersion: 2, MediaType: manifestType, Config: config, Layers: []descriptor{layer}}))
		image.Annotations = map[string]string{"io.containerd.image.name": v.name.String(), "org.opencontainers.image.ref.name": v.name.tag}
		images = append(images, image)
		forDocker = append(forDocker, dockerManifest{Config: config.path(), RepoTags: []string{v.name.String()}, Layers: []string{layer.path()}})
	}
	l.add("oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`))
	l.add("index.json", l.encode(index{SchemaVersion: 2, Manifests: images}))
	l.add("manifest.json", l.encode(forDocker))
	err := errors.Join(l.err, writeTar(&archive, l.entries))
	return archive.Bytes(), err
}

// withLevels returns the image that leaves the level open, and one for each level, tagged as in v1.2.3-k8s1.36.
func withLevels(name reference) []variant {
	variants := []variant{{name: name}}
	for _, l := range level.All() {
		variants = append(variants, variant{reference{name.repository, name.tag + "-k8s" + l.String()}, l})
	}
	return variants
}
