package rest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/trace"
)

const (
	// gzipAbove is the size from which compressing an answer pays, as on kube-apiserver.
	gzipAbove = 128 << 10
	// chunkSize is how much of a stream is gathered for one write.
	chunkSize = 2 * gzipAbove
)

var (
	buffers     = sync.Pool{New: func() any { return new([]byte) }}
	compressors = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // Only a wrong level fails.
		return w
	}}
)

func borrow() *[]byte { return buffers.Get().(*[]byte) }

func giveBack(buf *[]byte) {
	if cap(*buf) <= 2*chunkSize {
		*buf = (*buf)[:0]
		buffers.Put(buf)
	}
}

// respond answers with one object, in the shape that the client asked for.
func (x *exchange) respond(code int, item codec.Item) error {
	if _, isStatus := item.Object.(*metav1.Status); !isStatus {
		var err error
		if item, err = x.shape(item, true); err != nil {
			return err
		}
	}
	return writeDocument(x.w, x.req, code, item, x.wants)
}

// shape turns one object into a table or its metadata, if that is wanted.
func (x *exchange) shape(item codec.Item, headers bool) (codec.Item, error) {
	switch x.wants.as.Kind {
	case asTable:
		return x.tableOfOne(item, headers)
	case asMetadata:
		return x.metadataOf(item)
	}
	return item, nil
}

func (x *exchange) metadataOf(item codec.Item) (codec.Item, error) {
	return item.Partial(x.wants.as.GroupVersion())
}

func writeDocument(w http.ResponseWriter, req *http.Request, code int, item codec.Item, wants presentation) (err error) {
	if err := auditAnswer(req.Context(), item); err != nil {
		return err
	}
	buf := borrow()
	defer giveBack(buf)
	if *buf, err = item.AppendDocument(*buf, wants.format); err != nil {
		return err
	}
	document := *buf
	if wants.pretty && wants.format == codec.JSON {
		var indented bytes.Buffer
		if err := json.Indent(&indented, document, "", "  "); err != nil {
			return err
		}
		document = indented.Bytes()
	}
	answer := answer{w: w, req: req, code: code, format: wants.format}
	answer.finish(document)
	return nil
}

// An answer sends a body in one piece or several, compressed if it is large and the client agrees.
// It drops write errors, which only say that the client has gone.
type answer struct {
	w      http.ResponseWriter
	req    *http.Request
	code   int
	format codec.Format
	body   io.Writer // nil until the first piece
}

// write sends a piece that isn't the last, and reports whether the client is still there.
func (a *answer) write(piece []byte) bool {
	trace.EndStep(a.req.Context(), trace.Encoding)
	defer trace.EndStep(a.req.Context(), trace.Writing)
	if a.body == nil {
		a.start(len(piece), false)
	}
	_, err := a.body.Write(piece)
	return err == nil
}

func (a *answer) finish(piece []byte) {
	trace.EndStep(a.req.Context(), trace.Encoding)
	defer trace.EndStep(a.req.Context(), trace.Writing)
	if a.body == nil {
		a.start(len(piece), true)
	}
	_, _ = a.body.Write(piece)
	if compressor, ok := a.body.(*gzip.Writer); ok {
		_ = compressor.Close()
		compressor.Reset(nil)
		compressors.Put(compressor)
	}
}

func (a *answer) start(size int, whole bool) {
	header := a.w.Header()
	header.Set("Content-Type", string(a.format))
	a.body = a.w
	if size > gzipAbove && acceptsGzip(a.req) {
		header.Set("Content-Encoding", "gzip")
		header.Add("Vary", "Accept-Encoding")
		compressor := compressors.Get().(*gzip.Writer)
		compressor.Reset(a.w)
		a.body = compressor
	} else if whole {
		header.Set("Content-Length", strconv.Itoa(size))
	}
	a.w.WriteHeader(a.code)
}

func acceptsGzip(req *http.Request) bool {
	for encoding := range strings.SplitSeq(req.Header.Get("Accept-Encoding"), ",") {
		if strings.TrimSpace(encoding) == "gzip" {
			return true
		}
	}
	return false
}
