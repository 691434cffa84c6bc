//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A proc is a child of ours, leading a process group of its own.
type proc struct {
	pid    int
	log    string
	killed atomic.Bool
	exited chan struct{}
}

// adoptOrphans lets us wait for the children of a wrapper that we have killed.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// spawn starts wrapper+prefix+args. If the process exits before it is killed,
// the run is aborted with the end of its log.
func (r *run) spawn(wrapper []string, prefix string, args ...string) (*proc, error) {
	log, err := os.CreateTemp(r.dir, "log-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	argv := slices.Concat(wrapper, strings.Fields(prefix), args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &proc{pid: cmd.Process.Pid, log: log.Name(), exited: make(chan struct{})}
	r.procs = append(r.procs, p)
	go func() {
		defer close(p.exited)
		err := cmd.Wait()
		if !p.killed.Load() {
			r.abort(fmt.Errorf("%q exited (%v); %s", prefix, err, p.logTail()))
		}
	}()
	return p, nil
}

func (p *proc) logTail() string {
	out, _ := os.ReadFile(p.log)
	return "its log ends:\n" + string(out[max(0, len(out)-2000):])
}

func (p *proc) signal(sig syscall.Signal) { _ = syscall.Kill(-p.pid, sig) }

// kill is kill -9. It waits until the whole group has let go of its files.
func (p *proc) kill() {
	if p.killed.Swap(true) {
		return
	}
	p.signal(syscall.SIGKILL)
	<-p.exited
	for { // until none is left; see adoptOrphans
		if _, err := syscall.Wait4(-p.pid, nil, 0, nil); err != nil && err != syscall.EINTR {
			return
		}
	}
}

func (r *run) killAll() {
	for _, p := range slices.Backward(r.procs) {
		p.kill()
	}
	r.procs = nil
}

// freeAddrs returns n distinct unused loopback addresses.
func freeAddrs(n int) (addrs []string, err error) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs, nil
}
