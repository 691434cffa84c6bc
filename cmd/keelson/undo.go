package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/keelson/keelson/internal/history"
	"github.com/keelson/keelson/internal/undo"
)

func newUndoCommand() *cobra.Command {
	var object objectFlags
	var request undo.Request
	var yes bool
	cmd := &cobra.Command{
		Use:   "undo KIND/NAME",
		Short: "Put an object, or a namespace with its content, back into a live cluster",
		Long: `Put an object from an archive back into a live cluster, as the kubeconfig's user. A namespace comes with all that was in it.

The plan is shown first. Nothing is deleted, and a run that fails can be repeated.`,
		Example: "  keelson undo namespace/shop --archive s3://backups/prod --at 14:02",
	}
	object.addTo(cmd)
	when := addWhenFlag(cmd.Flags(), "just before the last deletion or change")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "act without asking")
	cmd.Flags().BoolVar(&request.Overwrite, "overwrite", false, "also replace the objects of a namespace that exist and differ")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := object.clientConfig().ClientConfig()
		if err != nil {
			return fmt.Errorf("undo needs a kubeconfig for the cluster: %w", err)
		}
		config.QPS, config.WarningHandler = -1, rest.NoWarnings{} // Requests go one at a time, and the objects were accepted before.
		cluster, err := dynamic.NewForConfig(config)
		if err != nil {
			return err
		}
		if when.given() {
			request.When = &when.When
		}
		var plan *undo.Plan
		err = object.read(cmd, args[0], func(reader *history.Reader, ref history.Ref) (err error) {
			request.Ref = ref
			plan, err = undo.NewPlan(cmd.Context(), reader, cluster, resourceFinder(config), request)
			return err
		})
		if err != nil {
			return err
		}
		return carryOut(cmd, plan, config.Host, yes)
	}
	return cmd
}

func carryOut(cmd *cobra.Command, plan *undo.Plan, host string, yes bool) error {
	out := cmd.OutOrStdout()
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format, args...) } // Printing the plan reports a failure.
	say("The plan for %s, to go back to %s:\n", host, plan.Moment)
	if err := plan.Print(out); err != nil {
		return err
	}
	if !plan.Acts() {
		say("There is nothing to do.\n")
		return nil
	}
	say("Statuses, Events and the data in volumes are not brought back, and objects that are created get new UIDs.\n")
	if !yes {
		say("Go ahead? [y/N] ")
		answer := make(chan string, 1)
		go func() {
			line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
			answer <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case <-cmd.Context().Done():
		case line := <-answer:
			yes = line == "y" || line == "yes"
		}
	}
	if !yes {
		return errors.New("nothing was changed: answer y, or add --yes")
	}
	return plan.Apply(cmd.Context(), out)
}

func resourceFinder(config *rest.Config) undo.ResourceFinder {
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(config))) // The config has made a client before.
	return func(kind schema.GroupKind) (schema.GroupVersionResource, bool, bool, error) {
		mapping, err := mapper.RESTMapping(kind)
		if meta.IsNoMatchError(err) {
			return schema.GroupVersionResource{}, false, false, nil
		} else if err != nil {
			return schema.GroupVersionResource{}, false, false, err
		}
		return mapping.Resource, mapping.Scope.Name() == meta.RESTScopeNameNamespace, true, nil
	}
}
