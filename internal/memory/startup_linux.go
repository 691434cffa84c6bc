package memory

import (
	"debug/elf"
	"os"

	"golang.org/x/sys/unix"
)

// unmapStartupPages drops the binary's read-only pages from the process. Those that it uses again come back from the page cache.
//
// Some 700 packages initialize themselves before main, and the kernel maps sixteen pages for each one that they touch.
// That is half of the binary, most of which a command never needs again: a store uses nothing of Kubernetes.
// The kernel is slower to reclaim a page that is mapped, and counts it as the process's when it picks one to kill.
func unmapStartupPages() {
	binary, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer func() { _ = binary.Close() }()
	page := uint64(os.Getpagesize())
	for _, segment := range binary.Progs {
		// Only such a segment is known to lie at its stated address, and to equal the file.
		if binary.Type == elf.ET_EXEC && segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 && segment.Vaddr%page == 0 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(segment.Vaddr), uintptr(segment.Filesz/page*page), unix.MADV_DONTNEED)
		}
	}
}
