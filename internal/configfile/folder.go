package configfile

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Document is one of those in a YAML or JSON file.
type Document struct {
	// File is the name within the folder.
	File string
	JSON []byte
}

// FollowFolder is Follow for the documents in a folder's .yaml, .yml and .json files, in the order of their names.
func FollowFolder[T any](folder string, logger *slog.Logger, parse func([]Document) (T, error)) (current func() T, err error) {
	list := func() (paths []string, err error) {
		entries, err := os.ReadDir(folder)
		for _, entry := range entries {
			if !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name()))) {
				paths = append(paths, filepath.Join(folder, entry.Name()))
			}
		}
		return paths, err
	}
	return followListed(folder, list, logger, func(paths []string, contents [][]byte) (none T, err error) {
		var all []Document
		for i, content := range contents {
			found, err := documents(content, true)
			if err != nil {
				return none, fmt.Errorf("%s: %w", filepath.Base(paths[i]), err)
			}
			for _, document := range found {
				all = append(all, Document{filepath.Base(paths[i]), document})
			}
		}
		return parse(all)
	})
}
