package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/health/probe"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say how a plane or a store cluster is doing, and what is wrong",
		Long: `Say what is wrong and what to do next. Then show the members, their space and sync times, and the slowest recent requests.
With --kubeconfig it asks an API server; otherwise every member of the store at --endpoints, Keelson or etcd.
Given neither, it follows $KUBECONFIG if that is set.
The exit status is 1 if anything is wrong.`,
		Example: "  keelson status --kubeconfig .keelson/kubeconfig",
		Args:    cobra.NoArgs,
	}
	client := addStoreClientFlags(cmd.Flags())
	kubeconfig := cmd.Flags().String("kubeconfig", "", "`file` that points to a Keelson API server")
	output := cmd.Flags().StringP("output", "o", "table", "table or json")
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", "endpoints")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *output != "table" && *output != "json" {
			return fmt.Errorf("--output is %q: give table or json", *output)
		}
		ofPlane := *kubeconfig != "" || !client.named() && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != ""
		var report health.Report
		var err error
		if ofPlane {
			report, err = askPlane(cmd.Context(), *kubeconfig, client)
		} else {
			report, err = askStore(cmd.Context(), client)
		}
		problems := report.Problems(time.Now())
		if err != nil { // Scripts get their JSON even when nothing answers.
			problems = append(problems, err.Error())
		}
		if err := printStatus(cmd.OutOrStdout(), *output, report, problems); err != nil || len(problems) == 0 {
			return err
		}
		if !ofPlane && !client.named() && len(report.Members) == 1 && report.Members[0].Error != "" {
			return errors.New("not healthy, or elsewhere: name a store with --endpoints, or a plane with --kubeconfig")
		}
		return errors.New("not healthy")
	}
	return cmd
}

func askStore(ctx context.Context, client *storeClient) (health.Report, error) {
	config, err := client.config(ctx)
	if err != nil {
		return health.Report{}, err
	}
	ctx, cancel := client.limit(ctx)
	defer cancel()
	return probe.Store(ctx, *config)
}

// loadKubeconfig follows $KUBECONFIG if kubeconfig is empty.
func loadKubeconfig(kubeconfig string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loaded, err := rules.Load()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewDefaultClientConfig(*loaded, &clientcmd.ConfigOverrides{}).ClientConfig() // Never that of the Pod in which this runs.
}

func askPlane(ctx context.Context, kubeconfig string, client *storeClient) (health.Report, error) {
	config, err := loadKubeconfig(kubeconfig)
	if err != nil {
		return health.Report{}, err
	}
	ctx, cancel := client.limit(ctx)
	defer cancel()
	return probe.Plane(ctx, config)
}

func printStatus(w io.Writer, output string, report health.Report, problems []string) error {
	if output == "table" {
		_, err := io.WriteString(w, report.Table(problems))
		return err
	}
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.Multiline(true)), struct {
		Healthy  bool     `json:"healthy"`
		Problems []string `json:"problems"`
		Spare    int      `json:"failuresTolerated"`
		health.Report
	}{len(problems) == 0, problems, max(0, report.Spare()), report}, jsonv1.FormatDurationAsNano(true))
}
