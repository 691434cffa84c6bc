package keelsontest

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

// A source is a file or a folder of manifests.
type source struct {
	path     string
	onlyCRDs bool
}

// A position is a line of a file.
type position struct {
	file string
	line int
}

func (p position) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", p.file, p.line, fmt.Errorf(format, args...))
}

// A manifest is one object, and where it begins.
type manifest struct {
	position
	*unstructured.Unstructured
}

func (m manifest) is(group, kind string) bool {
	gvk := m.GroupVersionKind()
	return gvk.Group == group && gvk.Kind == kind
}

func (m manifest) isCRD() bool { return m.is("apiextensions.k8s.io", "CustomResourceDefinition") }

func (m manifest) isWebhookConfiguration() bool {
	const group = "admissionregistration.k8s.io"
	return m.is(group, "MutatingWebhookConfiguration") || m.is(group, "ValidatingWebhookConfiguration")
}

func readSources(sources []source) (all []manifest, err error) {
	for _, s := range sources {
		manifests, err := s.read()
		if err != nil {
			return nil, err
		}
		all = append(all, manifests...)
	}
	return all, nil
}

func (s source) read() (all []manifest, err error) {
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
	if s.onlyCRDs {
		all, wanted = slices.DeleteFunc(all, func(m manifest) bool { return !m.isCRD() }), "CustomResourceDefinition"
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s holds no %s (subfolders aren't read)", s.path, wanted)
	}
	return all, nil
}

func (s source) files() (files []string, err error) {
	if info, err := os.Stat(s.path); err != nil || !info.IsDir() {
		return []string{s.path}, err
	}
	entries, err := os.ReadDir(s.path)
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		extension := filepath.Ext(name)
		stem := strings.TrimSuffix(name, extension)
		// Editors leave hidden files, and kubebuilder puts its two kustomize files beside the manifests.
		skipped := entry.IsDir() || strings.HasPrefix(name, ".") || stem == "kustomization" || stem == "kustomizeconfig"
		if !skipped && (extension == ".yaml" || extension == ".yml" || extension == ".json") {
			files = append(files, filepath.Join(s.path, entry.Name()))
		}
	}
	return files, err
}

func readFile(file string) ([]manifest, error) {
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

func readJSON(file string, text []byte) (manifests []manifest, err error) {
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

func readYAML(file string, text []byte) (manifests []manifest, err error) {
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
func appendObject(manifests []manifest, at position, object map[string]any) (_ []manifest, err error) {
	m := manifest{at, &unstructured.Unstructured{Object: object}}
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
