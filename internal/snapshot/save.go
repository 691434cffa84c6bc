package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/durable"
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

func checkReceived(file *os.File, size int64) error {
	if !hasChecksum(size) || checkSum(file, size, nil) != nil {
		return fmt.Errorf("the %d bytes that were received don't match their checksum: try again, or ask another member", size)
	}
	return nil
}
