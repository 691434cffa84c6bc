package memory

import (
	"slices"
	"testing"
)

func TestOnlyUnchangedPagesOfTheProgramAreDropped(t *testing.T) {
	describe := func(head, anonymous, swap string) string {
		return head + "\nRss: 8 kB\nAnonymous: " + anonymous + " kB\nSwap: " + swap + " kB\nVmFlags: rd mr\n"
	}
	smaps := describe("1000-2000 r-xp 00000000 fe:00 12   /my bin/keelson", "0", "0") +
		describe("2000-3000 r--p 00001000 fe:00 12   /my bin/keelson", "4", "0") +
		describe("3000-4000 r--p 00002000 fe:00 12   /my bin/keelson", "0", "4") +
		describe("4000-5000 rw-p 00003000 fe:00 12   /my bin/keelson", "0", "0") +
		describe("5000-6000 r--p 00000000 00:00 0", "0", "0") +
		describe("6000-a000 r--p 00004000 fe:00 12   /my bin/keelson", "0", "0")
	if got := unchangedMappings(smaps, "/my bin/keelson"); !slices.Equal(got, []mapping{{0x1000, 0x2000}, {0x6000, 0xa000}}) {
		t.Errorf("got %x", got)
	}
}
