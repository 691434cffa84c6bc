package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/shell"
)

func newEnvtestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "envtest DIR",
		Short: "Make the links that controller-runtime's envtest looks for",
		Long: `Link this binary into DIR as etcd and kube-apiserver, and print the line that points envtest there.
If kubectl is on the PATH, it is linked too.

As with kube-apiserver, no controllers run. ` + controllersVariable + `=all turns on garbage collection,
namespace deletion and the other housekeeping.`,
		Example: `  eval "$(keelson envtest bin/envtest)"
  go test ./...`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one directory for the links, as in: keelson envtest bin/envtest")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if err := linkForEnvtest(dir); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "export KUBEBUILDER_ASSETS=%s\n", shell.Quote(dir))
			return err
		},
	}
}

func linkForEnvtest(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	programs := []string{filepath.Join(dir, "etcd"), filepath.Join(dir, "kube-apiserver")}
	for _, path := range programs {
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSymlink {
			return fmt.Errorf("%q exists and is no link: remove it, or choose another directory", path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, path := range programs {
		if err := relink(self, path); err != nil {
			return err
		}
	}
	link := filepath.Join(dir, "kubectl")
	kubectl, err := exec.LookPath("kubectl")
	if _, missing := os.Stat(link); err != nil || missing == nil {
		return nil // Few suites use kubectl.
	}
	return relink(kubectl, link)
}

// relink replaces a link in one step, since other tests may be starting from it.
func relink(target, link string) error {
	staged := link + "." + strconv.Itoa(os.Getpid())
	if err := os.Symlink(target, staged); err != nil {
		return err
	}
	return os.Rename(staged, link)
}
