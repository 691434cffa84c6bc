//go:build rig

package operator_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/operator/api"
)

func TestFirstCommandsOfThePage(t *testing.T) {
	c := &cluster{t, example[api.EtcdCluster]("cluster.yaml")}
	c.Namespace = "default"
	script := strings.ReplaceAll(harness.Shown(t, "operator.md", "The operator"), "IMAGE", "localhost/keelson:v3.7.4")
	shell := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	shell.Dir = "../.."
	harness.Run(t, shell)
	t.Cleanup(func() { must.Do(kube().Delete(context.Background(), &c.EtcdCluster)) })
	c.await("five members", func() bool { return c.Status.ReadyMembers == 5 && c.ready() })
}
