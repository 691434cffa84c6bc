package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/manifest"
	"github.com/keelson/keelson/internal/up"
)

// planeFlags are the flags that up and run share.
type planeFlags struct {
	cfg         up.Config
	controllers housekeeping.Selection
	webhooks    []string
	when        *whenFlag
}

func newPlaneFlags() *planeFlags {
	return &planeFlags{cfg: up.Config{Policy: flags.Policy()}, controllers: housekeeping.All()}
}

func (p *planeFlags) addTo(cmd *cobra.Command, listen string) {
	set, cfg := cmd.Flags(), &p.cfg
	set.StringVar(&cfg.Listen, "listen", listen, "`host:port` of the API server; port 0 picks a free one")
	set.StringVar(&cfg.Saved, "from", "", "start as a copy of the plane that keelson run --save left in this `directory`")
	set.StringVar(&cfg.Snapshot, "from-snapshot", "", "start as a private copy of a cluster's etcd snapshot `file` or archive, by default with no controllers")
	p.when = addWhenFlag(set, "the newest")
	cmd.MarkFlagsMutuallyExclusive("from", "from-snapshot")
	set.Func("apply", "create the objects in this file or folder before the plane is ready; may be repeated", p.addSource(false))
	set.Func("apply-crds", "the same as --apply, for the CustomResourceDefinitions alone", p.addSource(true))
	set.StringArrayVar(&p.webhooks, "local-webhook", nil, "send the calls for webhooks' Services to a port of this machine: `[NAMESPACE/NAME=]PORT`; may be repeated")
	set.Int64Var(&cfg.QuotaBytes, "quota-backend-bytes", 0, "quota of the store's logical `bytes`; 0 is 2 GiB, and below 0 is none")
	addControllersFlag(cmd, &p.controllers)
	cfg.Simulation.AddTo(set)
	set.StringSliceVar(&cfg.Names, "tls-san", nil, "more `names` or addresses by which clients reach the server, for its certificate")
	cfg.Policy.AddTo(set)
	cmd.MarkFlagsMutuallyExclusive("listen", "bind-address")
	cmd.MarkFlagsMutuallyExclusive("listen", "secure-port")
	cmd.SetUsageFunc(p.usage)
}

// usage puts the few flags that most people need first, and the rest under their topics.
func (p *planeFlags) usage(cmd *cobra.Command) error {
	first := []string{"data-dir", "listen", "tls-san", "peer-address", "join", "archive", "keep", "controllers", "quota-backend-bytes", "save", "help"}
	own, more := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if slices.Contains(first, flag.Name) {
			own.AddFlag(flag)
		} else if p.cfg.Policy.Lookup(flag.Name) == nil {
			more.AddFlag(flag)
		}
	})
	_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\nFlags:\n%s\nCopies and tests:\n%s%s\nExamples:\n%s\n",
		cmd.UseLine(), own.FlagUsages(), more.FlagUsages(), p.cfg.Policy.Usages(), cmd.Example)
	return err
}

func (p *planeFlags) addSource(onlyCRDs bool) func(string) error {
	return func(path string) error {
		if strings.TrimSpace(path) == "" {
			return errors.New("name a file or a folder")
		}
		p.cfg.Apply = append(p.cfg.Apply, manifest.Source{Path: path, OnlyCRDs: onlyCRDs})
		return nil
	}
}

// config returns what the parsed flags ask for, less the logger.
func (p *planeFlags) config(cmd *cobra.Command) (_ up.Config, err error) {
	cfg := p.cfg
	cfg.At = p.when.When
	switch {
	case p.when.given() && !archive.Is(cfg.Snapshot):
		return cfg, errors.New("--at chooses a moment of an archive: name one with --from-snapshot")
	case cmd.Flags().Changed("from-snapshot") && cfg.Snapshot == "":
		return cfg, errors.New("--from-snapshot is empty: name a snapshot's file")
	case cmd.Flags().Changed("from") && cfg.Saved == "":
		return cfg, errors.New("--from is empty: name a saved plane's directory")
	case cmd.Flags().Changed(controllersFlag):
		cfg.Controllers = &p.controllers
	}
	cfg.LocalWebhooks, err = up.ParseLocalWebhooks(p.webhooks)
	return cfg, err
}
