package memory

import (
	"crypto/sha256"
	"os"
	"testing"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/must"
)

// table lies in the binary's data, where a change exists only in memory.
var table = [1 << 16]byte{1}

func TestUnmappingKeepsWhatTheProcessHasWritten(t *testing.T) {
	for i := range table {
		table[i] = byte(i % 251)
	}
	mapped := func() uint64 { return must.Get(must.Get(procfs.Self()).NewStatus()).RssFile }
	sum, before := sha256.Sum256(table[:]), mapped()
	unmapStartupPages()
	if after := mapped(); after >= before {
		t.Errorf("%d bytes of files are mapped, and %d were before", after, before)
	}
	if sha256.Sum256(table[:]) != sum {
		t.Error("a variable has lost its value")
	}
}

// A debugger's breakpoints, the kernel's probes and the output of an unpacker are all such changes.
func TestUnmappingKeepsWhatWasWrittenToReadOnlyPages(t *testing.T) {
	const text = "a constant that only this test reads"
	first := unsafe.Pointer(unsafe.StringData(text))
	at := int(uintptr(first)) % os.Getpagesize()
	page := unsafe.Slice((*byte)(unsafe.Add(first, -at)), os.Getpagesize())
	// With some linkers, constants lie among the code.
	must.Do(unix.Mprotect(page, unix.PROT_READ|unix.PROT_EXEC|unix.PROT_WRITE))
	page[at] = 'A'
	must.Do(unix.Mprotect(page, unix.PROT_READ|unix.PROT_EXEC))
	unmapStartupPages()
	if page[at] != 'A' {
		t.Error("the change is lost")
	}
}
