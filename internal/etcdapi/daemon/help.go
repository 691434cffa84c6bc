package daemon

import (
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/keelson/keelson/internal/etcdapi"
)

var fateTitles = [...]string{honoured: "Honoured", noEffect: "Accepted, with no effect", refused: "Refused"}

func writeHelp(w io.Writer, program string) error {
	var b strings.Builder
	fmt.Fprintf(&b, "Run one member of a store, in etcd's place.\n\nUsage:\n  %s [flags]\n\n", program)
	b.WriteString("The flags are etcd's. Each can also be a variable: --data-dir is ETCD_DATA_DIR.\n")
	table := settings(new(config))
	for i, s := range table {
		if i == 0 || s.fate != table[i-1].fate {
			fmt.Fprintf(&b, "\n%s:\n", fateTitles[s.fate])
		}
		fmt.Fprintf(&b, "  --%s %s", s.name, s.value.kind)
		if s.initial != "" {
			fmt.Fprintf(&b, " (default %s)", s.initial)
		}
		fmt.Fprintf(&b, "\n        %s\n", s.about)
	}
	fmt.Fprintf(&b, "\nExample:\n  %s --data-dir ./data &\n  etcdctl put greeting hello\n", program)
	_, err := io.WriteString(w, b.String())
	return err
}

// writeVersion has etcd's four lines, which installers and test suites parse.
func writeVersion(w io.Writer) error {
	_, err := fmt.Fprintf(w, "etcd Version: %s\nGit SHA: none (this is Keelson)\nGo Version: %s\nGo OS/Arch: %s/%s\n",
		etcdapi.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
