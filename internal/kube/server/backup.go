package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// SnapshotPath is where a server that has its store in the same process gives a snapshot of it.
const SnapshotPath = "/keelson/snapshot"

// A snapshot keeps the store from giving space back, so there are few at a time, and each must keep moving.
const (
	maxSnapshots  = 2
	snapshotStall = 15 * time.Second
)

// A Snapshotter is a Backend whose store can be backed up through the server.
type Snapshotter interface {
	Snapshot(context.Context) (Snapshot, error)
}

// A Snapshot is a store's frozen state.
type Snapshot interface {
	// Length is how many bytes Write writes.
	Length() int64
	Write(io.Writer) error
	Close()
}

func (s *server) snapshotHandler() http.Handler {
	running := make(chan struct{}, maxSnapshots)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if err := s.admitSnapshot(req); err != nil {
			refuse(w, req, err)
			return
		}
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
		default:
			refuse(w, req, apierrors.NewTooManyRequests("other snapshots are being saved: try again later", 5))
			return
		}
		snapshot, err := s.cfg.Backend.(Snapshotter).Snapshot(req.Context())
		if err != nil {
			refuse(w, req, apierrors.NewInternalError(err))
			return
		}
		defer snapshot.Close()
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.FormatInt(snapshot.Length(), 10))
		if err := snapshot.Write(impatientWriter{w}); err != nil {
			s.cfg.Logger.Warn("a snapshot was cut short", "client", req.RemoteAddr, "error", err)
			panic(http.ErrAbortHandler)
		}
	})
}

// admitSnapshot asks for more than the path, since many roles for monitoring may get every path, and a snapshot holds every Secret.
func (s *server) admitSnapshot(req *http.Request) error {
	who, _ := request.UserFrom(req.Context())
	everything := authorizer.AttributesRecord{User: who, Verb: "*", APIGroup: "*", APIVersion: "*", Resource: "*", ResourceRequest: true}
	_, local := s.cfg.Backend.(Snapshotter)
	switch decision, _, _ := s.access.Authorize(req.Context(), everything); { // An error comes with no consent.
	case decision != authorizer.DecisionAllow:
		return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("only a user who may do everything to every resource may save a snapshot"))
	case req.Method != http.MethodGet:
		return apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "snapshot"}, req.Method)
	case !local:
		return apierrors.NewBadRequest("this server's store is another process: save the snapshot from there, with --endpoints")
	}
	return nil
}

// An impatientWriter gives up on a client that has stopped reading.
type impatientWriter struct{ to http.ResponseWriter }

func (w impatientWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.to).SetWriteDeadline(time.Now().Add(snapshotStall)); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}
