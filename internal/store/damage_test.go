package store_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

// TestDamageAnywhere spoils each file in turn. The member serves all that it had, or stops and says where and what to do.
func TestDamageAnywhere(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		sound, values := vfs.NewMem(), map[string]string{}
		cfg := store.Config{Dir: "/data", FS: sound, SegmentBytes: 4 << 10}
		m := start(t, cfg)
		for i := range 30 {
			key := fmt.Sprint("k", i)
			values[key] = strings.Repeat(rand.Text(), 12)
			put(t, m, key, values[key])
			synctest.Wait()
		}
		check(t, m.Close())

		for _, file := range filesIn(t, sound, cfg.Dir) {
			content := contentOf(t, sound, file)
			spoiled := map[string][]byte{"removed": nil}
			if !strings.HasSuffix(file, ".log") { // A log that ends early looks like one that a power cut has torn.
				spoiled["halved"] = content[:len(content)/2]
			}
			for at := 0; at < len(content); at += len(content)/7 + 1 {
				changed := append([]byte{}, content...)
				changed[at] ^= 0x10
				spoiled[fmt.Sprint("changed at ", at)] = changed
			}
			for how, content := range spoiled {
				cfg.FS = vfs.NewMem()
				check(t, failure(vfs.Clone(sound, cfg.FS, "/data", "/data")))
				replaceFile(t, cfg.FS, file, content)
				err := readBack(t, cfg, values)
				if err != nil && (!strings.Contains(err.Error(), path.Dir(file)) || !strings.Contains(err.Error(), "restore a snapshot")) {
					t.Errorf("%s %s: %v", file, how, err)
				}
			}
		}
	})
}

// readBack returns why a member stopped, and fails the test if it served anything but values.
func readBack(t *testing.T, cfg store.Config, values map[string]string) error {
	m, err := store.Start(cfg)
	if err != nil {
		return err
	}
	defer func() { check(t, m.Close()) }()
	got, err := m.Range(ctx, &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")})
	if synctest.Wait(); err != nil && m.Err() != nil {
		return m.Err()
	} else if err != nil {
		return fmt.Errorf("it runs on after %w", err)
	}
	if len(got.Kvs) != len(values) {
		return fmt.Errorf("it serves %d keys of %d", len(got.Kvs), len(values))
	}
	for _, kv := range got.Kvs {
		want(t, string(kv.Key), string(kv.Value), values[string(kv.Key)])
	}
	return nil
}

func filesIn(t *testing.T, fs vfs.FS, dir string) (files []string) {
	names, err := fs.List(dir)
	check(t, err)
	for _, name := range names {
		if strings.HasPrefix(name, "state-") {
			files = append(files, filesIn(t, fs, path.Join(dir, name))...)
		} else {
			files = append(files, path.Join(dir, name))
		}
	}
	return files
}

func contentOf(t *testing.T, fs vfs.FS, file string) []byte {
	f, err := fs.Open(file)
	check(t, err)
	content, err := io.ReadAll(f)
	check(t, err)
	check(t, f.Close())
	return content
}

// replaceFile removes the file if content is nil.
func replaceFile(t *testing.T, fs vfs.FS, file string, content []byte) {
	if check(t, fs.Remove(file)); content == nil {
		return
	}
	f, err := fs.Create(file, vfs.WriteCategoryUnspecified)
	check(t, err)
	check(t, failure(f.Write(content)))
	check(t, f.Close())
}
