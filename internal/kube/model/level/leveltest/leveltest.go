// Package leveltest runs a test at chosen API levels. A process serves one level,
// so each other level gets a process of its own, which runs only that test.
package leveltest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// choiceVariable tells such a process which subtest it is for.
const choiceVariable = "KEELSON_TEST_CHOICE"

// ranLine is how the process shows that it has found that subtest.
const ranLine = "leveltest: the test has run"

// At runs test as a subtest at each of the levels, or at all if none is given.
// What comes before the call runs in each process, and must not ask for the level.
func At(t *testing.T, test func(*testing.T), levels ...level.Level) {
	t.Helper()
	if len(levels) == 0 {
		levels = level.All()
	}
	for _, l := range levels {
		With(t, level.Choice{Level: l}, test)
	}
}

// With runs test as a subtest, at a level whose gates may be switched.
func With(t *testing.T, choice level.Choice, test func(*testing.T)) {
	t.Helper()
	t.Run(choice.Level.String(), func(t *testing.T) {
		if os.Getenv(choiceVariable) == t.Name() {
			if err := level.Apply(choice); err != nil {
				t.Fatal(err)
			}
			test(t)
			fmt.Println(ranLine)
			return
		}
		if len(choice.Switched) == 0 && level.Served() == choice.Level {
			test(t)
			return
		}
		pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
		child := exec.CommandContext(t.Context(), os.Args[0], append(ownFlags(), "-test.run="+pattern)...)
		child.Env = append(os.Environ(), level.Variable+"="+choice.Level.String(), choiceVariable+"="+t.Name())
		if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), ranLine) {
			t.Errorf("the test didn't pass (%v):\n%s", err, out)
		}
	})
}

// ownFlags returns the flags that the test's package defines, such as -rewrite. Those of `go test` name files that belong to this process.
func ownFlags() (flags []string) {
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			flags = append(flags, "-"+f.Name+"="+f.Value.String())
		}
	})
	return flags
}
