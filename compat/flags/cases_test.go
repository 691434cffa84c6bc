package flags

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keelson/keelson/compat/harness"
)

var rewrite = flag.Bool("rewrite", false, "ask the references about the cases that have no verdict yet, which takes minutes for all of them")

const (
	starts  = "starts"
	refuses = "refuses"
	unasked = "?"
)

// A fate is what the manual says of a flag.
type fate int

const (
	honoured fate = iota
	noEffect
	refused
)

// readManual returns the fate of each flag on a page. One page tells it in the row, and the other in the heading above.
func readManual(t *testing.T, page string) map[string]fate {
	fates, heading, names := map[string]fate{}, "", regexp.MustCompile("`--([a-z0-9-]+)`")
	for line := range strings.Lines(string(harness.Must(os.ReadFile("../../docs/" + page))(t))) {
		if strings.HasPrefix(line, "## ") {
			heading = line
		} else if strings.HasPrefix(line, "| `--") {
			spellings, text, _ := strings.Cut(line, " | ")
			for _, name := range names.FindAllStringSubmatch(spellings, -1) {
				switch {
				case strings.HasPrefix(text, "**No effect**"), strings.Contains(heading, "no effect"):
					fates[name[1]] = noEffect
				case strings.HasPrefix(text, "**Refused**"), strings.Contains(heading, "Refused"):
					fates[name[1]] = refused
				default:
					fates[name[1]] = honoured
				}
			}
		}
	}
	return fates
}

// A testCase is a line of a file in testdata. Its columns are the flags, each reference's verdict, and what is special about Keelson's:
//
//	idle             it starts, and logs that the first flag has no effect here
//	starts: WHY      it starts although the reference doesn't
//	refuses: WHY     it refuses although the reference starts
type testCase struct {
	args     []string
	verdicts []string
	special  string
}

func nameOf(arg string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
	return name
}

// subject is the flag that the case is about.
func (c *testCase) subject() string { return nameOf(c.args[0]) }

func (c *testCase) isEmptyValue() bool { return len(c.args) == 1 && strings.HasSuffix(c.args[0], "=") }

func (c *testCase) String() string {
	return strings.TrimSuffix(strings.Join([]string{strings.Join(c.args, " "), strings.Join(c.verdicts, " "), c.special}, " | "), " | ")
}

// over returns a command line in which the case's flags take the place of those with the same names.
func (c *testCase) over(usual []string) []string {
	return append(slices.DeleteFunc(slices.Clone(usual), func(arg string) bool {
		// An empty address leaves the earlier one, so that no test listens beyond loopback.
		return nameOf(arg) != "bind-address" && slices.ContainsFunc(c.args, func(own string) bool { return nameOf(own) == nameOf(arg) })
	}), c.args...)
}

// readCases also sees to it that each row of the manual is tried with an empty value and with another.
func readCases(t *testing.T, file string, manual map[string]fate) (cases []*testCase) {
	for line := range strings.Lines(string(harness.Must(os.ReadFile(file))(t))) {
		columns := append(strings.Split(strings.TrimSpace(line), " | "), "")
		cases = append(cases, &testCase{strings.Fields(columns[0]), strings.Fields(columns[1]), columns[2]})
	}
	for name := range manual {
		for _, empty := range []bool{true, false} {
			if !slices.ContainsFunc(cases, func(c *testCase) bool { return c.subject() == name && c.isEmptyValue() == empty }) {
				t.Errorf("%s must try --%s both with an empty value and with another", file, name)
			}
		}
	}
	return cases
}

// record fills in one reference's column. It saves each verdict at once, so that a recording can be interrupted.
func record(t *testing.T, file string, cases []*testCase, column int, try func(*testing.T, *testCase) outcome) {
	var saving sync.Mutex
	t.Run("recording", func(t *testing.T) {
		for _, c := range cases {
			if !*rewrite || c.verdicts[column] != unasked {
				continue
			}
			t.Run(c.subject(), func(t *testing.T) {
				t.Parallel()
				verdict := try(t, c).verdict
				saving.Lock()
				defer saving.Unlock()
				c.verdicts[column] = verdict
				var text strings.Builder
				for _, c := range cases {
					fmt.Fprintln(&text, c)
				}
				harness.Check(t, os.WriteFile(file, []byte(text.String()), 0o644))
			})
		}
	})
}

