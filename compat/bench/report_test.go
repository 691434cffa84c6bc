package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

var publish = flag.Bool("publish", false, "write the figures into the manual")

const (
	pagePath  = "../../docs/performance.md"
	chartPath = "../../docs/cost.svg"
)

// A table is rows of cells, headings first.
type table [][]string

func newTable(headings ...string) *table { return &table{headings} }

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// compare adds a row of the references' figure, Keelson's and their ratio.
func (t *table) compare(name, unit string, reference, keelson float64, goal string) {
	t.add(name, amount(reference, unit), amount(keelson, unit), rounded(keelson/reference, 2), goal)
}

func (t *table) String() string {
	var text strings.Builder
	for i, row := range *t {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String()
}

// part is b.Run. A table that lacks one of its parts is not published.
func part(b *testing.B, name string, run func(*testing.B)) {
	ran := false
	b.Run(name, func(b *testing.B) {
		ran = true
		run(b)
	})
	if !ran && *publish {
		b.Errorf("-publish needs the part %q too", name)
	}
}

// report prints a table, and with -publish puts it between the page's two marks of that name.
func report(b *testing.B, name string, t *table) {
	fmt.Printf("\n%s\n", t)
	if !*publish || b.Failed() {
		return
	}
	begin, end := "<!-- "+name+" -->\n", "<!-- end -->\n"
	before, rest, begun := strings.Cut(string(harness.Must(os.ReadFile(pagePath))(b)), begin)
	_, after, ended := strings.Cut(rest, end)
	if !begun || !ended {
		b.Fatalf("%s has no place for the table %q", pagePath, name)
	}
	harness.Check(b, os.WriteFile(pagePath, []byte(before+begin+t.String()+end+after), 0o644))
}

func amount(value float64, unit string) string { return rounded(value, 3) + " " + unit }

// rounded keeps so many significant digits, and all that stand before the point.
func rounded(value float64, digits int) string {
	if value == 0 {
		return "0"
	}
	return strconv.FormatFloat(value, 'f', max(0, digits-1-int(math.Floor(math.Log10(math.Abs(value))))), 64)
}
