package etcdapi

import (
	"fmt"
	"math/bits"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// codec is gRPC's protobuf codec, but sends a watch's events from the bytes that all watchers share, and passes on what is encoded already.
type codec struct{ metrics *Metrics }

func (codec) Name() string { return "proto" }

func (c codec) Marshal(v any) (data mem.BufferSlice, err error) {
	switch v := v.(type) {
	case mem.BufferSlice:
		data = v
	case *eventsResponse:
		data, err = v.encode()
	case proto.Message:
		data, err = marshal(v)
	default:
		err = fmt.Errorf("%T is not a protobuf message", v)
	}
	c.metrics.sentBytes.Add(float64(data.Len()))
	return data, err
}

func marshal(m proto.Message) (mem.BufferSlice, error) {
	size, options := proto.Size(m), proto.MarshalOptions{UseCachedSize: true}
	if mem.IsBelowBufferPoolingThreshold(size) {
		data, err := options.MarshalAppend(make([]byte, 0, size), m)
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	}
	buffer := buffers.Get(size)
	if _, err := options.MarshalAppend((*buffer)[:0], m); err != nil {
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(buffer, &buffers)}, nil
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	m, ok := v.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is not a protobuf message", v)
	}
	c.metrics.receivedBytes.Add(float64(data.Len()))
	buffer := data.MaterializeToBuffer(&buffers)
	defer buffer.Free()
	return proto.Unmarshal(buffer.ReadOnlyData(), m)
}

var buffers bufferPool

// bufferPool has a pool for each power of two up to 4 MiB. Unlike gRPC's it
// doesn't clear a buffer, since the codec fills every byte that it asks for.
type bufferPool [23]sync.Pool

func (p *bufferPool) Get(length int) *[]byte {
	class := bits.Len(uint(length))
	if class >= len(p) {
		return new(make([]byte, length))
	}
	if buffer, ok := p[class].Get().(*[]byte); ok {
		*buffer = (*buffer)[:length]
		return buffer
	}
	return new(make([]byte, length, 1<<class))
}

func (p *bufferPool) Put(buffer *[]byte) {
	if class := bits.Len(uint(cap(*buffer))) - 1; class >= 0 && class < len(p) {
		p[class].Put(buffer)
	}
}
