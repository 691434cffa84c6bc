package memory

import (
	"crypto/sha256"
	"testing"

	"github.com/prometheus/procfs"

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
