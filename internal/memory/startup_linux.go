package memory

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapStartupPages drops the binary's read-only pages from the process. Those that it uses again come back from the page cache.
//
// Some 700 packages initialize themselves before main, and the kernel maps sixteen pages for each one that they touch.
// That is half of the binary, most of which a command never needs again: a store uses nothing of Kubernetes.
// The kernel is slower to reclaim a page that is mapped, and counts it as the process's when it picks one to kill.
func unmapStartupPages() {
	binary, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/smaps") // Without it, nothing is dropped.
	var from, to uintptr
	var droppable bool
	for line := range strings.Lines(string(mappings)) {
		// A mapping has a line with its addresses and its file, then lines of figures, of which the flags come last.
		switch name, rest, _ := strings.Cut(line, " "); {
		case !strings.HasSuffix(name, ":"):
			_, err := fmt.Sscanf(name, "%x-%x", &from, &to)
			droppable = err == nil && strings.HasPrefix(rest, "r-") && strings.HasSuffix(rest, " "+binary+"\n")
		case name == "Anonymous:" || name == "Swap:": // Such pages differ from the file, by a breakpoint or a relocation.
			droppable = droppable && strings.TrimSpace(rest) == "0 kB"
		case name == "VmFlags:" && droppable:
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
		}
	}
}
