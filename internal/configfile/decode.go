package configfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	yamlv2 "go.yaml.in/yaml/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/yaml"
)

// JSON returns the one document of a YAML or JSON file.
func JSON(content []byte) ([]byte, error) {
	switch found, err := documents(content); {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, errors.New("the file is empty")
	case len(found) > 1:
		return nil, errors.New("the file has several documents: merge them into one")
	default:
		return found[0], nil
	}
}

// documents returns those of a YAML or JSON file that aren't empty, as JSON.
func documents(content []byte) (found [][]byte, err error) {
	decoder := yamlv2.NewDecoder(bytes.NewReader(content))
	decoder.SetStrict(true)
	for {
		var document any
		switch err := decoder.Decode(&document); {
		case err == io.EOF:
			return found, nil
		case err != nil:
			return nil, err
		case document == nil:
			continue
		}
		text, err := yamlv2.Marshal(document)
		if err == nil {
			text, err = yaml.YAMLToJSON(text)
		}
		if err != nil {
			return nil, err
		}
		found = append(found, text)
	}
}

// Decode returns a versioned file in its internal form, with defaults. It refuses unknown and repeated fields.
func Decode[T any](content []byte, install func(*runtime.Scheme)) (*T, error) {
	document, err := JSON(content)
	if err != nil {
		return nil, err
	}
	wanted := reflect.TypeFor[T]().Name()
	var claimed metav1.TypeMeta
	// The library's own complaint about these would quote the file.
	if json.Unmarshal(document, &claimed) != nil || claimed.Kind == "" || claimed.APIVersion == "" {
		return nil, fmt.Errorf("apiVersion and kind are required: the file must hold one %s", wanted)
	}
	scheme := runtime.NewScheme()
	install(scheme)
	decoded, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDecoder().Decode(document, nil, nil)
	if value, ok := any(decoded).(*T); ok && err == nil {
		return value, nil
	}
	if err == nil || runtime.IsNotRegisteredError(err) {
		err = fmt.Errorf("apiVersion %q and kind %q are not those of a known %s", claimed.APIVersion, claimed.Kind, wanted)
	}
	return nil, err
}
