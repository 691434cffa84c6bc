//go:build !unix

package keelsontest

import "errors"

// lock is here so that users' packages compile on every system.
func lock(string) (unlock func(), err error) {
	return nil, errors.New("it runs only on Unix systems")
}
