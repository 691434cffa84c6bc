package access

import (
	"net/url"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

// inPod runs a command as the kubelet would: with the variables and the files that lead to its cluster. The mount is the command's own.
const inPod = `folder=/var/run/secrets/kubernetes.io/serviceaccount
mount -t tmpfs none /var/run/ && mkdir -p $folder && cp "$1" $folder/ca.crt && cp "$2" $folder/token &&
export KUBERNETES_SERVICE_HOST=$3 KUBERNETES_SERVICE_PORT=$4 && shift 4 && exec "$@"`

func TestAuthorizationByTheClusterThatTheServerRunsIn(t *testing.T) {
	host := harness.StartReference(t)
	host.Kubectl("create", "serviceaccount", "tenant")
	host.Kubectl("create", "clusterrolebinding", "tenant", "--clusterrole=system:auth-delegator", "--serviceaccount=default:tenant")
	host.Kubectl("create", "clusterrolebinding", "ann", "--clusterrole=cluster-admin", "--user=ann")
	address, token := harness.Must(url.Parse(host.Config.Host))(t), fileWith(t, strings.TrimSpace(host.Kubectl("create", "token", "tenant")))
	config := fileWith(t, `{apiVersion: apiserver.config.k8s.io/v1, kind: AuthorizationConfiguration, authorizers: [{type: Webhook, name: host, webhook: {
  timeout: 30s, failurePolicy: Deny, subjectAccessReviewVersion: v1, matchConditionSubjectAccessReviewVersion: v1, connectionInfo: {type: InClusterConfig}}}]}`)
	tenant := harness.StartAPIServer(t, []string{
		"unshare", "--map-root-user", "--mount", "sh", "-c", inPod, "sh", host.Dir + "/pki/ca.crt", token, address.Hostname(), address.Port(), harness.Keelson(t), "apiserver",
	}, harness.StartEtcd(t, "--unsafe-no-fsync").URL, "--authorization-config="+config)

	may := func(user, resource string) bool {
		return tenant.Command("kubectl", "get", "--raw", "/api/v1/"+resource, "--as", user).Run() == nil
	}
	if !may("ann", "secrets") || may("bob", "secrets") {
		t.Error("the tenant doesn't follow the host's roles")
	}
	if host.Kill(); may("ann", "configmaps") {
		t.Error("a request was allowed while the host was down")
	}
}
