package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/keelson/keelson/internal/wake"
)

// headroom is how far the heap may grow between two garbage collections. Go's default, doubling, suits neither end:
// a small heap is collected all the time, and a large one is mostly encoded objects, which cost the collector little.
func headroom(live int64) int64 { return max(64<<20, min(live/2, 256<<20), live/4) }

// smallestHeap is the runtime's own floor, which it multiplies by the percentage too.
const smallestHeap = 4 << 20

// A burst is over once less than quietBytes are allocated in quietTime. If it left more than worthReturning, that goes back to the system.
const (
	quietTime      = time.Second
	quietBytes     = 256 << 10
	worthReturning = 6 << 20
)

// paceCollector manages the heap from now on, unless the user has set GOGC.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	collected := wake.New()
	setGrowth(collected)
	go func() {
		for range collected {
			returnLeftovers()
		}
	}()
}

// setGrowth runs again after every collection.
func setGrowth(collected wake.Signal) {
	live := max(heapBytes("/gc/heap/live:bytes"), smallestHeap)
	debug.SetGCPercent(int(100 * headroom(live) / live))
	runtime.AddCleanup(new(*byte), setGrowth, collected)
	collected.Raise()
}

// returnLeftovers waits for the end of a burst. The runtime would keep the burst's garbage for minutes, and the room for it for good.
func returnLeftovers() {
	for allocated := int64(quietBytes); allocated >= quietBytes; {
		before := heapBytes("/gc/heap/allocs:bytes")
		time.Sleep(quietTime)
		allocated = heapBytes("/gc/heap/allocs:bytes") - before
	}
	held := heapBytes("/memory/classes/heap/objects:bytes") + heapBytes("/memory/classes/heap/free:bytes")
	if held-heapBytes("/gc/heap/live:bytes") > worthReturning {
		debug.FreeOSMemory()
	}
}

func heapBytes(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
