// Command schemagen writes the OpenAPI definitions of the API level that Keelson
// serves. The level is the version of k8s.io/api in this module's go.mod.
//
// Run it with `go generate ./internal/kube/model/level`.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// served lists the folders of k8s.io/api that the level serves by default.
const served = `admissionregistration/v1 apps/v1 authentication/v1 authorization/v1 autoscaling/v1 autoscaling/v2
	batch/v1 certificates/v1 coordination/v1 core/v1 discovery/v1 events/v1 flowcontrol/v1 networking/v1 node/v1
	policy/v1 rbac/v1 resource/v1 scheduling/v1 storage/v1`

var otherPackages = []string{
	// Not served. Its aliases take the enums off two v1 types, as they do in kube-apiserver's own schemas.
	"k8s.io/api/admissionregistration/v1beta1",
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1",
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1",
	"k8s.io/apimachinery/pkg/api/resource",
	"k8s.io/apimachinery/pkg/apis/meta/v1",
	"k8s.io/apimachinery/pkg/runtime",
	"k8s.io/apimachinery/pkg/util/intstr",
	"k8s.io/apimachinery/pkg/version",
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: schemagen OUTPUT")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// generate takes two steps, because openapi-gen writes Go code and only running that code yields the schemas.
func generate(output string) error {
	const code = "zz_definitions.go"
	defer func() { _ = os.Remove(filepath.Join("dump", code)) }()
	args := []string{"tool", "openapi-gen", "--output-dir=dump", "--output-pkg=main", "--output-file=" + code, "--report-filename=" + os.DevNull}
	for folder := range strings.FieldsSeq(served) {
		args = append(args, "k8s.io/api/"+folder)
	}
	if err := runGo(append(args, otherPackages...)...); err != nil {
		return err
	}
	return runGo("run", "-tags=generated", "-gcflags=-N -l", "./dump", output)
}

func runGo(args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("go %s: %w", args[0], err)
	}
	return nil
}
