// Package manifests prints what installs the operator. The CRDs are generated from package api.
//   - What it prints depends only on its arguments: it reads no cluster.
package manifests

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/template"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

//go:embed operator.yaml crds/*.yaml
var files embed.FS

// Write prints the CRDs, the RBAC rules and a Deployment that runs image in namespace.
func Write(to io.Writer, image, namespace string) error {
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return fmt.Errorf("--namespace %q: %s", namespace, problems[0])
	}
	if image == "" || strings.ContainsFunc(image, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII || r == '$' }) {
		return errors.New("--image must name Keelson's image, as in registry.example/keelson:v1.0.0")
	}
	crds, err := files.ReadDir("crds")
	if err != nil {
		return err
	}
	for _, crd := range crds {
		text, err := files.ReadFile("crds/" + crd.Name())
		if err != nil {
			return err
		}
		if _, err := to.Write(text); err != nil {
			return err
		}
	}
	operator, err := template.ParseFS(files, "operator.yaml")
	if err != nil {
		return err
	}
	return operator.Execute(to, struct{ Image, Namespace string }{image, namespace})
}
