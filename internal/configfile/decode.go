package configfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/yaml"
)

// ErrEmpty says that a file has no document.
var ErrEmpty = errors.New("the file is empty")

// Warn is told of each part of a file that is passed over, as kube-apiserver passes over it.
type Warn func(warning string)

// WarnOf logs the warnings about a file. The logger may be nil.
func WarnOf(path string, logger *slog.Logger) Warn {
	return func(warning string) {
		cmp.Or(logger, slog.Default()).Warn("part of a file is ignored", "path", path, "part", warning)
	}
}

// JSON returns the first document of a YAML or JSON file that isn't empty. It refuses repeated keys.
func JSON(content []byte, warn Warn) ([]byte, error) { return firstDocument(content, true, warn) }

// LenientJSON is JSON for a file in which the last of a repeated key counts.
func LenientJSON(content []byte, warn Warn) ([]byte, error) {
	document, err := JSON(content, warn)
	if repeated, ok := errors.AsType[*yamlv2.TypeError](err); ok {
		warn(strings.Join(repeated.Errors, "; "))
		return firstDocument(content, false, warn)
	}
	return document, err
}

func firstDocument(content []byte, strict bool, warn Warn) ([]byte, error) {
	found, err := documents(content, strict)
	if len(found) == 0 {
		return nil, cmp.Or(err, ErrEmpty)
	}
	if len(found) > 1 || err != nil {
		warn("all that follows the first document")
	}
	return found[0], nil
}

// documents returns those of a YAML or JSON file that aren't empty, as JSON. With an error come those before it.
func documents(content []byte, strict bool) (found [][]byte, err error) {
	decoder := yamlv2.NewDecoder(bytes.NewReader(content))
	decoder.SetStrict(strict)
	for {
		var document any
		switch err := decoder.Decode(&document); {
		case err == io.EOF:
			return found, nil
		case err != nil:
			return found, err
		case document == nil:
			continue
		}
		text, err := yamlv2.Marshal(document)
		if err == nil {
			text, err = yaml.YAMLToJSON(text)
		}
		if err != nil {
			return found, err
		}
		found = append(found, text)
	}
}

// Decode returns a versioned file in its internal form, with defaults. It refuses unknown and repeated fields.
func Decode[T any](content []byte, install func(*runtime.Scheme), warn Warn) (*T, error) {
	document, err := JSON(content, warn)
	if err != nil {
		return nil, err
	}
	value, err := decode[T](document, install, "")
	if err != nil {
		return nil, err
	}
	return value, nil
}

// DecodeLeniently is Decode for a file that may have unknown and repeated fields, and may leave out its kind.
func DecodeLeniently[T any](content []byte, install func(*runtime.Scheme), warn Warn) (*T, error) {
	document, err := LenientJSON(content, warn)
	if err != nil {
		return nil, err
	}
	value, err := decode[T](document, install, reflect.TypeFor[T]().Name())
	if warnings, ok := runtime.AsStrictDecodingError(err); ok && value != nil {
		for _, warning := range warnings.Errors() {
			warn(warning.Error())
		}
		return value, nil
	}
	return value, err
}

// decode returns a value even with the error for its unknown fields.
func decode[T any](document []byte, install func(*runtime.Scheme), defaultKind string) (*T, error) {
	wanted := reflect.TypeFor[T]().Name()
	claimed := metav1.TypeMeta{Kind: defaultKind}
	// The library's own complaint about these would quote the file.
	if json.Unmarshal(document, &claimed) != nil || claimed.Kind == "" || claimed.APIVersion == "" {
		return nil, fmt.Errorf("apiVersion and kind are required: the file must hold one %s", wanted)
	}
	scheme := runtime.NewScheme()
	install(scheme)
	decoded, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDecoder().Decode(document, &schema.GroupVersionKind{Kind: defaultKind}, nil)
	if value, ok := any(decoded).(*T); ok && (err == nil || runtime.IsStrictDecodingError(err)) {
		return value, err
	}
	if err == nil || runtime.IsNotRegisteredError(err) {
		err = fmt.Errorf("apiVersion %q and kind %q are not those of a known %s", claimed.APIVersion, claimed.Kind, wanted)
	}
	return nil, err
}
