package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
)

const (
	asJSON     = "application/json"
	asProtobuf = "application/vnd.kubernetes.protobuf"
	asPatch    = "application/strategic-merge-patch+json"
)

var protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// A client is one connection. It is far lighter than a clientset, since it shares the cores with what it measures.
type client struct {
	ctx  context.Context
	host string
	http *http.Client
}

func newClient(b *testing.B, config *rest.Config) *client {
	transport := &http.Transport{TLSClientConfig: harness.Must(rest.TLSConfigFor(config))(b), ForceAttemptHTTP2: true, DisableCompression: true}
	c := &client{ctx: b.Context(), host: config.Host, http: &http.Client{Transport: transport}}
	harness.Check(b, c.send(http.MethodGet, "/version", asJSON, nil)) // Or each of the first calls would dial for itself.
	return c
}

// open returns the body of a successful answer, in protobuf unless the format is JSON.
func (c *client) open(method, path, format string, body []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(c.ctx, method, c.host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", format)
	req.Header.Set("Accept", asProtobuf)
	if format == asJSON {
		req.Header.Set("Accept", asJSON)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		defer func() { _ = resp.Body.Close() }()
		text, _ := io.ReadAll(resp.Body)
		return nil, &refusal{resp.StatusCode, fmt.Sprintf("%s %s: %s: %.2000q", method, path, resp.Status, text)}
	}
	return resp.Body, nil
}

type refusal struct {
	code int
	text string
}

func (r *refusal) Error() string { return r.text }

func (c *client) copyAnswer(to io.Writer, method, path, format string, body []byte) (size int64, err error) {
	answer, err := c.open(method, path, format, body)
	if err != nil {
		return 0, err
	}
	defer func() { _ = answer.Close() }()
	return io.Copy(to, answer)
}

// send makes a request and drops the answer.
func (c *client) send(method, path, format string, body []byte) error {
	_, err := c.copyAnswer(io.Discard, method, path, format, body)
	return err
}

// write sends obj, and reads the answer into another object if one is given.
func (c *client) write(method, path string, obj, into runtime.Object) error {
	kinds, _, err := scheme.Scheme.ObjectKinds(obj)
	if err != nil {
		return err
	}
	obj.GetObjectKind().SetGroupVersionKind(kinds[0])
	body, err := runtime.Encode(protobufCodec, obj)
	if err != nil {
		return err
	}
	if into == nil {
		return c.send(method, path, asProtobuf, body)
	}
	return c.decodeAnswer(into, method, path, body)
}

// listMetadata fetches a whole list, and decodes only its items' metadata. Real nodes decode the rest on cores of their own.
func (c *client) listMetadata(path string) (list metav1.PartialObjectMetadataList, err error) {
	var envelope runtime.Unknown
	if err := c.decodeAnswer(&envelope, http.MethodGet, path, nil); err != nil {
		return list, err
	}
	return list, list.Unmarshal(envelope.Raw)
}

func (c *client) decodeAnswer(into runtime.Object, method, path string, body []byte) error {
	var answer bytes.Buffer
	if _, err := c.copyAnswer(&answer, method, path, asProtobuf, body); err != nil {
		return err
	}
	return runtime.DecodeInto(protobufCodec, answer.Bytes(), into)
}

// each calls do for 0 up to count, so many at once.
func each(count, atOnce int, do func(i int) error) error {
	group, ctx := errgroup.WithContext(context.Background())
	for first := range atOnce {
		group.Go(func() (err error) {
			for i := first; i < count && err == nil && ctx.Err() == nil; i += atOnce {
				err = do(i)
			}
			return err
		})
	}
	return group.Wait()
}

// latencies collects how long calls took.
type latencies struct {
	mu      sync.Mutex
	samples []time.Duration
}

// since counts from when a call was due, so that a server's stall counts for every call that it held up.
func (l *latencies) since(due time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.samples = append(l.samples, time.Since(due))
}

// p99 is in milliseconds.
func (l *latencies) p99() float64 {
	slices.Sort(l.samples)
	return l.samples[len(l.samples)*99/100].Seconds() * 1000
}

// paced starts a call at every interval until ctx ends, whether or not the last has returned.
func paced(ctx context.Context, interval time.Duration, took *latencies, call func(i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	for i, due := 0, time.Now(); ; i, due = i+1, due.Add(interval) {
		select {
		case <-ctx.Done():
			return calls.Wait()
		case <-time.After(time.Until(due)):
		}
		calls.Go(func() error {
			defer took.since(due)
			return call(i)
		})
	}
}