// An outcome is how a start went.
type outcome struct{ verdict, log string }

// attempt runs a program in an empty folder, until it ends or prints that it has started.
func attempt(t *testing.T, argv []string, started string) outcome {
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer stop()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = harness.Must(os.MkdirTemp("", "flags"))(t)
	defer func() { harness.Check(t, os.RemoveAll(cmd.Dir)) }()
	output := harness.Must(cmd.StdoutPipe())(t)
	cmd.Stderr = cmd.Stdout
	harness.Check(t, cmd.Start())
	result := outcome{verdict: refuses}
	for lines := bufio.NewScanner(output); result.verdict != starts && lines.Scan(); {
		if result.log += lines.Text() + "\n"; strings.Contains(lines.Text(), started) {
			result.verdict = starts
		}
	}
	if ctx.Err() != nil {
		t.Errorf("%s neither started nor ended:\n%s", argv, result.log)
	}
	stop()
	_ = cmd.Wait() // It has failed, or was killed.
	return result
}

// check holds Keelson's outcome against the manual and the reference's verdict.
func (c *testCase) check(t *testing.T, said fate, reference string, got outcome) {
	want, name := reference, regexp.QuoteMeta(c.subject())
	special, _, _ := strings.Cut(c.special, ":")
	switch {
	case special == starts || special == refuses:
		if want = special; !slices.ContainsFunc(c.verdicts, func(verdict string) bool { return verdict != special }) {
			t.Errorf("%s: that is no difference", c)
		}
	case said == noEffect && reference == refuses: // Of a value that is never used, only the form is checked.
		want = got.verdict
	}
	logged := regexp.MustCompile(`(?m)^.*(no effect.*"(--)?` + name + `"|"(--)?` + name + `".*no effect)`).MatchString(got.log)
	switch {
	case got.verdict != want:
		t.Errorf("%s: Keelson %s:\n%s", c, got.verdict, got.log)
	case strings.Contains(got.log, "goroutine "):
		t.Errorf("%s: Keelson crashes:\n%s", c, got.log)
	case got.verdict == refuses && !c.isNamedIn(got.log):
		t.Errorf("%s: the refusal names neither the flag nor its value:\n%s", c, got.log)
	case got.verdict == starts && logged != (said == noEffect || special == "idle"):
		t.Errorf("%s: the log and the manual disagree on whether it has an effect:\n%s", c, got.log)
	}
}

func (c *testCase) isNamedIn(log string) bool {
	_, value, _ := strings.Cut(c.args[0], "=")
	value = strings.NewReplacer("$DIR", "", "$FREE", "").Replace(value)
	family, _, _ := strings.Cut(c.subject(), "-")
	return strings.Contains(log, "--"+c.subject()) || strings.Contains(log, "--"+family+"-*") || len(value) > 3 && strings.Contains(log, value)
}

// checkRefusals sees that each flag which the manual calls refused has a case in which it is.
func checkRefusals(t *testing.T, cases []*testCase, manual map[string]fate) {
	for name, said := range manual {
		if said == refused && !slices.ContainsFunc(cases, func(c *testCase) bool {
			return c.subject() == name && !c.isEmptyValue() && (strings.HasPrefix(c.special, refuses) || c.special == "" && !slices.Contains(c.verdicts, starts))
		}) {
			t.Errorf("no case shows that --%s is refused", name)
		}
	}
}

// checkHelp sees that each flag in a reference's help has a row.
func checkHelp(t *testing.T, program string, manual map[string]fate) {
	help, _ := exec.Command(program, "--help").CombinedOutput() // etcd's status is 2.
	names := regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?--([a-z0-9-]+)`).FindAllStringSubmatch(string(help), -1)
	if len(names) < 100 {
		t.Fatalf("%s has only %d flags:\n%s", program, len(names), help)
	}
	for _, name := range names {
		if _, found := manual[name[1]]; !found && name[1] != "help" {
			t.Errorf("--%s of %s has no row", name[1], program)
		}
	}
}
