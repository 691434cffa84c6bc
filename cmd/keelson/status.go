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
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/health/probe"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say how a plane or a store cluster is doing, and what is wrong",
		Long: `Show members, leader, lag, space, sync time and the slowest recent requests, and say what is wrong.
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
		var plane *clientcmd.ClientConfigLoadingRules
		if *kubeconfig != "" || !client.named() && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
			plane = clientcmd.NewDefaultClientConfigLoadingRules()
			plane.ExplicitPath, plane.MigrationRules = *kubeconfig, nil
		}
		report, err := gather(cmd.Context(), plane, client)
		problems := report.Problems(time.Now())
		if err != nil { // Scripts get their JSON even when nothing answers.
			problems = append(problems, err.Error())
		}
		if err := printStatus(cmd.OutOrStdout(), *output, report, problems); err != nil || len(problems) == 0 {
			return err
		}
		if plane == nil && !client.named() && len(report.Members) == 1 && report.Members[0].Error != "" {
			return errors.New("not healthy, or elsewhere: name a store with --endpoints, or a plane with --kubeconfig")
		}
		return errors.New("not healthy")
	}
	return cmd
}

func gather(ctx context.Context, plane *clientcmd.ClientConfigLoadingRules, client *storeClient) (health.Report, error) {
	var storeConfig *clientv3.Config
	if plane == nil {
		var err error
		if storeConfig, err = client.config(ctx); err != nil { // It reads the variables, the timeout's too.
			return health.Report{}, err
		}
	}
	if limit := client.spec.RequestTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	if plane == nil {
		return probe.Store(ctx, *storeConfig)
	}
	loaded, err := plane.Load()
	if err != nil {
		return health.Report{}, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*loaded, &clientcmd.ConfigOverrides{}).ClientConfig() // Never that of the Pod in which this runs.
	if err != nil {
		return health.Report{}, err
	}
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
		health.Report
	}{len(problems) == 0, problems, report}, jsonv1.FormatDurationAsNano(true))
}
