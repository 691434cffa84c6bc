package main

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/operator"
	"github.com/keelson/keelson/internal/operator/manifests"
	"github.com/keelson/keelson/internal/operator/task"
)

func newOperatorCommand() *cobra.Command {
	var options operator.Options
	var elect bool
	kubeconfig := clientcmd.NewDefaultClientConfigLoadingRules()
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Keep store clusters alive",
		Long: "Serve EtcdCluster, EtcdBackup and EtcdRestore in all namespaces. The operator must be able to reach Pods,\n" +
			"so it usually runs in the cluster.",
		Example: "  keelson operator manifests --image registry.example/keelson:v1.0.0 | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(kubeconfig, &clientcmd.ConfigOverrides{})
			cluster, err := loader.ClientConfig()
			if err == nil && elect {
				options.LeaseNamespace, _, err = loader.Namespace()
			}
			if err != nil {
				return err
			}
			options.Logger = newLogger(cmd.ErrOrStderr())
			return operator.Run(cmd.Context(), cluster, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&kubeconfig.ExplicitPath, "kubeconfig", "", "kubeconfig `file`, if not kubectl's or the Pod's service account")
	flags.StringVar(&options.Image, "image", "", "Keelson's own `image`, which takes and fetches backups in Pods")
	flags.BoolVar(&elect, "leader-elect", true, "act only while holding a Lease in the operator's namespace")
	flags.StringVar(&options.MetricsAddress, "metrics-listen", "0", "`address` of /metrics, or 0 for none")
	flags.StringVar(&options.HealthAddress, "health-listen", "0", "`address` of /healthz, or 0 for none")
	cmd.AddCommand(newManifestsCommand(), newTaskCommand())
	return cmd
}

func newManifestsCommand() *cobra.Command {
	var image, namespace string
	cmd := &cobra.Command{
		Use:     "manifests --image IMAGE",
		Short:   "Print the operator's CRDs, RBAC rules and Deployment",
		Example: "  keelson operator manifests --image registry.example/keelson:v1.0.0 | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return manifests.Write(cmd.OutOrStdout(), image, namespace)
		},
	}
	cmd.Flags().StringVar(&image, "image", "", "Keelson's `image`")
	cmd.Flags().StringVar(&namespace, "namespace", "keelson-system", "`namespace` that the operator runs in")
	return cmd
}

// newTaskCommand is what the operator runs in Pods. Its argument is private to one release.
func newTaskCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "task JSON",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result := task.Run(cmd.Context(), args[0])
			message, err := json.Marshal(result)
			if err == nil {
				err = os.WriteFile(corev1.TerminationMessagePathDefault, message, 0o600)
			}
			if result.Problem != "" {
				return errors.New(result.Problem)
			}
			return err
		},
	}
}
