package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/snapshot"
)

func newSnapshotStatusCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "status FILE",
		Short:   "Check a snapshot, and print its hash, revision, number of keys, size and version",
		Example: "  keelson snapshot status nightly.db --write-out table",
		Args:    oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := snapshot.Inspect(args[0])
			if err != nil {
				return err
			}
			text, err := formatSnapshotStatus(status, format)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&format, "write-out", "w", "simple", "`format` of the output: simple, table, json or fields")
	return cmd
}

// formatSnapshotStatus prints as etcdutl does, since scripts read it.
func formatSnapshotStatus(s snapshot.Status, format string) (string, error) {
	cells := []string{fmt.Sprintf("%x", s.Hash), fmt.Sprint(s.Revision), fmt.Sprint(s.TotalKey), humanize.Bytes(uint64(s.TotalSize)), s.Version}
	switch format {
	case "simple":
		return strings.Join(cells, ", "), nil
	case "fields":
		return fmt.Sprintf("\"Hash\" : %d\n\"Revision\" : %d\n\"Keys\" : %d\n\"Size\" : %d\n\"Version\" : %s", s.Hash, s.Revision, s.TotalKey, s.TotalSize, s.Version), nil
	case "json":
		text, err := json.Marshal(s)
		return string(text), err
	case "table":
		titles := []string{"HASH", "REVISION", "TOTAL KEYS", "TOTAL SIZE", "VERSION"}
		rules := make([]string, len(titles))
		for i, title := range titles {
			width := max(len(title), len(cells[i]))
			rules[i] = strings.Repeat("─", width+2)
			titles[i] = fmt.Sprintf(" %-*s ", width, strings.Repeat(" ", (width-len(title))/2)+title)
			cells[i] = fmt.Sprintf(" %*s ", width, cells[i])
		}
		return fmt.Sprintf("┌%s┐\n│%s│\n├%s┤\n│%s│\n└%s┘", strings.Join(rules, "┬"), strings.Join(titles, "│"), strings.Join(rules, "┼"), strings.Join(cells, "│"), strings.Join(rules, "┴")), nil
	}
	return "", fmt.Errorf("--write-out is %q: use simple, table, json or fields", format)
}
