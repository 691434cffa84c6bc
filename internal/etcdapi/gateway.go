package etcdapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// addRoutes serves a service's methods as JSON. They call the handlers that gRPC calls, with no connection between.
func (s *Server) addRoutes(desc *grpc.ServiceDesc, service any) {
	for _, method := range desc.Methods {
		budgeted := isBudgeted("/" + desc.ServiceName + "/" + method.MethodName)
		s.route(desc.ServiceName, method.MethodName, func(call *jsonCall) (err error) {
			var resp any
			if budgeted {
				resp, err = s.writes.call(call.ctx, method, service, call.expected, call.RecvMsg, s.interceptUnary)
			} else {
				resp, err = method.Handler(service, call.ctx, call.RecvMsg, s.interceptUnary)
			}
			if err != nil {
				return err
			}
			return call.SendMsg(resp)
		})
	}
	for _, method := range desc.Streams {
		info := &grpc.StreamServerInfo{FullMethod: "/" + desc.ServiceName + "/" + method.StreamName, IsClientStream: method.ClientStreams, IsServerStream: true}
		s.route(desc.ServiceName, method.StreamName, func(call *jsonCall) error {
			call.stream = *info
			return s.interceptStream(service, call, info, method.Handler)
		})
	}
}

func (s *Server) route(service, method string, run func(*jsonCall) error) {
	for _, path := range pathsOf(protoreflect.FullName(service + "." + method)) {
		s.gateway.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if upgradesToWebSocket(r) {
				s.serveWebSocket(w, r, run)
			} else {
				s.serveJSON(w, r, run)
			}
		})
	}
}

func pathsOf(method protoreflect.FullName) (paths []string) {
	desc, err := protoregistry.GlobalFiles.FindDescriptorByName(method)
	if err != nil {
		return nil
	}
	rule, _ := proto.GetExtension(desc.Options(), annotations.E_Http).(*annotations.HttpRule)
	for _, rule := range append([]*annotations.HttpRule{rule}, rule.GetAdditionalBindings()...) {
		if path := rule.GetPost(); path != "" {
			paths = append(paths, path, strings.Replace(path, "/v3/", "/v3beta/", 1))
		}
	}
	return paths
}

func (s *Server) serveJSON(w http.ResponseWriter, r *http.Request, run func(*jsonCall) error) {
	if r.Method != http.MethodPost {
		writeStatus(w, status.New(codes.Unimplemented, http.StatusText(http.StatusMethodNotAllowed)))
		return
	}
	// A stream answers while its client still sends. Where that can't be had, it reads all first.
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	w.Header().Set("Content-Type", "application/json")
	call := s.newJSONCall(r, r.Body, func(message []byte, more bool) error {
		if more { // In one write, and so one chunk: some clients parse each chunk by itself.
			message = append(message, '\n')
		}
		if _, err := w.Write(message); err != nil || !more {
			return err
		}
		return control.Flush()
	})
	err := run(call)
	if call.stream.IsClientStream {
		call.stopReading(control)
	}
	if err != nil {
		if !call.answered {
			w.WriteHeader(runtime.HTTPStatusFromCode(status.Code(err)))
		}
		call.fail(err)
	}
}

func writeStatus(w http.ResponseWriter, refusal *status.Status) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(runtime.HTTPStatusFromCode(refusal.Code()))
	text, _ := protojson.Marshal(refusal.Proto()) // Our own texts are valid UTF-8.
	_, _ = w.Write(text)
}

// jsonCall is a call through the gateway, as the grpc.ServerStream that a handler expects.
type jsonCall struct {
	ctx      context.Context
	stream   grpc.StreamServerInfo // Zero for a unary call.
	write    func(message []byte, more bool) error
	answered bool
	expected int64 // What the request counts for in the budget of writes until it is read.

	reading  sync.Mutex
	body     io.LimitedReader
	limit    int64
	requests *json.Decoder // Nil once the call has ended.
}

func (s *Server) newJSONCall(r *http.Request, body io.Reader, write func([]byte, bool) error) *jsonCall {
	md := metadata.MD{}
	for name, values := range r.Header {
		if key, ok := strings.CutPrefix(name, runtime.MetadataHeaderPrefix); ok || name == "Authorization" {
			md.Append(key, values...)
		}
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // A Unix socket's client has no address.
	from := &peer.Peer{Addr: net.TCPAddrFromAddrPort(remote)}
	// A certificate never names the user of a gateway call. One without a name counts as a certificate where it does in etcd: without Accept.
	if r.TLS != nil && !hasCommonName(r) && r.Header.Get("Accept") == "" {
		from.AuthInfo = credentials.TLSInfo{State: *r.TLS}
	}
	ctx := peer.NewContext(metadata.NewIncomingContext(r.Context(), md), from)
	// Twice the limit leaves room for base64.
	call := &jsonCall{ctx: ctx, write: write, body: io.LimitedReader{R: body}, limit: 2 * int64(s.opts.MaxRequestBytes+requestOverhead)}
	call.requests, call.expected = json.NewDecoder(&call.body), unreadBytes
	if r.ContentLength > 0 && !upgradesToWebSocket(r) {
		call.expected = min(r.ContentLength, unreadBytes)
	}
	return call
}

func (c *jsonCall) RecvMsg(v any) error {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.requests == nil {
		return io.EOF
	}
	var text json.RawMessage
	c.body.N = c.limit
	switch err := c.requests.Decode(&text); {
	case err != nil && c.body.N <= 0:
		return status.Errorf(codes.ResourceExhausted, "the request is larger than %d bytes", c.limit)
	case errors.Is(err, io.EOF) && c.stream.IsClientStream:
		return io.EOF
	case errors.Is(err, io.EOF): // No body is the empty request.
		return nil
	case err != nil:
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, v.(proto.Message)); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

// stopReading ends a read that is in progress: a request's body must not be used after its handler returns.
func (c *jsonCall) stopReading(control *http.ResponseController) {
	if !c.reading.TryLock() {
		_ = control.SetReadDeadline(time.Now())
		c.reading.Lock()
	}
	defer c.reading.Unlock()
	c.requests = nil
}

func (c *jsonCall) SendMsg(v any) error {
	if events, ok := v.(*eventsResponse); ok {
		v = events.whole()
	}
	return c.send("result", v.(proto.Message))
}

func (c *jsonCall) fail(err error) {
	refusal := status.Convert(err).Proto()
	refusal.Message = strings.ToValidUTF8(refusal.Message, "?")
	_ = c.send("error", refusal) // No one else is left to tell.
}

func (c *jsonCall) send(field string, message proto.Message) error {
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
	if err != nil {
		return err
	}
	if c.stream.IsServerStream {
		text = fmt.Appendf(nil, `{%q:%s}`, field, text)
	}
	var compact bytes.Buffer // protojson varies its spaces on purpose, and scripts match on the text.
	if err := json.Compact(&compact, text); err != nil {
		return err
	}
	c.answered = true
	return c.write(compact.Bytes(), c.stream.IsServerStream)
}

func (c *jsonCall) Context() context.Context   { return c.ctx }
func (*jsonCall) SetHeader(metadata.MD) error  { return nil }
func (*jsonCall) SendHeader(metadata.MD) error { return nil }
func (*jsonCall) SetTrailer(metadata.MD)       {}
