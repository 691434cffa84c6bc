package flags

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/kube/model/level"
)

func TestEveryFlagOfKubeAPIServerHasARow(t *testing.T) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	New().AddTo(set)
	for _, name := range level.FlagNames() {
		if set.Lookup(name) == nil {
			t.Errorf("--%s is neither honoured, nor ignored, nor refused", name)
		}
	}
}

func TestNoGuardIsIgnored(t *testing.T) {
	guard := regexp.MustCompile(`^(anonymous|auth|oidc|requestheader|client-ca|token|service-account|admission|audit-policy|audit-log-path|encryption|tls|egress|etcd-(ca|cert|key|prefix|servers))|admission-plugins`)
	for _, topic := range New().topics {
		for name, l := range topic.limits {
			if !l.refused && guard.MatchString(name) {
				t.Errorf("--%s is ignored", name)
			}
		}
	}
}

func TestFindings(t *testing.T) {
	const honoured = "^$"
	for args, want := range map[string]string{
		"--etcd_servers=http://a:1 -v=2 --storage-backend=etcd3": honoured,
		"--storage-backend=etcd2":                                "^refused",
		"--storage-media-type=application/json":                  "^refused",
		"--watch-cache=false":                                    "^ignored",
		"--enable-garbage-collector=true":                        honoured,
		"--enable-garbage-collector=false":                       "^refused",
		"--endpoint-reconciler-type=master-count":                "^refused",
		"--secure-port=0":                                        "^refused",
		"--cors-allowed-origins=example.com":                     "^refused.*pin",
		"--etcd-servers-overrides=/events#http://a:1;http://b:1": honoured,
		"--etcd-servers-overrides=events#http://a:1":             "^refused.*group/resource",
		"--service-cluster-ip-range=10.0.0.0/16,fd00::/108":      honoured,
		"--service-cluster-ip-range=10.0.0.0/16,10.1.0.0/16":     "^refused.*each IP family",
		"--service-cluster-ip-range=10.0.0.0/30":                 "^refused.*8 addresses",
		"--emulated-version=1.34":                                honoured,
		"--emulated-version=1.33":                                "^refused",
		"--emulated-version=kube=1.37":                           honoured,
		"--emulated-version=v1.36,kube=1.36.0":                   honoured,
		"--emulated-version=1.36.3":                              "^refused.*one of 1.34, 1.35, 1.36, 1.37$",
		"--emulated-version=1.38":                                "^refused.*one of 1.34, 1.35, 1.36, 1.37$",
		"--emulated-version=1.35,1.36":                           "^refused.*both",

		"--emulated-version=1.35 --min-compatibility-version=v1.34":          honoured,
		"--emulated-version=1.34 --min-compatibility-version=1.33":           "^refused.*1.34 has no such flag.*one of 1.35, 1.36, 1.37$",
		"--emulated-version=1.35 --tls-curve-preferences=23":                 "^refused.*1.35 has no such flag.*one of 1.36, 1.37$",
		"--emulated-version=1.36 --feature-gates=PodCertificateRequest=true": "^refused.*one of 1.37$",
		"--tls-curve-preferences=23":                                         honoured,
		"--emulated-version=1.37 --enable-admission-plugins=JobValidation":   "^refused.*not in Kubernetes 1.37, only in 1.36: ",

		"--emulated-version=1.34 --feature-gates=ImageVolume=true,MutatingAdmissionPolicy=true": honoured,
		"--emulated-version=1.34 --feature-gates=EnvFiles=true":                                 "^refused.*alpha.*one of 1.35, 1.36, 1.37$",
		"--emulated-version=1.34 --feature-gates=ConstrainedImpersonation=true":                 "^refused.*no gate of Kubernetes 1.34, only of 1.35, 1.36, 1.37$",
		"--emulated-version=1.36 --feature-gates=ImageVolume=false":                             "^refused.*locked",
		"--emulated-version=1.36 --feature-gates=ClusterTrustBundleProjection=true":             "^refused.*needs ClusterTrustBundle:",
		"--emulated-version=1.37 --feature-gates=ClusterTrustBundle=false":                      "^refused.*needs ClusterTrustBundle:",
		"--emulated-version=1.34 --runtime-config=admissionregistration.k8s.io/v1beta1":         honoured,
		"--emulated-version=1.34 --runtime-config=storagemigration.k8s.io/v1":                   "^refused.*1.34 serves by default",
		"--feature-gates=ConstrainedImpersonation=true":                                         honoured,

		"--feature-gates=": honoured,
		"--feature-gates=WatchList=true,kube:KMSv1=true --feature-gates=AllAlpha=false": honoured,
		"--feature-gates=NodeLogQuery=false":                                            "^ignored.*NodeLogQuery",
		"--feature-gates=KubeletInUserNamespace=false,WatchList=false":                  "^refused.*WatchList can't be false",
		"--feature-gates=AllBeta=false":                                                 "^refused",
		"--feature-gates=Nonesuch=false":                                                "^refused.*no gate",
		"--feature-gates=WatchList":                                                     "^refused.*Name=true",

		"--runtime-config=imagepolicy.k8s.io/v1alpha1,extensions/v1beta1/deployments=true": "^ignored.*no resources",
		"--audit-log-maxage=1":      "^ignored: it needs --audit-log-path$",
		"--event-ttl=0":             honoured,
		"--service-account-issuer=": "^refused.*empty",
		"--storage-backend=":        honoured,

		"--runtime-config=": honoured,
		"--runtime-config=api/beta=false,batch/v1=false,api/v1=true,apps/v1": honoured,
		"--runtime-config=api/all=true,api/alpha=false,api/beta=false":       honoured,
		"--runtime-config=api/all=true":                                      honoured,
		"--runtime-config=api/alpha=true":                                    "^refused.*api/alpha can't be switched on",
		"--admission-control=":                                               honoured,
		"--admission-control=ImagePolicyWebhook,PodTolerationRestriction":    honoured,
		"--admission-control=Nonesuch":                                       "^refused.*unknown",
		"--admission-control=Priority --enable-admission-plugins=Priority":   "^refused.*excludes",
		"--runtime-config=resource.k8s.io/v1beta1":                           "^refused.*can't be switched on",
		"--runtime-config=api/all=false,v1=true":                             "^refused.*can't be switched off",
		"--runtime-config=bacth/v1=false":                                    "^refused.*spelling",
	} {
		table, set := New(), pflag.NewFlagSet("", pflag.ContinueOnError)
		table.AddTo(set)
		if err := set.Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, finding := range table.Findings() {
			got += map[bool]string{true: "refused", false: "ignored"}[finding.Refused] + ": " + finding.Reason
		}
		if !regexp.MustCompile(want).MatchString(got) || (table.Vet() != nil) != strings.HasPrefix(got, "refused") {
			t.Errorf("%s: got %q, want %s", args, got, want)
		}
	}
}
