package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// From where a figure is a problem.
const (
	slowSync        = 100 * time.Millisecond
	nearlyFull      = 0.8
	certificateLead = 30 * 24 * time.Hour
)

var alarmAdvice = map[string]string{
	"NOSPACE": "the store is full and refuses new data: delete some, whose space returns at the next compaction, or raise --quota-backend-bytes",
	"CORRUPT": "a member's data differs from the others': remove that member, and add it again with an empty data directory",
}

// Problems says what is wrong. A healthy report has none.
func (r Report) Problems(now time.Time) (problems []string) {
	if r.StoreError != "" {
		problems = append(problems, "the API server can't reach its store: "+r.StoreError)
	}
	for _, m := range r.Members {
		problems = append(problems, m.problems()...)
	}
	for _, alarm := range r.Alarms {
		problems = append(problems, fmt.Sprintf("alarm %s: %s", alarm, cmp.Or(alarmAdvice[alarm], "see the members' logs")))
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

func (m Member) problems() (problems []string) {
	say := func(format string, args ...any) {
		problems = append(problems, "member "+m.label()+" "+fmt.Sprintf(format, args...))
	}
	if m.Error != "" {
		say("doesn't answer: %s", m.Error)
		return problems
	}
	if !m.HasLeader {
		say("knows no leader: most members are down, or it can't reach them")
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
	if m.Lag > 0 {
		say("is lagging, %d entries behind the others: look at its disk and its network", m.Lag)
	}
	if m.nearlyFull() {
		say("is nearly full, with %s of its quota of %s: delete data, whose space returns at the next compaction, or raise --quota-backend-bytes", Mebibytes(m.Size), Mebibytes(m.Quota))
	}
	return problems
}

func (m Member) nearlyFull() bool {
	return m.Quota > 0 && float64(m.Size) > nearlyFull*float64(m.Quota)
}

func (m Member) label() string { return cmp.Or(m.Name, m.Endpoint, m.ID) }

// Mebibytes words a size for a person.
func Mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }
