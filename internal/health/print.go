package health

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Table words the report for people.
func (r Report) Table(problems []string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = printable(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // A Builder doesn't fail.
	}
	if len(problems) == 0 {
		row("Healthy.")
	}
	for _, problem := range problems {
		row("Problem: " + problem)
	}
	if len(r.Members) > 0 {
		row()
		if summary := r.summary(); summary != "" {
			row(summary)
		}
		row("MEMBER", "ID", "ENDPOINT", "ROLE", "VERSION", "REVISION", "LAG", "SPACE", "LIVE", "HISTORY", "LAST SYNC")
		for _, m := range r.Members {
			row(m.cells()...)
		}
	}
	if len(r.Slowest) > 0 {
		row()
		row("SLOWEST REQUESTS", "TOOK", "CAUSE", "USER", "AT")
		for _, slow := range r.Slowest {
			row(strings.TrimSpace(slow.Verb+" "+slow.Object), slow.Took.Round(time.Millisecond).String(), slow.Cause, cmp.Or(slow.User, "-"), slow.Began.Local().Format(time.TimeOnly))
		}
	}
	_ = table.Flush()
	return out.String()
}

// printable keeps a client's text, such as a path, from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func (r Report) summary() string {
	clusters := r.clusters()
	if len(clusters) != 1 {
		return ""
	}
	switch spare := r.Spare(); {
	case spare < 0:
		return "Cluster " + clusters[0]
	case spare == 1:
		return "Cluster " + clusters[0] + " can take 1 more failure."
	default:
		return fmt.Sprintf("Cluster %s can take %d more failures.", clusters[0], spare)
	}
}

func (m Member) cells() []string {
	cells := []string{m.label(), cmp.Or(m.ID, "-"), cmp.Or(m.Endpoint, "-"), m.role(), cmp.Or(m.Version, "-")}
	if m.Error != "" {
		return append(cells, "-", "-", "-", "-", "-", "-")
	}
	live, history := "-", "-"
	if m.Live+m.History == m.Size {
		live, history = Mebibytes(m.Live), Mebibytes(m.History)
	}
	return append(cells, strconv.FormatInt(m.Revision, 10), strconv.FormatUint(m.Lag, 10), m.space(), live, history, m.syncTime())
}

func (m Member) role() string {
	switch {
	case m.Refused:
		return "unknown"
	case m.Error != "":
		return "down"
	case m.Leader:
		return "leader"
	case m.Learner:
		return "learner"
	}
	return "follower"
}

func (m Member) space() string {
	if m.Quota <= 0 {
		return Mebibytes(m.Size)
	}
	return fmt.Sprintf("%s (%d%%)", Mebibytes(m.Size), 100*m.Size/m.Quota)
}

func (m Member) syncTime() string {
	if m.LastSync == 0 {
		return "-"
	}
	return m.LastSync.Round(100 * time.Microsecond).String()
}
