package etcdapi

import (
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/snapshot"
)

const (
	// blobBytes is etcd's size of a snapshot's parts.
	blobBytes = 32 << 10
	// snapshotStall is how long a client may leave a part unread, since a snapshot keeps the member from giving space back.
	// It allows for one that passes the snapshot on to slow storage.
	snapshotStall = time.Minute
)

var errSnapshotStalled = status.Errorf(codes.DeadlineExceeded, "the client has read nothing of the snapshot for %v", snapshotStall)

func (s maintenanceService) Snapshot(_ *pb.SnapshotRequest, stream pb.Maintenance_SnapshotServer) error {
	source, err := snapshot.Of(stream.Context(), s.member)
	if err != nil {
		return err
	}
	// Only this function's return ends a Send that is blocked, so the sending is another goroutine's.
	stalled, sent := time.NewTimer(snapshotStall), make(chan error, 1)
	defer stalled.Stop()
	go func() {
		err := source.Write(&blobSender{stream, source.Size(), stalled})
		source.Close()
		sent <- err
	}()
	select {
	case err := <-sent:
		return err
	case <-stalled.C:
		return errSnapshotStalled
	}
}

type blobSender struct {
	stream    pb.Maintenance_SnapshotServer
	remaining int64 // Of the database. The checksum comes after it has reached 0.
	stalled   *time.Timer
}

func (b *blobSender) Write(p []byte) (int, error) {
	for blob := range slices.Chunk(p, blobBytes) {
		b.remaining = max(b.remaining-int64(len(blob)), 0)
		if err := b.stream.Send(&pb.SnapshotResponse{Blob: blob, RemainingBytes: uint64(b.remaining), Version: clusterVersion}); err != nil {
			return 0, err
		}
		b.stalled.Reset(snapshotStall)
	}
	return len(p), nil
}
