// Package manifest loads files and folders of Kubernetes objects into a plane, for tests.
//   - Every file is read before anything is created, and an error names the file and the line.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// A Source is a file or a folder of manifests.
type Source struct {
	Path string
	// OnlyCRDs skips other objects.
	OnlyCRDs bool
}

// A position is a line of a file.
type position struct {
	file string
	line int
}

func (p position) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", p.file, p.line, fmt.Errorf(format, args...))
}

// A Manifest is one object, and where it begins.
type Manifest struct {
	position
	*unstructured.Unstructured
}

func (m Manifest) is(group, kind string) bool {
	gvk := m.GroupVersionKind()
	return gvk.Group == group && gvk.Kind == kind
}

func (m Manifest) isCRD() bool { return m.is("apiextensions.k8s.io", "CustomResourceDefinition") }

func (m Manifest) isWebhookConfiguration() bool {
	const group = "admissionregistration.k8s.io"
	return m.is(group, "MutatingWebhookConfiguration") || m.is(group, "ValidatingWebhookConfiguration")
}

// Read returns the objects of all sources, in order.
func Read(sources []Source) (all []Manifest, err error) {
	for _, s := range sources {
		manifests, err := s.read()
		if err != nil {
			return nil, err
		}
		all = append(all, manifests...)
	}
	return all, nil
}

func (s Source) read() (all []Manifest, err error) {
	files, err := s.files()
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		manifests, err := readFile(file)
		if err != nil {
			return nil, err
		}
		all = append(all, manifests...)
	}
	wanted := "object"
	if s.OnlyCRDs {
		all, wanted = slices.DeleteFunc(all, func(m Manifest) bool { return !m.isCRD() }), "CustomResourceDefinition"
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s holds no %s (subfolders aren't read)", s.Path, wanted)
	}
	return all, nil
}

func (s Source) files() (files []string, err error) {
	if info, err := os.Stat(s.Path); err != nil || !info.IsDir() {
		return []string{s.Path}, err
	}
	entries, err := os.ReadDir(s.Path)
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		extension := filepath.Ext(name)
		stem := strings.TrimSuffix(name, extension)
		// Editors leave hidden files, and kubebuilder puts its two kustomize files beside the manifests.
		skipped := entry.IsDir() || strings.HasPrefix(name, ".") || stem == "kustomization" || stem == "kustomizeconfig"
		if !skipped && (extension == ".yaml" || extension == ".yml" || extension == ".json") {
			files = append(files, filepath.Join(s.Path, entry.Name()))
		}
	}
	return files, err
}

func readFile(file string) ([]Manifest, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(text) {
		return nil, position{file, 1}.errorf("the file is not UTF-8: save it in that encoding")
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if strings.EqualFold(filepath.Ext(file), ".json") {
		return readJSON(file, text)
	}
	return readYAML(file, text)
}

func readJSON(file string, text []byte) (manifests []Manifest, err error) {
	at := func(offset int64) position { return position{file, 1 + bytes.Count(text[:offset], []byte("\n"))} }
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for {
		decoder.More() // It moves to the start of the next value.
		start := at(decoder.InputOffset())
		var object map[string]any
		var syntax *json.SyntaxError
		switch err := decoder.Decode(&object); {
		case err == io.EOF:
			return manifests, nil
		case errors.As(err, &syntax):
			return nil, at(min(syntax.Offset, int64(len(text)))).errorf("%w", err)
		case err != nil:
			return nil, start.errorf("%w", err)
		}
		if manifests, err = appendObject(manifests, start, object); err != nil {
			return nil, err
		}
	}
}

var (
	documentMarker = regexp.MustCompile(`(?m)^(---|\.\.\.)([ \t\r]|$)`)
	preamble       = regexp.MustCompile(`^([ \t\r]*(#.*)?\n)*`)
	yamlErrorLine  = regexp.MustCompile(`(?s)yaml: (?:unmarshal errors:\s*)?line (\d+): (.*)`)
)

func readYAML(file string, text []byte) (manifests []Manifest, err error) {
	line := 1
	for _, document := range documentMarker.Split(string(text), -1) {
		start := position{file, line + strings.Count(preamble.FindString(document), "\n")}
		var object map[string]any
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			if found := yamlErrorLine.FindStringSubmatch(err.Error()); found != nil {
				within, _ := strconv.Atoi(found[1]) // It is all digits.
				return nil, position{file, line + within - 1}.errorf("%s", found[2])
			}
			return nil, start.errorf("%w", err)
		}
		if manifests, err = appendObject(manifests, start, object); err != nil {
			return nil, err
		}
		line += strings.Count(document, "\n")
	}
	return manifests, nil
}

// appendObject adds an object, or the items of a list. An empty document adds nothing.
func appendObject(manifests []Manifest, at position, object map[string]any) (_ []Manifest, err error) {
	m := Manifest{at, &unstructured.Unstructured{Object: object}}
	items, hasItems := object["items"].([]any)
	switch {
	case len(object) == 0:
		return manifests, nil
	case m.GetAPIVersion() == "" || m.GetKind() == "":
		return nil, at.errorf("the object lacks an apiVersion or a kind")
	case !hasItems || !strings.HasSuffix(m.GetKind(), "List") || m.GetName() != "":
		return append(manifests, m), nil
	}
	for _, item := range items {
		object, ok := item.(map[string]any)
		if !ok {
			return nil, at.errorf("an item of the list is no object")
		}
		if manifests, err = appendObject(manifests, at, object); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}
