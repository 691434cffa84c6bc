//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of CPU time in /proc (USER_HZ).
const tick = 10 * time.Millisecond

func number(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}

// groupMembers maps each live process in the groups of procs to the CPU time
// of the children it has reaped.
func groupMembers(procs []*proc) map[int]time.Duration {
	const state, pgrp, cutime, cstime, threads = 0, 2, 13, 14, 17 // fields after the command name
	members := map[int]time.Duration{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		f := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(f) <= threads || f[state] == "Z" && number(f[threads]) <= 1 {
			continue
		}
		if slices.ContainsFunc(procs, func(p *proc) bool { return int64(p.pid) == number(f[pgrp]) }) {
			pid := int(number(filepath.Base(filepath.Dir(path))))
			members[pid] = time.Duration(number(f[cutime])+number(f[cstime])) * tick
		}
	}
	return members
}

// serverCPU is user plus system time over all the subject's processes. It reads
// each one's CPU clock: /proc/PID/stat's utime+stime before rounding to 10 ms,
// which is too coarse for a fast server.
func (r *run) serverCPU() (total time.Duration) {
	for pid, reaped := range groupMembers(r.procs) {
		var ts unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|2), &ts) == nil { // clock_getcpuclockid(3)
			total += time.Duration(ts.Nano()) + reaped
		}
	}
	return total
}

// addMemory reports memory summed over the subject's processes.
func (r *run) addMemory(name string) {
	kib := map[string]int64{}
	for pid := range groupMembers(r.procs) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		for line := range strings.Lines(string(status)) {
			if f := strings.Fields(line); len(f) == 3 {
				kib[f[0]] += number(f[1])
			}
		}
	}
	r.addBytes(name+".rss_mib", kib["VmRSS:"]<<10)
	r.addBytes(name+".hwm_mib", kib["VmHWM:"]<<10)
	r.addBytes(name+".anon_mib", kib["RssAnon:"]<<10)
}

// diskBytes is the space allocated under dir, preallocation included.
func diskBytes(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return total
}

// machine is CPU time so far: the whole machine's, and ours with reaped children.
type machine struct{ total, idle, ours time.Duration }

func sampleMachine() (m machine) {
	stat, _ := os.ReadFile("/proc/stat")
	if f := strings.Fields(string(stat)); len(f) > 8 {
		for _, ticks := range f[1:9] {
			m.total += time.Duration(number(ticks)) * tick
		}
		m.idle = time.Duration(number(f[4])+number(f[5])) * tick
	}
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var u syscall.Rusage
		_ = syscall.Getrusage(who, &u)
		m.ours += time.Duration(u.Utime.Nano() + u.Stime.Nano())
	}
	return m
}

// othersSince is the percentage of all cores that went to other work or was stolen.
func (m machine) othersSince(old machine) float64 {
	total := m.total - old.total
	others := total - (m.idle - old.idle) - (m.ours - old.ours)
	return 100 * float64(max(0, others)) / float64(max(tick, total))
}
