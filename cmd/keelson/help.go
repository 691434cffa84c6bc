package main

import (
	"strings"

	"github.com/spf13/cobra"
)

// endHelpInExamples moves the examples below the flags, where they stay on the screen.
func endHelpInExamples(root *cobra.Command) {
	const examples = "{{if .HasExample}}\n\nExamples:\n{{.Example}}{{end}}"
	root.SetUsageTemplate(strings.TrimSuffix(strings.Replace(root.UsageTemplate(), examples, "", 1), "\n") + examples + "\n")
	if !root.HasSubCommands() {
		return
	}
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  " + root.Name() + " help snapshot"
		case "completion":
			cmd.Example = "  source <(" + cmd.CommandPath() + " bash)"
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() } // Makes a mistyped shell an error.
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + shell.CommandPath() + " > completion." + shell.Name()
			}
		}
	}
}
