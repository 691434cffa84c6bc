package memory

import (
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// systemLimit returns the lower of the limits of the process's cgroup, v1 or v2, and of `ulimit -d`, or 0 if there is neither.
func systemLimit() int64 {
	limit := dataLimit()
	if ofCgroup, err := memlimit.FromCgroup(); err == nil && ofCgroup > 0 { // Any error means that no limit is known.
		limit = min(limit, ofCgroup)
	}
	if limit >= math.MaxInt64 {
		return 0
	}
	return int64(limit)
}

// dataLimit returns what `ulimit -d` leaves to the runtime. That limit also counts mappings that the runtime doesn't,
// touched or not, and the gaps in the heap that have gone back to the system, for which an eighth is set aside.
func dataLimit() uint64 {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil || limit.Cur >= math.MaxInt64 {
		return math.MaxUint64
	}
	status, _ := os.ReadFile("/proc/self/status") // Without it, the whole limit is the best guess.
	_, figure, _ := strings.Cut(string(status), "VmData:")
	var kib int64
	_, _ = fmt.Sscan(figure, &kib)
	others := max(kib<<10-measure(allMapped), 0)
	return uint64(max((int64(limit.Cur)-others)/8*7, 1))
}
