package flags

import (
	"flag"
	"os"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "regenerate the manual")

func TestManualIsCurrent(t *testing.T) {
	const page = "../../../../docs/apiserver-flags.md"
	if *rewrite {
		if err := os.WriteFile(page, []byte(Manual()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if text, err := os.ReadFile(page); err != nil || string(text) != Manual() {
		t.Errorf("%s is out of date (%v): run this test with -rewrite", page, err)
	}
}
