package health

import (
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/trace"
)

func three() Report {
	var r Report
	for _, name := range []string{"a", "b", "c"} {
		r.Members = append(r.Members, Member{
			Name: name, ID: name + "1", Cluster: "c1", Instance: name, Endpoint: name + ":2379", Version: "v1", HasLeader: true, Leader: name == "a",
			Revision: 7, Size: 3 << 20, Live: 1 << 20, History: 2 << 20, Quota: 100 << 20,
		})
	}
	return r
}

func TestBrokenStates(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	fill := func(live, history int64, compacts bool) func(*Report, *Member) {
		return func(r *Report, b *Member) {
			r.Alarms, b.Size, b.Live, b.History, b.AutoCompacts = []string{"NOSPACE"}, 99<<20, live<<20, history<<20, compacts
		}
	}
	for name, c := range map[string]struct {
		// change gets the report and its member b.
		change func(*Report, *Member)
		want   string
		spare  int
	}{
		"healthy":                         {func(*Report, *Member) {}, "", 1},
		"one member at two addresses":     {func(r *Report, _ *Member) { r.Members = append(r.Members, r.Members[0]) }, "", 1},
		"two clusters":                    {func(_ *Report, b *Member) { b.Cluster, b.Leader = "c2", true }, "2 different clusters", -1},
		"a forced cluster beside the old": {func(_ *Report, b *Member) { b.Outsider = true }, "the others don't list", -1},
		"two leaders":                     {func(_ *Report, b *Member) { b.Leader = true }, "2 members each say that they lead", -1},
		"a clone":                         {func(_ *Report, b *Member) { b.ID = "a1" }, "are both member a1", -1},
		"a member down":                   {func(_ *Report, b *Member) { b.Error = "connection refused" }, "member b doesn't answer", 0},
		"a learner down": {func(r *Report, _ *Member) {
			r.Members = append(r.Members, Member{Name: "d", Learner: true, Error: "x"})
		}, "member d doesn't", 1},
		"a refused certificate":      {func(_ *Report, b *Member) { b.Error, b.Refused = "bad certificate", true }, "member b is running", 0},
		"no leader":                  {func(_ *Report, b *Member) { b.HasLeader = false }, "knows no leader", 0},
		"no list of members":         {func(r *Report, _ *Member) { r.Unlisted = "timeout" }, "can't be listed", -1},
		"catching up":                {func(_ *Report, b *Member) { b.Starting = true }, "serves no clients yet", 1},
		"lagging":                    {func(_ *Report, b *Member) { b.Lag = 9 }, "9 entries behind", 1},
		"a slow disk":                {func(_ *Report, b *Member) { b.LastSync = time.Second }, "last sync took 1s", 1},
		"a disk that hangs":          {func(_ *Report, b *Member) { b.PendingSync = 4 * time.Second }, "pending for 4s", 1},
		"a full disk":                {func(_ *Report, b *Member) { b.DiskFull = true }, "has a full disk", 1},
		"a member short of memory":   {func(_ *Report, b *Member) { b.ShortOfMemory = true }, "member b is near its memory limit", 1},
		"a server short of memory":   {func(r *Report, _ *Member) { r.ShortOfMemory = true }, "API server is near its memory limit", 1},
		"diverged data":              {func(_ *Report, b *Member) { b.Corrupt = true }, "etcdctl member remove b1", 0},
		"a plane's diverged data":    {func(_ *Report, b *Member) { b.Corrupt, b.Keys = true, "k" }, "keelson member remove b", 0},
		"a plane with no leader":     {func(_ *Report, b *Member) { b.HasLeader, b.Keys = false, "k" }, "restore that with --replace", 0},
		"different keys":             {func(r *Report, b *Member) { r.Members[0].Keys, b.Keys = "k", "l" }, "a and b have different keys", 1},
		"a CORRUPT alarm":            {func(r *Report, _ *Member) { r.Alarms = []string{"CORRUPT"} }, "etcdctl alarm list", 1},
		"an alarm with room":         {func(r *Report, _ *Member) { r.Alarms = []string{"NOSPACE"} }, "though it has room", 1},
		"full of history":            {fill(0, 99, false), "--auto-compaction-retention, and for now run: etcdctl compact 7", 1},
		"full until it compacts":     {fill(0, 99, true), "history, which the next compaction frees", 1},
		"full of live data":          {fill(99, 0, true), "delete data, whose space returns", 1},
		"full, and nothing compacts": {fill(99, 0, false), "and then use etcdctl compact", 1},
		"a full etcd":                {fill(0, 0, false), "etcdctl defrag", 1},
		"no store":                   {func(r *Report, _ *Member) { r.StoreError = "timeout" }, "can't reach its store", 1},
		"a missing key":              {func(r *Report, _ *Member) { r.Unreadable = []string{"secrets"} }, "can't decrypt or read some of its secrets", 1},
		"a key service down":         {func(r *Report, _ *Member) { r.FailedChecks = []string{"kms-providers"} }, "/readyz/kms-providers", 1},
		"a lagging archive":          {func(r *Report, _ *Member) { r.Archive = &Archive{Name: "x", Lag: time.Minute} }, "lags by 1m0s", 1},
		"a failing webhook":          {func(r *Report, _ *Member) { r.Webhooks = []FailingWebhook{{"w", "timeout"}} }, `webhook "w" is failing`, 1},
		"a new, short certificate":   {func(r *Report, _ *Member) { r.Certificates = []Certificate{{"x", now, now.AddDate(0, 0, 1)}} }, "", 1},
		"an old certificate": {func(r *Report, _ *Member) {
			r.Certificates = []Certificate{{"x", now.AddDate(-1, 0, 0), now.AddDate(0, 0, 4)}}
		}, "expires on 2030-01-05", 1},
	} {
		report := three()
		c.change(&report, &report.Members[1])
		got := strings.Join(report.Problems(now), "\n")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || report.Spare() != c.spare {
			t.Errorf("%s: got %q and %d to spare, want %q and %d", name, got, report.Spare(), c.want, c.spare)
		}
	}
}

func TestTable(t *testing.T) {
	now, report := time.Date(2030, 1, 1, 12, 0, 0, 0, time.Local), three()
	report.Members[2] = Member{Name: "c", ID: "c1", Error: "connection refused"}
	report.Slowest = []trace.Request{{Began: now, Took: time.Second, Verb: "get", Object: "/\x1b[2J", Cause: trace.Sync, User: "u"}}
	const want = `Problem: member c doesn't answer, so start it or read its log: connection refused

Cluster c1 can take 0 more failures.
MEMBER   ID   ENDPOINT   ROLE       VERSION   REVISION   LAG   SPACE          LIVE      HISTORY   LAST SYNC
a        a1   a:2379     leader     v1        7          0     3.0 MiB (3%)   1.0 MiB   2.0 MiB   -
b        b1   b:2379     follower   v1        7          0     3.0 MiB (3%)   1.0 MiB   2.0 MiB   -
c        c1   -          down       -         -          -     -              -         -         -

SLOWEST REQUESTS   TOOK   CAUSE       USER   AT
"get /\x1b[2J"     1s     disk sync   u      12:00:00
`
	if got := report.Table(report.Problems(now)); got != want {
		t.Errorf("got:\n%s", got)
	}
	if got := (Report{}).Table(nil); got != "Healthy.\n" {
		t.Errorf("got %q", got)
	}
}
