package housekeeping_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/housekeeping/housetest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
)

// BenchmarkReaction times a script that gives a controller a job and waits for the outcome, and reports the slowest round.
// That overstates the controller's part: the script's requests count too, and it looks at doubling intervals.
func BenchmarkReaction(b *testing.B) {
	const family = "create widgets/owner\ncreate secrets/dependent {metadata: {ownerReferences: [BLOCKS(widgets/owner)]}}\n"
	const pod = "create pods/p {spec: {nodeName: n1, containers: [{name: c, image: i}], volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}}\n"
	config := servertest.StartWithControllers(b, housekeeping.All())
	housetest.Prepare(b, config)
	rounds := 0
	for _, c := range []struct{ name, script string }{
		{"furniture", "want serviceaccounts/default\nwant configmaps/kube-root-ca.crt"},
		{"background", family + "delete widgets/owner\ngone secrets/dependent"},
		{"foreground", family + "delete widgets/owner Foreground\ngone widgets/owner"},
		{"orphan", family + "delete widgets/owner Orphan\ngone widgets/owner"},
		{"namespace", family + "delete namespaces/$ns\ngone namespaces/$ns"},
		{"aggregation", `create clusterroles/$ns-part {metadata: {labels: {of: $ns}}, rules: [{nonResourceURLs: [/a], verbs: [get]}]}
			create clusterroles/$ns {aggregationRule: {clusterRoleSelectors: [{matchLabels: {of: $ns}}]}}
			want clusterroles/$ns {rules: [{verbs: [get]}]}`},
		{"quota", `create secrets/s
			create resourcequotas/q {spec: {hard: {secrets: 2}}}
			want resourcequotas/q {status: {used: {secrets: 1}}}
			delete secrets/s
			want resourcequotas/q {status: {used: {secrets: 0}}}`},
		{"quota-of-furniture", `want configmaps/kube-root-ca.crt
			create resourcequotas/q {spec: {hard: {configmaps: 2}}}
			want resourcequotas/q {status: {used: {configmaps: 1}}}
			delete configmaps/kube-root-ca.crt
			want configmaps/kube-root-ca.crt
			want resourcequotas/q {status: {used: {configmaps: 1}}}`},
		{"protection", pod + `create persistentvolumeclaims/c {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
			delete persistentvolumeclaims/c
			delete pods/p now
			gone persistentvolumeclaims/c`},
	} {
		b.Run(c.name, func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				rounds++
				began := time.Now()
				housetest.Play(b, config, fmt.Sprint("round-", rounds), "create namespaces/$ns\n"+c.script)
				slowest = max(slowest, time.Since(began))
			}
			b.ReportMetric(slowest.Seconds(), "slowest-s")
		})
	}
}
