package differ

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/must"
)

type object = map[string]any

// A sample is a manifest. Its status is merged into the stored object and written through that
// subresource, and so is each PART of a further key, `through: {SUBRESOURCE: PART}`.
// With `since: LEVEL` it is left out below that level, and `from: {LEVEL: CHANGE}` adapts it to a level and those above.
type sample struct {
	name     string
	manifest object
	through  map[string]object
	// try holds the changes from testdata/rules, for what no single mutation reaches. Its keys
	// are "create", "update", a subresource, and "SUBRESOURCE again" for after the write there.
	try map[string][]change
	// dryOnly keeps a sample from being stored, where it would act on the others.
	dryOnly bool
	// unchanged keeps a sample from being mutated.
	unchanged bool
	// definition is the CRD that the sample needs, if any.
	definition object
	// id changes whenever the answers may.
	id string
}

func encode(value any) []byte { return must.Get(json.Marshal(value)) }

func decode[V any](data []byte) (value V) {
	must.Do(kjson.Unmarshal(data, &value))
	return value
}

func clone[V any](value V) V { return decode[V](encode(value)) }

func digest(parts ...any) string { return fmt.Sprintf("%.8x", sha256.Sum256(encode(parts))) }

func text(value any, pointer string) string {
	s, _ := lookUp(value, pointer).(string)
	return s
}

func documents(stream string) (found []object) {
	reader := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(stream)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return found
		}
		if manifest := decode[object](must.Get(yaml.ToJSON(must.Get(document, err)))); manifest != nil {
			found = append(found, manifest)
		}
	}
}

func newSample(manifest object) *sample {
	s := &sample{manifest: manifest, through: map[string]object{}}
	s.name = text(manifest, "/kind") + "/" + text(manifest, "/metadata/name")
	parts, _ := manifest["through"].(object)
	for subresource, part := range parts {
		s.through[subresource] = part.(object)
	}
	if status, ok := manifest["status"]; ok {
		s.through["status"] = object{"status": status}
	}
	delete(manifest, "through")
	delete(manifest, "status")
	delete(manifest["metadata"].(object), "namespace")
	s.id = digest(s.manifest, s.through)
	s.manifest = decode[object](bytes.ReplaceAll(encode(manifest), []byte("$namespace"), []byte(s.namespace())))
	return s
}

// tended reports whether a server writes the sample's status by itself, at a time of its choosing.
func (s *sample) tended() bool {
	kind := text(s.manifest, "/kind")
	return kind == "FlowSchema" || kind == "CustomResourceDefinition" || kind == "APIService" && lookUp(s.manifest, "/spec/service") != nil
}

// own tells the samples in testdata from the platform's.
func (s *sample) own() bool { return !strings.HasPrefix(s.name, "platform/") }

// namespace is the sample's own, which its manifest calls $namespace.
func (s *sample) namespace() string { return "n" + s.id }

func readAll(pattern string) (found []object) {
	for _, file := range must.Get(filepath.Glob(filepath.Join("testdata", pattern))) {
		found = append(found, documents(string(must.Get(os.ReadFile(file))))...)
	}
	return found
}

func ownSamples(folder string) (samples []*sample) {
	rules, definitions := readAll("rules/*.yaml"), map[string]object{}
	for _, definition := range readAll("definitions/*.yaml") {
		definitions[definedKind(definition)] = definition
	}
	for _, manifest := range readAll(filepath.Join(folder, "*.yaml")) {
		if manifest = atServedLevel(manifest); manifest == nil {
			continue
		}
		s := newSample(manifest)
		s.definition, s.try = definitions[groupKind(manifest)], map[string][]change{}
		for _, file := range rules {
			for step, changes := range decode[map[string][]change](encode(file[s.name])) {
				s.try[step] = append(s.try[step], changes...)
			}
		}
		samples = append(samples, s)
	}
	return samples
}

// atServedLevel returns nil for a sample that is newer than the level.
func atServedLevel(manifest object) object {
	for _, l := range level.All() {
		if l > harness.Level() && manifest["since"] == l.String() {
			return nil
		}
		if adapted, ok := lookUp(manifest, "/from/"+l.String()).(object); ok && l <= harness.Level() {
			manifest = change(adapted).on(manifest)
		}
	}
	return change{"/since": nil, "/from": nil}.on(manifest)
}

func groupKind(manifest object) string {
	group, _, _ := strings.Cut(text(manifest, "/apiVersion"), "/")
	return group + "/" + text(manifest, "/kind")
}

func definedKind(definition object) string {
	return text(definition, "/spec/group") + "/" + text(definition, "/spec/names/kind")
}

func platformSamples(t *testing.T) (samples []*sample) {
	definitions := map[string]object{}
	for _, file := range harness.Platform(t) {
		for _, manifest := range documents(file.YAML) {
			s := newSample(manifest)
			s.name = "platform/" + s.name
			clear(s.through)
			kind := text(manifest, "/kind")
			s.definition = definitions[groupKind(manifest)]
			s.dryOnly = slices.Contains([]string{"CustomResourceDefinition", "APIService", "Namespace", "StorageClass", "IngressClass",
				"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}, kind)
			if kind == "CustomResourceDefinition" {
				definitions[definedKind(manifest)] = clone(manifest)
				s.unchanged = true // They run to a megabyte each. The samples in testdata have the same fields.
			}
			samples = append(samples, s)
		}
	}
	return samples
}
