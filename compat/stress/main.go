//go:build linux

// Command stress runs one scenario against Keelson or, with -ref, against the real programs.
// It moves itself into new network and mount namespaces, so traffic can't leave loopback.
package main

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	keelson   = flag.String("keelson", os.Getenv("KEELSON"), "the binary")
	peers     = flag.String("peers", os.Getenv("KEELSON_REFERENCES"), "where etcd and kube-apiserver are")
	standIn   = flag.String("stand-in", "compat/stress/stand-in", "plays `keelson up` with the references")
	ref       = flag.Bool("ref", false, "run the references")
	size      = flag.Int("n", 0, "size; 0 is the scenario's own")
	workers   = flag.Int("c", 0, "clients; 0 is the scenario's own")
	members   = flag.Int("members", 0, "members of a store; 0 is the scenario's own")
	mode      = flag.String("mode", "", "variant of the scenario")
	profile   = flag.String("prof", "", "write a CPU profile of the steps whose name has this text")
	keep      = flag.String("logs", "", "copy the servers' logs to this folder")
	inCgroup  = flag.Bool("cgroup", false, "cap memory with a cgroup (v1) in place of ulimit -d")
	limit     = flag.Duration("limit", 5*time.Minute, "end everything after this long")
	scenarios = map[string]func(){}
	dir       string
	startedMu sync.Mutex
	started   []*proc
)

func main() {
	flag.Parse()
	run := scenarios[flag.Arg(0)]
	if run == nil {
		fmt.Println("usage: stress [flags] SCENARIO, one of:", slices.Sorted(maps.Keys(scenarios)))
		os.Exit(2)
	}
	if os.Getenv("STRESS_INSIDE") == "" {
		self, _ := os.Executable()
		cmd := exec.Command("unshare", append([]string{"--net", "--mount", "nice", self}, os.Args[1:]...)...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "STRESS_INSIDE=1"), os.Stdout, os.Stderr
		if cmd.Run() != nil {
			os.Exit(1)
		}
		return
	}
	sh("ip link set lo up")
	dir = must(os.MkdirTemp("", "stress-"))
	time.AfterFunc(*limit, func() { fatal("FIGURE not finished within", *limit) })
	fmt.Printf("== %s\n", strings.Join(os.Args[1:], " "))
	run()
	cleanUp()
}

func cleanUp() {
	startedMu.Lock()
	for _, p := range started {
		p.kill()
		if *keep != "" {
			_ = exec.Command("cp", p.log, *keep).Run()
		}
	}
	if cgroup != "" {
		_ = os.Remove(cgroup)
	}
	_ = syscall.Unmount(dir+"/small", syscall.MNT_DETACH)
	_ = os.RemoveAll(dir)
}

func fatal(a ...any) { fmt.Println(a...); cleanUp(); os.Exit(1) }
func ok(err error) {
	if err != nil {
		fatal("FAILED:", err)
	}
}
func must[T any](v T, err error) T { ok(err); return v }
func or(flag *int, own int) int {
	if *flag > 0 {
		return *flag
	}
	return own
}
func sh(line string) {
	if out, err := exec.Command("sh", "-ec", line).CombinedOutput(); err != nil {
		fatal("FAILED:", line, string(out), err)
	}
}
func note(format string, a ...any)   { fmt.Printf("   "+format+"\n", a...) }
func figure(format string, a ...any) { fmt.Printf("FIGURE "+format+"\n", a...) }

// A proc is a server that this program started, in a process group of its own.
type proc struct {
	args []string
	log  string
	pid  int
	done chan struct{}
}

func start(name string, args ...string) *proc {
	p := &proc{args: args, log: filepath.Join(dir, name+".log")}
	p.start()
	startedMu.Lock()
	started = append(started, p)
	startedMu.Unlock()
	return p
}

