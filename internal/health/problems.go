package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// From where a figure is a problem.
const (
	slowSync = 100 * time.Millisecond
	// maxLag is in log entries. Members are asked at slightly different times, so a small lag means nothing.
	maxLag          = 5000
	nearlyFull      = 0.8
	certificateLead = 30 * 24 * time.Hour
)

var alarmAdvice = map[string]string{
	"NOSPACE": "the store is full and refuses new data: delete some and compact, or raise --quota-backend-bytes",
	"CORRUPT": "a member's data differs from the others': remove that member, and add it again with an empty data directory",
}

// Problems says what is wrong. A healthy report has none.
func (r Report) Problems(now time.Time) (problems []string) {
	if r.StoreError != "" {
		problems = append(problems, "the API server can't reach its store: "+r.StoreError)
	}
	for _, m := range r.Members {
		problems = append(problems, m.problems(r.lag(m))...)
	}
	for _, alarm := range r.Alarms {
		problems = append(problems, fmt.Sprintf("alarm %s: %s", alarm, cmp.Or(alarmAdvice[alarm], "see the members' logs")))
	}
	for _, w := range r.Webhooks {
		problems = append(problems, fmt.Sprintf("webhook %q is failing: %s", w.Name, w.Error))
	}
	for _, c := range r.Certificates {
		// A short-lived certificate is near its end only late in its life.
		if left := c.NotAfter.Sub(now); left < min(certificateLead, c.NotAfter.Sub(c.NotBefore)/10) {
			problems = append(problems, fmt.Sprintf("the certificate of %s ends on %s: renew it", c.Name, c.NotAfter.UTC().Format(time.DateTime)))
		}
	}
	return problems
}

func (m Member) problems(lag uint64) (problems []string) {
	say := func(format string, args ...any) {
		problems = append(problems, "member "+m.label()+" "+fmt.Sprintf(format, args...))
	}
	if m.Error != "" {
		say("doesn't answer: %s", m.Error)
		return problems
	}
	if !m.HasLeader {
		say("knows no leader: most members are down, or it can't reach them")
	}
	if m.PendingSync > max(slowSync, m.LastSync) {
		say("has waited %s for its disk: writes wait too", m.PendingSync.Round(time.Millisecond))
	} else if m.LastSync > slowSync {
		say("has a slow disk: its last sync took %s, and each write waits for one", m.LastSync.Round(time.Millisecond))
	}
	if lag > maxLag {
		say("is %d entries behind the others", lag)
	}
	if m.Quota > 0 && float64(m.Size) > nearlyFull*float64(m.Quota) {
		say("has used %s of its quota of %s: delete data and compact, or raise --quota-backend-bytes", mebibytes(m.Size), mebibytes(m.Quota))
	}
	return problems
}

func (m Member) label() string { return cmp.Or(m.Name, m.Endpoint, m.ID) }

func (r Report) lag(m Member) uint64 {
	return slices.MaxFunc(r.Members, func(a, b Member) int { return cmp.Compare(a.Applied, b.Applied) }).Applied - m.Applied
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }
