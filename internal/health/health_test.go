package health

import (
	"testing"
	"time"

	"github.com/keelson/keelson/internal/trace"
)

func TestTable(t *testing.T) {
	now, year := time.Date(2030, 1, 1, 12, 0, 0, 0, time.Local), 365*24*time.Hour
	report := Report{
		Members: []Member{
			{Name: "a", Leader: true, HasLeader: true, Revision: 7, Applied: 9000, Size: 90 << 20, Quota: 100 << 20, LastSync: 300 * time.Millisecond},
			{Name: "b", Revision: 2, Applied: 10, Lag: 8990, DiskFull: true, Size: 1 << 20, Quota: -1, PendingSync: 4 * time.Second},
			{Endpoint: "http://c:2379", Error: "connection refused"},
		},
		Webhooks: []FailingWebhook{{"w.example.com", "timeout"}},
		Certificates: []Certificate{
			{"a year", now.Add(-year), time.Date(2030, 1, 5, 0, 0, 0, 0, time.UTC)},
			{"a day", now, now.Add(24 * time.Hour)},
		},
		Slowest: []trace.Request{{Began: now, Took: time.Second, Verb: "get", Object: "/\x1b[2J", Cause: trace.Sync, User: "u"}},
	}
	const want = `MEMBER          ROLE       REVISION   LAG    SPACE            LAST SYNC
a               leader     7          0      90.0 MiB (90%)   300ms
b               follower   2          8990   1.0 MiB          -
http://c:2379   down       -          -      -                -

SLOWEST REQUESTS   TOOK   CAUSE       USER   AT
"get /\x1b[2J"     1s     disk sync   u      12:00:00

Problem: member a has a slow disk: its last sync took 300ms, and each write waits for one
Problem: member a is nearly full, with 90.0 MiB of its quota of 100.0 MiB: delete data, whose space returns at the next compaction, or raise --quota-backend-bytes
Problem: member b knows no leader: most members are down, or it can't reach them
Problem: member b has a slow disk: a sync has been pending for 4s, and writes wait for it
Problem: member b has a full disk, and refuses new data: free some space
Problem: member b is lagging, 8990 entries behind the others: look at its disk and its network
Problem: member http://c:2379 doesn't answer: connection refused
Problem: webhook "w.example.com" is failing: timeout
Problem: the certificate of a year expires on 2030-01-05 00:00:00: renew it
`
	if got := report.Table(report.Problems(now)); got != want {
		t.Errorf("got:\n%s", got)
	}
	if got := (Report{}).Table(nil); got != "Healthy.\n" {
		t.Errorf("got %q", got)
	}
}
