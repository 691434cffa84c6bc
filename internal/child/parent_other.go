//go:build !linux

package child

import "syscall"

// endWithParent has no means on this system.
func endWithParent(*syscall.SysProcAttr) {}
