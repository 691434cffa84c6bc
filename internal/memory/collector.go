// Package memory paces the process's garbage collector, keeps it under the limit of its container, and says when that limit is near.
//
//   - Until Manage is called, as in tests, it changes nothing and reports no limit.
//   - It refuses nothing itself. The servers ask Now, which costs one atomic load.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/wake"
)

// heap is what a collection has left.
type heap struct {
	live    int64
	scanned int64 // The part that holds pointers, with stacks and globals.
}

// Headroom is a multiple of a collection's work: once at a rate of allocation up to calmRate, and growing with the rate up to busyRate.
const (
	calmRate      = 5 << 20 // Bytes a second.
	busyRate      = 4 * calmRate
	leastHeadroom = 8 << 20
)

// headroom is how far the heap may grow between two garbage collections, while so many bytes are allocated in a second.
//
// Go's default, doubling, goes by the size of the heap. But what a collection costs goes by its pointers, of which
// encoded objects and the store's index have few. And a process that allocates little seldom collects, however small its headroom.
func (h heap) headroom(rate int64) int64 {
	work := h.scanned + h.live/32
	wanted := work * (100 * min(max(rate, calmRate), busyRate) / calmRate) / 100
	return min(max(wanted, leastHeadroom), max(64<<20, min(h.live/2, 200<<20), h.live/5))
}

// smallestHeap is the runtime's own floor, which it multiplies by the percentage too.
const smallestHeap = 4 << 20

// A burst is over once less than quietBytes are allocated in quietTime. If it left more than worthReturning, that goes back to the system.
const (
	quietTime      = time.Second
	quietBytes     = 256 << 10
	worthReturning = 6 << 20
)

var (
	// paced is false while the collector is left to the user's GOGC.
	paced bool
	// lastHeap is nil unless the collector is paced.
	lastHeap atomic.Pointer[heap]
	// released counts the bytes that Released has been told of since the last return to the system.
	released   atomic.Int64
	mayBeSpare = wake.New()
)

// Manage looks after the heap from now on. If the user has set GOGC, that paces the collector; GOMEMLIMIT, if it is lower, limits it.
// BenchmarkTricks/collector in compat/bench shows what this saves.
func Manage() {
	unmapStartupPages()
	collected := wake.New()
	go newGuard().run(collected)
	if paced = os.Getenv("GOGC") == ""; paced {
		go func() {
			for range mayBeSpare {
				returnLeftovers()
			}
		}()
	}
	afterCollection(collected)
}

// Released tells of about so many bytes that are no longer in use. The runtime finds that out only when it collects, which a quiet process doesn't.
func Released(bytes int64) {
	if released.Add(bytes) > worthReturning {
		mayBeSpare.Raise()
	}
}

// afterCollection runs again after every collection.
func afterCollection(collected wake.Signal) {
	setGrowth()
	runtime.AddCleanup(new(*byte), afterCollection, collected)
	collected.Raise()
	mayBeSpare.Raise()
}

// setGrowth allows for a burst, since nobody is awake to see one begin. If there is none, returnLeftovers finds out within a second.
func setGrowth() {
	if paced {
		m := measureEach(liveHeap, scannable)
		lastHeap.Store(&heap{live: max(m[0], smallestHeap), scanned: m[1]})
		paceFor(busyRate)
	}
}

func paceFor(rate int64) {
	h := lastHeap.Load()
	if h == nil {
		return
	}
	// The runtime takes the percentage of stacks and globals too. Setting it stops the world.
	m := measureEach(scannedStacks, scannedGlobals, gcPercent)
	if percent := 100 * h.headroom(rate) / (h.live + m[0] + m[1]); percent != m[2] {
		debug.SetGCPercent(int(percent))
	}
}

// returnLeftovers follows a burst to its end. The runtime would keep the burst's garbage for minutes, and the room for it for good.
func returnLeftovers() {
	for allocated := int64(quietBytes); allocated >= quietBytes; {
		before := measure(allocations)
		time.Sleep(quietTime)
		allocated = measure(allocations) - before
		paceFor(allocated * int64(time.Second/quietTime))
	}
	if released.Swap(0) > worthReturning {
		runtime.GC() // Pools keep their buffers through one collection.
	}
	if measure(heapObjects, heapFree)-measure(liveHeap) > worthReturning {
		debug.FreeOSMemory()
	}
}

// The runtime's metrics.
const (
	allocations    = "/gc/heap/allocs:bytes"
	liveHeap       = "/gc/heap/live:bytes"
	gcPercent      = "/gc/gogc:percent"
	scannable      = "/gc/scan/total:bytes"
	scannedStacks  = "/gc/scan/stack:bytes"
	scannedGlobals = "/gc/scan/globals:bytes"
	allMapped      = "/memory/classes/total:bytes"
	heapObjects    = "/memory/classes/heap/objects:bytes"
	heapFree       = "/memory/classes/heap/free:bytes"
	heapReleased   = "/memory/classes/heap/released:bytes"
	heapUnused     = "/memory/classes/heap/unused:bytes"
)

// measure returns the sum of some metrics.
func measure(names ...string) (sum int64) {
	for _, value := range measureEach(names...) {
		sum += value
	}
	return sum
}

// measureEach reads some metrics at one moment.
func measureEach(names ...string) []int64 {
	samples, values := make([]metrics.Sample, len(names)), make([]int64, len(names))
	for i, name := range names {
		samples[i].Name = name
	}
	metrics.Read(samples)
	for i, sample := range samples {
		values[i] = int64(sample.Value.Uint64())
	}
	return values
}
