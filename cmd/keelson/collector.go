package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between two garbage collections the heap may grow by half, or by minHeadroom if that is more. Go's default,
// doubling, suits neither end: a small heap is collected all the time, and a large one is mostly encoded
// objects, which cost the collector little and would be given as much room again.
const (
	minHeadroom       = 24 << 20
	minGrowthPercent  = 50
	smallestHeapBytes = 4 << 20 // The runtime's own floor, which it multiplies by the percentage too.
)

// paceCollector sets the growth anew after every collection, unless the user has set GOGC.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(minGrowthPercent, 100*minHeadroom/max(live[0].Value.Uint64(), smallestHeapBytes))))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