func (p *proc) start() {
	cmd := exec.Command(p.args[0], p.args[1:]...)
	log := must(os.OpenFile(p.log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, append(os.Environ(), "PATH="+*peers+":"+os.Getenv("PATH"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	ok(cmd.Start())
	done := make(chan struct{})
	p.pid, p.done = cmd.Process.Pid, done
	go func() { _ = cmd.Wait(); close(done) }()
}

func (p *proc) alive() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}
func (p *proc) signal(s syscall.Signal) {
	if p.alive() {
		_ = syscall.Kill(-p.pid, s)
	}
}
func (p *proc) kill() { p.signal(syscall.SIGKILL); <-p.done }
func (p *proc) tail(lines int) string {
	out, _ := exec.Command("sh", "-c", fmt.Sprintf("tail -n %d %s | cut -c1-400", lines, p.log)).Output()
	return string(out)
}
func family(pid int) []int {
	all := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		b, _ := os.ReadFile(list)
		for _, f := range strings.Fields(string(b)) {
			child, _ := strconv.Atoi(f)
			all = append(all, family(child)...)
		}
	}
	return all
}

// A group is the servers that are measured together.
type group []*proc

func (g group) pids() (all []int) {
	for _, p := range g {
		if p.alive() {
			all = append(all, family(p.pid)...)
		}
	}
	return all
}

// cpu reads each process's CPU clock, which unlike /proc counts in nanoseconds.
func (g group) cpu() (total time.Duration) {
	const scheduledTime = 2 // CPUCLOCK_SCHED, in the ID that clock_getcpuclockid makes.
	for _, pid := range g.pids() {
		var spent unix.Timespec
		_ = unix.ClockGettime(int32(^pid<<3|scheduledTime), &spent) // A process that has just ended counts for nothing.
		total += time.Duration(spent.Nano())
	}
	return total
}

func (g group) mib(field string) (total int) {
	for _, pid := range g.pids() {
		b, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if _, rest, found := strings.Cut(string(b), field+":"); found {
			kb, _ := strconv.Atoi(strings.Fields(rest)[0])
			total += kb
		}
	}
	return total >> 10
}

func (g group) fds() (total int) {
	for _, pid := range g.pids() {
		all, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		total += len(all)
	}
	return total
}

func diskMiB(root string) (total int64) {
	_ = filepath.WalkDir(root, func(_ string, d fs.DirEntry, _ error) error {
		if d != nil {
			if info, err := d.Info(); err == nil {
				total += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
		}
		return nil
	})
	return total >> 20
}

type cost struct {
	cpu, wall time.Duration
	us        float64 // CPU for one operation
	rss, peak int
	mapped    int // The part of rss that files back: the binary, and etcd's database.
}

var fetchProfile func(seconds int) []byte

// step measures the servers' CPU and memory over some work of ops operations.
func (g group) step(name string, ops int, work func()) cost {
	for _, pid := range g.pids() {
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0) // Resets the peak.
	}
	var profiled sync.WaitGroup
	if *profile != "" && strings.Contains(name, *profile) && fetchProfile != nil {
		profiled.Go(func() {
			ok(os.WriteFile(filepath.Join(os.TempDir(), "stress-"+flag.Arg(0)+".pprof"), fetchProfile(6), 0o600))
		})
	}
	cpu, began := g.cpu(), time.Now()
	work()
	c := cost{cpu: g.cpu() - cpu, wall: time.Since(began), rss: g.mib("VmRSS"), peak: g.mib("VmHWM"), mapped: g.mib("RssFile")}
	c.us = float64(c.cpu.Microseconds()) / float64(max(ops, 1))
	fmt.Printf("%-52s ops=%-8d cpu=%6.2fs %12.3f us/op  wall=%6.2fs rss=%d peak=%d mapped=%d MiB\n", name, ops, c.cpu.Seconds(), c.us, c.wall.Seconds(), c.rss, c.peak, c.mapped)
	profiled.Wait()
	return c
}

// settle waits until the servers have gone quiet, for 20 s at most.
func (g group) settle() {
	for range 40 {
		before := g.cpu()
		if time.Sleep(500 * time.Millisecond); g.cpu()-before <= 20*time.Millisecond {
			return
		}
	}
}

// each does from..to-1 with c clients, and returns the sorted latencies.
func each(from, to, c int, do func(i int)) latencies {
	var next atomic.Int64
	var wg sync.WaitGroup
	took := make(latencies, to-from)
	for range c {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < to-from; i = int(next.Add(1)) - 1 {
				began := time.Now()
				do(from + i)
				took[i] = time.Since(began)
			}
		})
	}
	wg.Wait()
	slices.Sort(took)
	return took
}

type latencies []time.Duration

func (l latencies) at(q float64) time.Duration {
	if len(l) == 0 {
		return 0
	}
	return l[int(q*float64(len(l)-1))].Round(10 * time.Microsecond)
}
func (l latencies) String() string {
	return fmt.Sprintf("p50=%v p99=%v max=%v", l.at(.5), l.at(.99), l.at(1))
}

// meanwhile calls do every so often until stop, which returns the latencies.
func meanwhile(every time.Duration, do func()) (stop func() latencies) {
	var over atomic.Bool
	var took latencies
	var wg sync.WaitGroup
	wg.Go(func() {
		for !over.Load() {
			began := time.Now()
			do()
			took = append(took, time.Since(began))
			time.Sleep(every)
		}
	})
	return func() latencies { over.Store(true); wg.Wait(); slices.Sort(took); return took }
}

func until(patience time.Duration, done func() bool) bool {
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}
