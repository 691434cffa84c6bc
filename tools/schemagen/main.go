// Command schemagen writes the tables that say what each API level has. It reads the facts out of
// the Go modules of one Kubernetes release for each level, and compiles none of them. Only the flags come from the built kube-apiserver.
//
// Run it with `go generate ./internal/kube/model/level`.
package main

import (
	"log"
	"os"
	"path/filepath"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: schemagen DIRECTORY, where DIRECTORY is that of package level")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(dir string) error {
	releases, err := readReleases(filepath.Join(dir, "releases.txt"))
	if err != nil {
		return err
	}
	for file, table := range map[string]func([]release) (string, error){
		"gates.tsv":       gateTable,
		"plugins.tsv":     pluginTable,
		"flags.tsv":       flagTable,
		"resources.tsv":   byLevel(release.resourceNames),
		"definitions.tsv": byLevel(release.definitions),
		"roles.tsv":       byLevel(release.roles),
	} {
		text, err := table(releases)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
