//go:build !linux

package memory

func systemLimit() int64 { return 0 }

// DropProgramPages does something only on Linux.
func DropProgramPages() {}
