package memory

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// DropProgramPages takes the program's code and constants out of the resident set. Those that are used come back from the kernel's cache.
// Starting the process touches over 50 MiB of them, nearly all for the API server, and a member of the store never needs those again.
func DropProgramPages() {
	program, err := os.Executable()
	if err != nil {
		return
	}
	smaps, _ := os.ReadFile("/proc/self/smaps") // Without it, the pages only stay.
	for _, m := range unchangedMappings(string(smaps), program) {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, m.start, m.end-m.start, syscall.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// unchangedMappings returns those of a file that can't be written, and in which no loader or debugger has changed a page.
// Dropping a changed page would undo the change, whether it is resident or in swap.
func unchangedMappings(smaps, file string) (found []mapping) {
	var m mapping
	var unchanged bool
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &m.start, &m.end)
			unchanged = err == nil && strings.HasPrefix(fields[1], "r-") && strings.HasSuffix(line, " "+file+"\n")
		case fields[0] == "Anonymous:" || fields[0] == "Swap:":
			unchanged = unchanged && fields[1] == "0"
		case fields[0] == "VmFlags:" && unchanged: // The last line about a mapping.
			found = append(found, m)
		}
	}
	return found
}
