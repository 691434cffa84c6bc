// Package child runs a user's command as if it had been started in this process's place.
//   - The command gets each signal once, and its exit status becomes this process's.
//   - Away from a terminal, what the command left running in its process group ends with it.
package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// The statuses that shells give.
const (
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignalled = 128
)

// An Exit is a command's failure, and the status to end with.
type Exit struct {
	Status int
	// Cause is nil if the command ran, and so has spoken for itself.
	Cause error
}

func (e *Exit) Error() string {
	if e.Cause != nil {
		return e.Cause.Error()
	}
	return fmt.Sprint("exit status ", e.Status)
}

// StopSignals are those that ask this process to end. Under nohup a hang-up doesn't, and the command inherits that.
func StopSignals() []os.Signal {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

// Run runs a command with more variables, and returns an *Exit unless it succeeds.
func Run(command []string, variables ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), variables...)
	// On a terminal the command must stay in the foreground group, to read from it and to be suspended with us.
	ownGroup := !inForeground()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: ownGroup}
	endWithParent(cmd.SysProcAttr)
	runtime.LockOSThread() // To Linux, the parent is the thread.
	defer runtime.UnlockOSThread()

	// They stay caught afterwards, so that a late one can't interrupt the caller's cleaning up.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, append(StopSignals(), syscall.SIGUSR1, syscall.SIGUSR2)...)
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &Exit{statusNotFound, err}
	} else if err != nil {
		return &Exit{statusCannotRun, err}
	}
	target := cmd.Process.Pid
	if ownGroup {
		target = -target
		defer func() { _ = syscall.Kill(target, syscall.SIGKILL) }() // It fails if none is left.
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			return exitOf(err)
		case got := <-signals:
			if fromKeyboard := !ownGroup && (got == syscall.SIGINT || got == syscall.SIGQUIT); !fromKeyboard { // The terminal sent those to both.
				_ = syscall.Kill(target, got.(syscall.Signal)) // It may just have ended.
			}
		}
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }() // It wasn't written to.
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

func exitOf(err error) error {
	failure, ran := errors.AsType[*exec.ExitError](err)
	if !ran {
		return err
	}
	if status := failure.Sys().(syscall.WaitStatus); status.Signaled() {
		return &Exit{Status: statusSignalled + int(status.Signal())}
	}
	return &Exit{Status: failure.ExitCode()}
}
