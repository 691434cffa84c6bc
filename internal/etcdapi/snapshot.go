package etcdapi

import (
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/snapshot"
)

// blobBytes is etcd's size of a snapshot's parts.
const blobBytes = 32 << 10

func (s maintenanceService) Snapshot(_ *pb.SnapshotRequest, stream pb.Maintenance_SnapshotServer) error {
	source, err := snapshot.Of(stream.Context(), s.member)
	if err != nil {
		return err
	}
	defer source.Close()
	return source.Write(&blobSender{stream, source.Size()})
}

type blobSender struct {
	stream    pb.Maintenance_SnapshotServer
	remaining int64 // Of the database. The checksum comes after it has reached 0.
}

func (b *blobSender) Write(p []byte) (int, error) {
	for blob := range slices.Chunk(p, blobBytes) {
		b.remaining = max(b.remaining-int64(len(blob)), 0)
		if err := b.stream.Send(&pb.SnapshotResponse{Blob: blob, RemainingBytes: uint64(b.remaining), Version: clusterVersion}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
