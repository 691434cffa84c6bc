//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

const (
	mimeJSON     = "application/json"
	mimeProtobuf = "application/vnd.kubernetes.protobuf"
	mimeApply    = "application/apply-patch+yaml"
	mimePatch    = "application/strategic-merge-patch+json"
)

var (
	scheme     = runtime.NewScheme()
	protoCodec = protobuf.NewSerializer(scheme, scheme)
)

func init() {
	utilruntime.Must(errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)))
}

// newConn makes a client with a connection of its own. It has no rate limit,
// retries or redirects and, like Kubernetes' own components, asks for no gzip.
func newConn(config *tls.Config) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type request struct {
	method, path string
	accept       string // protobuf if empty
	contentType  string
	body         any // a runtime.Object if contentType is protobuf, else anything JSON can hold
}

func get(path string) request { return request{method: "GET", path: path} }

func create(path string, obj runtime.Object) request {
	return request{method: "POST", path: path, contentType: mimeProtobuf, body: obj}
}

func (q request) encode() ([]byte, error) {
	switch {
	case q.body == nil:
		return nil, nil
	case q.contentType != mimeProtobuf:
		return json.Marshal(q.body)
	}
	obj := q.body.(runtime.Object)
	kinds, _, err := scheme.ObjectKinds(obj)
	if err != nil {
		return nil, err
	}
	obj.GetObjectKind().SetGroupVersionKind(kinds[0])
	return runtime.Encode(protoCodec, obj)
}

// decode reads an answer in the format that was asked for, or hands it over raw.
func (q request) decode(data []byte, into any) error {
	if raw, ok := into.(*[]byte); ok {
		*raw = data
		return nil
	}
	if q.accept == mimeJSON {
		return json.Unmarshal(data, into)
	}
	return runtime.DecodeInto(protoCodec, data, into.(runtime.Object))
}

type statusError struct {
	code int
	text string
}

func (e *statusError) Error() string { return e.text }

// statusOf returns the HTTP status of a refusal, or 0.
func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.code
	}
	return 0
}

// open sends a request and returns the body of a successful HTTP/2 answer.
func (p *plane) open(ctx context.Context, conn *http.Client, q request) (io.ReadCloser, error) {
	body, err := q.encode()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, q.method, "https://"+p.addr+q.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "yardstick")
	req.Header.Set("Accept", cmp.Or(q.accept, mimeProtobuf))
	if body != nil {
		req.Header.Set("Content-Type", q.contentType)
	}
	resp, err := conn.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 || resp.ProtoMajor != 2 {
		defer func() { _ = resp.Body.Close() }()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 2000))
		return nil, &statusError{resp.StatusCode, fmt.Sprintf("%s %s: %s %s: %q", q.method, q.path, resp.Proto, resp.Status, text)}
	}
	return resp.Body, nil
}

// do makes a request as op's client and decodes the answer. Op and into may be nil.
func (p *plane) do(op *call, q request, into any) error {
	if op == nil {
		op = &call{}
	}
	body, err := p.open(p.ctx, p.conns[op.client%connections], q)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(body)
	op.answered()
	if err != nil || into == nil {
		return err
	}
	return q.decode(data, into)
}

// readEvent reads one event of a protobuf watch.
func readEvent(stream io.Reader, into runtime.Object) (kind string, err error) {
	var size uint32
	if err := binary.Read(stream, binary.BigEndian, &size); err != nil {
		return "", err
	}
	if size > 8<<20 {
		return "", fmt.Errorf("a watch frame of %d bytes", size)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(stream, frame); err != nil {
		return "", err
	}
	var ev metav1.WatchEvent
	if err := ev.Unmarshal(frame); err != nil {
		return "", err
	}
	return ev.Type, runtime.DecodeInto(protoCodec, ev.Object.Raw, into)
}
