package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/history"
	"github.com/keelson/keelson/internal/kube/pipeline/encryption"
	"github.com/keelson/keelson/internal/undo"
	"github.com/keelson/keelson/internal/wake"
)

// followerPatience outlasts the 2 s that a change may take to reach an archive.
const followerPatience = 5 * time.Second

// objectFlags name an object in an archive, for history and undo.
type objectFlags struct {
	archive, namespace, prefix, encryption, kubeconfig, context string
}

func (o *objectFlags) addTo(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringVar(&o.archive, "archive", "", "the cluster's archive: a `folder` or s3://BUCKET/PREFIX")
	set.StringVarP(&o.namespace, "namespace", "n", "", "the object's `namespace` (default the kubeconfig's)")
	set.StringVar(&o.prefix, "etcd-prefix", "/registry", "the API server's --etcd-prefix")
	set.StringVar(&o.encryption, "encryption-provider-config", "", "the API server's `file` of keys, for objects that are encrypted at rest")
	set.StringVar(&o.kubeconfig, "kubeconfig", "", "`file` that leads to the cluster (default as for kubectl)")
	set.StringVar(&o.context, "context", "", "the kubeconfig's context")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || o.archive == "" {
			return fmt.Errorf("name an object and an archive, as in: %s deployment/web -n shop --archive s3://backups/prod", cmd.CommandPath())
		}
		return nil
	}
}

func (o *objectFlags) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = o.kubeconfig, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: o.context})
}

// read calls use with the archive and the object that text names. It waits for a change that may be on its way to the archive.
func (o *objectFlags) read(cmd *cobra.Command, text string, use func(*history.Reader, history.Ref) error) error {
	ctx := cmd.Context()
	a, finish, err := openArchive(cmd, o.archive)
	if err != nil {
		return err
	}
	defer finish()
	var keys *encryption.Keys
	if o.encryption != "" {
		if keys, err = encryption.Load(ctx, o.encryption); err != nil {
			return fmt.Errorf("--encryption-provider-config: %w", err)
		}
	}
	namespace := o.namespace
	if namespace == "" {
		namespace, _, _ = o.clientConfig().Namespace() // history needs no kubeconfig.
	}
	for began := time.Now(); ; {
		var newest archive.Moment
		err := a.Read(ctx, func(c *archive.Catalog) error {
			newest, _ = c.Find(ctx, archive.When{}) // Without one, there is nothing to wait for.
			reader := history.NewReader(c, o.prefix, keys)
			ref, err := reader.Resolve(ctx, text, cmp.Or(namespace, "default"))
			if err != nil {
				return err
			}
			return use(reader, ref)
		})
		mayBeNew := errors.Is(err, history.ErrUnknown) && newest.Time.Before(began) && began.Sub(newest.Time) < followerPatience
		if !mayBeNew && !errors.Is(err, undo.ErrBehind) || time.Since(began) > followerPatience || !wake.Sleep(ctx, followerPatience/20) {
			return err
		}
	}
}

func newHistoryCommand() *cobra.Command {
	var object objectFlags
	var printer history.Printer
	var output string
	cmd := &cobra.Command{
		Use:   "history KIND/NAME",
		Short: "Show how an object changed, from an archive",
		Long: `Show each version of an object that an archive has, with its time, its field manager and what changed.
With --at or -o yaml, print one version. No cluster is needed.`,
		Example: `  keelson history deployment/web -n shop --archive s3://backups/prod
  keelson history deployment/web -n shop --archive s3://backups/prod --at 14:02`,
	}
	object.addTo(cmd)
	when := addWhenFlag(cmd.Flags(), "every version")
	cmd.Flags().BoolVar(&printer.ShowSecrets, "show-secrets", false, "show the values of a Secret")
	cmd.Flags().StringVarP(&output, "output", "o", "", "yaml prints one version: the one at --at, or else the last")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if output != "" && output != "yaml" {
			return fmt.Errorf("--output is %q: the only format is yaml", output)
		}
		ctx := cmd.Context()
		printer.To = cmd.OutOrStdout()
		return object.read(cmd, args[0], func(reader *history.Reader, ref history.Ref) error {
			if when.given() {
				return printAt(cmd, reader, ref, when.When, &printer)
			}
			changes, err := reader.Changes(ctx, ref)
			if err != nil || output == "" {
				return errors.Join(err, printer.Changes(changes))
			}
			last := changes[len(changes)-1]
			return printer.YAML(cmp.Or(last.Object, last.Previous))
		})
	}
	return cmd
}

func printAt(cmd *cobra.Command, reader *history.Reader, ref history.Ref, when archive.When, printer *history.Printer) error {
	moment, err := reader.Find(cmd.Context(), when)
	if err != nil {
		return err
	}
	found, err := reader.At(cmd.Context(), moment, ref)
	if err != nil {
		return err
	} else if found == nil {
		return fmt.Errorf("%s didn't exist at %s", ref, moment)
	}
	_, _ = fmt.Fprintf(printer.To, "# As it was at %s\n", moment) // The next write reports a failure.
	return printer.YAML(found.Unstructured)
}
