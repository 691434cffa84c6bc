package main

import (
	"path/filepath"

	"github.com/spf13/cobra"
)

// links are the programs that the binary stands in for when it is started under their names.
var links = map[string]func() *cobra.Command{
	"etcd":           newStoreCommand,
	"etcdutl":        newEtcdutlCommand,
	"kube-apiserver": newAPIServerCommand,
	"keelson":        newRootCommand,
}

// commandFor returns the command that the binary is when it is started as program.
func commandFor(program string) *cobra.Command {
	name := filepath.Base(program)
	if links[name] == nil {
		name = "keelson"
	}
	cmd := links[name]()
	cmd.Use, cmd.SilenceErrors, cmd.SilenceUsage = name, true, true
	endHelpInExamples(cmd)
	return cmd
}
