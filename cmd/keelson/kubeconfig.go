package main

import (
	"errors"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/up"
)

func newKubeconfigCommand() *cobra.Command {
	var client up.Client
	var dir string
	cmd := &cobra.Command{
		Use:   "kubeconfig USER",
		Short: "Print a kubeconfig for a user of a plane",
		Long: `Print a kubeconfig with a new certificate of the plane's authority, for a person or a program.
The user may do what roles allow. A certificate can't be revoked, so keep --ttl short for people.`,
		Example: `  keelson kubeconfig ann --group developers --ttl 720h > ann.kubeconfig
  keelson kubeconfig system:kube-scheduler > scheduler.kubeconfig`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch server, err := url.Parse(client.Server); {
			case len(args) != 1 || args[0] == "":
				return errors.New("name one user, as in: keelson kubeconfig ann")
			case client.TTL <= 0:
				return errors.New("--ttl must be above zero, such as 720h")
			case client.Server != "" && (err != nil || server.Scheme != "https" || server.Host == ""):
				return errors.New("--server must be a URL such as https://plane.example.com:6443")
			}
			client.User = args[0]
			text, err := client.Kubeconfig(dir)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "data-dir", defaultDataDir, "the plane's `directory`")
	cmd.Flags().StringArrayVar(&client.Groups, "group", nil, "a `group` of the user; may be repeated")
	cmd.Flags().DurationVar(&client.TTL, "ttl", 365*24*time.Hour, "how long the certificate is valid")
	cmd.Flags().StringVar(&client.Server, "server", "", "the plane's `URL` (default that in the administrator's kubeconfig)")
	return cmd
}
