package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// From where a figure is a problem.
const (
	slowSync        = 100 * time.Millisecond
	nearlyFull      = 0.8
	certificateLead = 30 * 24 * time.Hour
)

// Problems says what is wrong. A healthy report has none.
func (r Report) Problems(now time.Time) (problems []string) {
	if split := r.split(); split != "" {
		problems = append(problems, split)
	}
	if r.StoreError != "" {
		problems = append(problems, "the API server can't reach its store: "+r.StoreError)
	}
	if len(r.Unreadable) > 0 {
		problems = append(problems, "the API server can't decrypt or read some of its "+strings.Join(r.Unreadable, ", ")+
			": start it with the --encryption-provider-config that has their keys. To see the cause, run: kubectl get -A "+r.Unreadable[0])
	}
	if r.ShortOfMemory {
		problems = append(problems, "the API server is near its memory limit, and refuses new objects: delete objects, or raise the limit")
	}
	for _, check := range r.FailedChecks {
		problems = append(problems, "the API server fails its check "+check+". Run: kubectl get --raw /readyz/"+check)
	}
	if r.Unlisted != "" {
		problems = append(problems, "the cluster's members can't be listed, so some may be down: "+r.Unlisted)
	}
	for _, m := range r.distinct() {
		problems = append(problems, m.problems()...)
	}
	if a, b, differ := r.differentKeys(); differ {
		problems = append(problems, fmt.Sprintf("members %s and %s have different keys. On the machine where they were last changed, run: keelson rotate share", a.label(), b.label()))
	}
	for _, alarm := range r.Alarms {
		problems = append(problems, fmt.Sprintf("alarm %s: %s", alarm, r.alarmAdvice(alarm)))
	}
	if len(r.Largest) > 0 && (slices.Contains(r.Alarms, "NOSPACE") || slices.ContainsFunc(r.Members, Member.nearlyFull)) {
		problems = append(problems, "the most live data is in "+ListShares(r.Largest))
	}
	if a := r.Archive; a != nil && (a.Lag > MaxArchiveLag || a.Error != "") {
		problems = append(problems, fmt.Sprintf("the archive %s lags by %s: %s", a.Name, a.Lag.Round(time.Second), cmp.Or(a.Error, "it is taking a snapshot, or its storage is slow")))
	}
	for _, w := range r.Webhooks {
		problems = append(problems, fmt.Sprintf("webhook %q is failing: %s", w.Name, w.Error))
	}
	for _, c := range r.Certificates {
		// A short-lived certificate is near its end only late in its life.
		if left := c.NotAfter.Sub(now); left < min(certificateLead, c.NotAfter.Sub(c.NotBefore)/10) {
			verb := "expires"
			if left < 0 {
				verb = "expired"
			}
			problems = append(problems, fmt.Sprintf("the certificate of %s %s on %s: renew it", c.Name, verb, c.NotAfter.UTC().Format(time.DateTime)))
		}
	}
	return problems
}

func (r Report) alarmAdvice(alarm string) string {
	switch alarm {
	case "NOSPACE":
		var fullest Member
		for _, m := range r.Members {
			if m.Size > fullest.Size {
				fullest = m
			}
		}
		if fullest.Quota > 0 && fullest.Live+fullest.History > 0 && fullest.Size < fullest.Quota/2 {
			return "the store refuses new data, though it has room. If that lasts, run: etcdctl alarm disarm"
		}
		return "the store is full and refuses new data: " + fullest.spaceAdvice()
	case "CORRUPT":
		return "a member's data differs from the others': replace the one that is named, or restore a backup if that is member 0. Run: etcdctl alarm list"
	}
	return "see the members' logs"
}

// spaceAdvice depends on what fills the store, and on whether anything will compact it.
func (m Member) spaceAdvice() string {
	compact := fmt.Sprintf("run: etcdctl compact %d", m.Revision)
	switch {
	case m.Live+m.History == 0:
		return "delete data or raise --quota-backend-bytes. To free history, " + compact + " && etcdctl defrag && etcdctl alarm disarm"
	case m.History > m.Live && m.AutoCompacts:
		return fmt.Sprintf("%s of it is history, which the next compaction frees. To fit more history, raise --quota-backend-bytes", Mebibytes(m.History))
	case m.History > m.Live:
		return fmt.Sprintf("%s of it is history, and the store doesn't compact by itself. Set --auto-compaction-retention, and for now %s", Mebibytes(m.History), compact)
	case m.AutoCompacts:
		return "delete data, whose space returns at the next compaction, or raise --quota-backend-bytes"
	}
	return "raise --quota-backend-bytes, or delete data and then use etcdctl compact, since the store doesn't compact by itself"
}

func (m Member) problems() (problems []string) {
	say := func(format string, args ...any) {
		problems = append(problems, "member "+m.label()+" "+fmt.Sprintf(format, args...))
	}
	if m.Refused {
		say("is running, but can't be asked with these credentials (check --cacert, --cert, --key and --user): %s", m.Error)
		return problems
	}
	if m.Error != "" {
		say("doesn't answer, so start it or read its log: %s", m.Error)
		return problems
	}
	remove, revive := "etcdctl member remove "+m.ID, "start one survivor with --force-new-cluster"
	if m.Keys != "" {
		remove, revive = "keelson member remove "+m.Name, "stop a survivor, save a snapshot of its directory, and restore that with --replace"
	}
	if m.Corrupt {
		say("has data that differs from the others'. Add it again with an empty data directory, after you run: %s", remove)
	}
	if !m.HasLeader {
		say("knows no leader: most members are down, or it can't reach them. Bring them back, or if they are lost for good, %s", revive)
	} else if m.Starting {
		say("serves no clients yet: it is catching up")
	}
	recent := m.LastSync
	if m.Idle {
		recent = 0
	}
	if m.PendingSync > max(slowSync, recent) {
		say("has a slow disk: a sync has been pending for %s, and writes wait for it", m.PendingSync.Round(time.Millisecond))
	} else if recent > slowSync {
		say("has a slow disk: its last sync took %s, and each write waits for one", m.LastSync.Round(time.Millisecond))
	}
	if m.DiskFull {
		say("has a full disk, and refuses new data: free some space")
	}
	if m.ShortOfMemory {
		say("is near its memory limit, and refuses new data: delete data, or raise the limit")
	}
	if m.Lag > 0 {
		say("is lagging, %d entries behind the others: look at its disk and its network", m.Lag)
	}
	if m.nearlyFull() {
		say("is nearly full, with %s of its quota of %s: %s", Mebibytes(m.Size), Mebibytes(m.Quota), m.spaceAdvice())
	}
	return problems
}

func (m Member) nearlyFull() bool {
	return m.Quota > 0 && float64(m.Size) > nearlyFull*float64(m.Quota)
}

func (m Member) label() string { return cmp.Or(m.Name, m.Endpoint, m.ID) }

// Mebibytes words a size for a person.
func Mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }
