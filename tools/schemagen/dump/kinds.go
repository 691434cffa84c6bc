//go:build generated

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const metaPackage = "k8s.io/apimachinery/pkg/apis/meta/v1"

type groupVersionKind struct {
	Group   string `json:"group"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
}

// A registration is what a package's register.go says. Reading it spares compiling every version of every group.
type registration struct {
	group, version string
	source         string
}

// registrations are keyed by import path.
type registrations map[string]registration

var groupName = regexp.MustCompile(`GroupName = "(.*)"`)

func registeredVersions() (registrations, error) {
	list, err := exec.Command("go", "list", "-find", "-f", "{{.ImportPath}} {{.Dir}}", "k8s.io/api/...",
		"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/...", "k8s.io/kube-aggregator/pkg/apis/apiregistration/...").Output()
	if err != nil {
		return nil, fmt.Errorf("list the API packages: %w", err)
	}
	found := registrations{}
	for line := range strings.Lines(string(list)) {
		importPath, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		version := path.Base(importPath)
		if !strings.HasPrefix(version, "v1") && !strings.HasPrefix(version, "v2") {
			continue
		}
		source, err := os.ReadFile(filepath.Join(dir, "register.go"))
		if err != nil {
			return nil, err
		}
		found[importPath] = registration{string(groupName.FindSubmatch(source)[1]), version, string(source)}
	}
	return found, nil
}

// kindsOf lists the names under which a server knows a Go type.
func (r registrations) kindsOf(goName string) []groupVersionKind {
	dot := strings.LastIndex(goName, ".")
	importPath, kind := goName[:dot], goName[dot+1:]
	if own, ok := r[importPath]; ok && strings.Contains(own.source, "&"+kind+"{}") {
		return []groupVersionKind{{own.group, kind, own.version}}
	}
	if importPath != metaPackage {
		return nil
	}
	switch kind {
	case "Status", "APIVersions", "APIGroupList", "APIGroup", "APIResourceList":
		return []groupVersionKind{{"", kind, "v1"}}
	case "DeleteOptions", "WatchEvent":
		return r.inEveryVersion(kind)
	}
	return nil
}

func (r registrations) inEveryVersion(kind string) []groupVersionKind {
	var kinds []groupVersionKind
	for _, each := range r {
		// Discovery's own types are in no scheme that routes use.
		if strings.Contains(each.source, "AddToGroupVersion(") && each.group != "apidiscovery.k8s.io" {
			kinds = append(kinds, groupVersionKind{each.group, kind, each.version})
		}
	}
	slices.SortFunc(kinds, func(a, b groupVersionKind) int {
		return cmp.Compare(a.Group+"/"+a.Version+",", b.Group+"/"+b.Version+",")
	})
	return kinds
}
