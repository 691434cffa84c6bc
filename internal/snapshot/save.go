package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/store"
)

// Save fetches a snapshot from etcd or Keelson into a file, and returns the server's version.
// An earlier file of that name is replaced only by a whole one whose checksum is right.
func Save(ctx context.Context, server pb.MaintenanceClient, path string, progress Progress) (version string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = durable.Replace(path, func(file *os.File) error {
		stream, err := server.Snapshot(ctx, &pb.SnapshotRequest{})
		if err != nil {
			return err
		}
		for size := int64(0); ; {
			part, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return checkReceived(file, size)
			} else if err != nil {
				return err
			}
			if _, err := file.Write(part.Blob); err != nil {
				return err
			}
			size, version = size+int64(len(part.Blob)), part.Version
			progress.report(size, size+int64(part.RemainingBytes))
		}
	})
	return version, err
}

// SaveFrom is Save for the bytes of a snapshot. Size is their number, for progress.
func SaveFrom(from io.Reader, size int64, path string, progress Progress) error {
	return durable.Replace(path, func(file *os.File) error {
		for done := int64(0); ; progress.report(done, max(done, size)) {
			n, err := io.CopyN(file, from, chunkBytes)
			if done += n; errors.Is(err, io.EOF) {
				return checkReceived(file, done)
			} else if err != nil {
				return err
			}
		}
	})
}

// SaveStopped is Save for the directory of a stopped member, which it leaves as it is. It works on a copy beside the file.
func SaveStopped(ctx context.Context, dir, path string) (err error) {
	scratch, err := os.MkdirTemp(filepath.Dir(path), ".keelson-saving-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	member, err := store.StartCopy(dir, scratch)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, member.Close()) }()
	stream, err := Of(ctx, member)
	if err != nil {
		return err
	}
	defer stream.Close()
	return durable.Replace(path, func(file *os.File) error { return stream.Write(file) })
}

func checkReceived(file *os.File, size int64) error {
	if !hasChecksum(size) || checkSum(file, size, nil) != nil {
		return fmt.Errorf("the %d bytes that were received don't match their checksum: try again, or ask another member", size)
	}
	return nil
}
