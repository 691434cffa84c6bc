// Package configfile reads the files that configure a server, and reads them again when they change.
//   - An error names the file, and never quotes it whole: many hold secrets.
//   - Once a server runs, a file that turns bad or goes missing leaves the last good value in force.
//   - Files are looked at when their value is wanted, so an idle server does nothing.
package configfile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxBytes = 16 << 20
	// checkEvery is how long a change may go unnoticed.
	checkEvery = time.Second
)

// Read returns a file's content, less a byte-order mark.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(content) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxBytes>>20)
	}
	return bytes.TrimPrefix(content, []byte("\uFEFF")), err
}

// Load returns what parse makes of a file.
func Load[T any](path string, parse func(content []byte) (T, error)) (value T, err error) {
	content, err := Read(path)
	if err != nil {
		return value, err
	}
	if value, err = parse(content); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return value, err
}

// Follow is Load for a file that may change. Calls of parse never overlap.
func Follow[T any](path string, logger *slog.Logger, parse func(content []byte) (T, error)) (current func() T, err error) {
	return follow([]string{path}, logger, func(contents [][]byte) (T, error) { return parse(contents[0]) })
}

// Fixed is what Follow would return for a value that never changes.
func Fixed[T any](value T) func() T { return func() T { return value } }

type followed[T any] struct {
	// name is for messages.
	name   string
	list   func() (paths []string, err error)
	parse  func(paths []string, contents [][]byte) (T, error)
	logger *slog.Logger

	value   atomic.Pointer[T]
	checked atomic.Pointer[time.Time]

	loading   sync.Mutex
	contents  [][]byte // What value was made of.
	complaint string   // The last one that was logged.
}

func follow[T any](paths []string, logger *slog.Logger, parse func([][]byte) (T, error)) (func() T, error) {
	list := func() ([]string, error) { return paths, nil }
	return followListed(strings.Join(paths, " and "), list, logger, func(_ []string, contents [][]byte) (T, error) { return parse(contents) })
}

func followListed[T any](name string, list func() ([]string, error), logger *slog.Logger, parse func([]string, [][]byte) (T, error)) (func() T, error) {
	f := &followed[T]{name: name, list: list, parse: parse, logger: cmp.Or(logger, slog.Default())}
	if _, err := f.load(); err != nil {
		return nil, err
	}
	return f.current, nil
}

func (f *followed[T]) current() T {
	if f.due() {
		f.reload()
	}
	return *f.value.Load()
}

func (f *followed[T]) due() bool { return time.Since(*f.checked.Load()) >= checkEvery }

// reload makes its other callers wait: after an idle hour, they would get an hour-old value.
func (f *followed[T]) reload() {
	f.loading.Lock()
	defer f.loading.Unlock()
	if !f.due() {
		return
	}
	switch changed, err := f.load(); {
	case err == nil:
		f.complaint = ""
		if changed {
			f.logger.Info("loaded a changed file", "path", f.name)
		}
	case err.Error() != f.complaint:
		f.complaint = err.Error()
		f.logger.Error("a changed file can't be used, so its last good content stays in force", "error", err)
	}
}

func (f *followed[T]) load() (changed bool, err error) {
	defer func() { f.checked.Store(new(time.Now())) }()
	paths, err := f.list()
	if err != nil {
		return false, err
	}
	contents := make([][]byte, len(paths))
	for i, path := range paths {
		if contents[i], err = Read(path); err != nil {
			return false, err
		}
	}
	if f.contents != nil && slices.EqualFunc(contents, f.contents, bytes.Equal) {
		return false, nil
	}
	value, err := f.parse(paths, contents)
	if err != nil {
		return false, fmt.Errorf("%s: %w", f.name, err)
	}
	f.contents = contents
	f.value.Store(&value)
	return true, nil
}
