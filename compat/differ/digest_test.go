package differ

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/must"
)

var record = flag.Bool("record", false, "compare the levels between the oldest and the newest live, and rewrite their digests")

// A summary stands for the reference's answers about one sample in the quick run.
type summary struct {
	// answered is a digest of all that a live run compares, but for the wording of errors.
	answered string
	// deliberate are the digests of the requests on which Keelson differs on purpose. answered leaves them out.
	deliberate []string
}

// TestKindsAnswerAsRecorded covers the levels whose kube-apiserver CI doesn't build.
func TestKindsAnswerAsRecorded(t *testing.T) {
	if *full || *only != "" {
		t.Skip("the digests are those of the whole quick run")
	}
	for l := level.Oldest + 1; l < level.Newest; l++ {
		t.Run(l.String(), func(t *testing.T) {
			harness.UseLevel(t, l)
			keelson, file := connect(t, harness.StartKeelson(t)), filepath.Join("testdata", "digests", l.String())
			plans := newPlanner(keelson).chosen(ownSamples("."))
			if *record {
				writeSummaries(t, file, plans, keelson)
			} else {
				checkSummaries(t, file, plans, keelson)
			}
		})
	}
}

func writeSummaries(t *testing.T, file string, plans []*plan, keelson *server) {
	reference, results := connect(t, harness.StartReference(t)), newTally(t)
	lines := make(chan string, len(plans))
	each(plans, func(pl *plan) {
		theirs, ours := reference.open(pl), keelson.open(pl)
		var answers, deliberate []string
		for _, p := range pl.probes {
			want, got := theirs.ask(p), ours.ask(p)
			results.requireValid(pl, p, want)
			found := compare(pl, p, want, got)
			if delete(found, messages); !results.add(pl, p, found) {
				deliberate = append(deliberate, digest(p.name))
			} else if answers = append(answers, essence(pl, p, want)); essence(pl, p, want) != essence(pl, p, got) {
				t.Errorf("%s %s: equal answers have different digests:\n%s\n%s", pl.name, p.name, want.Body, got.Body)
			}
		}
		lines <- strings.Join(append([]string{pl.name, pl.asked(), digest(answers)}, deliberate...), " ") + "\n"
	})
	close(lines)
	var all []string
	for line := range lines {
		all = append(all, line)
	}
	slices.Sort(all)
	must.Do(os.WriteFile(file, []byte(strings.Join(all, "")), 0o644))
}

func checkSummaries(t *testing.T, file string, plans []*plan, keelson *server) {
	summaries := map[string]summary{}
	for line := range strings.Lines(string(must.Get(os.ReadFile(file)))) {
		words := strings.Fields(line)
		summaries[words[1]] = summary{words[2], words[3:]}
	}
	each(plans, func(pl *plan) {
		want, known := summaries[pl.asked()]
		if !known {
			t.Errorf("%s has changed since it was recorded: run this test with -record", pl.name)
			return
		}
		var answers []string
		s := keelson.open(pl)
		for _, p := range pl.probes {
			if got := s.ask(p); !slices.Contains(want.deliberate, digest(p.name)) {
				answers = append(answers, essence(pl, p, got))
			}
		}
		if digest(answers) != want.answered {
			t.Errorf("%s is answered otherwise than by the reference: run this test with -record to see how", pl.name)
		}
	})
}

// asked changes with the sample and its requests.
func (pl *plan) asked() string {
	parts := []string{pl.id}
	for _, p := range pl.probes {
		parts = append(parts, p.name)
	}
	return digest(parts)
}

// essence is a digest that is the same for answers between which compare finds no difference but in wording.
func essence(pl *plan, p probe, a answer) string {
	body := decode[object](a.Body)
	if a.Code >= 300 {
		return digest(a.Code, asSet(complaints(body, false)))
	}
	var compared any
	switch p.step {
	case "table":
		compared = steadyTable(a.Body)
	case "select":
		items, _ := body["items"].([]any)
		compared = len(items)
	default:
		parts := []any{takeOwnWork(pl, body), body}
		if bytes.Contains(a.Table, []byte(`"kind":"Table"`)) {
			parts = append(parts, steadyTable(a.Table))
		}
		compared = parts
	}
	return digest(a.Code, asSet(a.Warnings), steady("", compared))
}

func asSet(lines []string) map[string]bool {
	set := map[string]bool{}
	for _, line := range lines {
		set[steady("", line).(string)] = true
	}
	return set
}

// steady blanks what differs from one run or server to the next.
func steady(at string, value any) any {
	switch value := value.(type) {
	case object:
		fields := object{}
		for name, member := range value {
			fields[name] = steady(at+"/"+name, member)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = steady(fmt.Sprint(at, "/", i), item)
		}
		return items
	case string:
		if generated.MatchString(value) || drawn.MatchString(at) && value != "None" {
			return "*"
		}
		return chance.ReplaceAllString(value, "*")
	case int64:
		if drawn.MatchString(at) {
			return 0
		}
	}
	return value
}
