package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A release is the Kubernetes release whose facts a level takes.
type release struct{ minor, patch int }

func readReleases(file string) (releases []release, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	for version := range strings.FieldsSeq(string(text)) {
		var r release
		if _, err := fmt.Sscanf(version, "1.%d.%d", &r.minor, &r.patch); err != nil {
			return nil, fmt.Errorf("%s: %q is no release such as 1.37.2", file, version)
		}
		releases = append(releases, r)
	}
	return releases, nil
}

// moduleDirs holds the directory of each module that has been downloaded.
var moduleDirs = map[string]string{}

// read returns a file of the release. Its path starts with the module's name below k8s.io.
func (r release) read(path string) (string, error) {
	name, inside, _ := strings.Cut(path, "/")
	module := fmt.Sprintf("k8s.io/%s@v0.%d.%d", name, r.minor, r.patch)
	if name == "kubernetes" {
		module = strings.Replace(module, "@v0", "@v1", 1)
	}
	if moduleDirs[module] == "" {
		download := exec.Command("go", "mod", "download", "-json", module)
		download.Dir = os.TempDir() // Outside a module, so that no go.sum changes.
		out, err := download.Output()
		var found struct{ Dir string }
		if err == nil {
			err = json.Unmarshal(out, &found)
		}
		if err != nil {
			return "", fmt.Errorf("download %s: %w: %s", module, err, out)
		}
		moduleDirs[module] = found.Dir
	}
	text, err := os.ReadFile(filepath.Join(moduleDirs[module], inside))
	return string(text), err
}

func (r release) level() string { return fmt.Sprintf("1.%d", r.minor) }
