//go:build !linux

package memory

func systemLimit() int64 { return 0 }

func unmapStartupPages() {}
