package peer

import (
	"bufio"
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"
)

// FuzzFrames checks that any bytes are either refused, or a message that survives a round trip.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x04\x08\x03\x10\x07"))
	f.Add(append([]byte("\x00\x00\x00\x22\x62\x20"), make([]byte, 32)...))
	f.Add([]byte("\x00\x00\x01\x00short"))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := readFrame(bufio.NewReaderSize(bytes.NewReader(data), 16))
		if err != nil {
			return
		}
		var wire bytes.Buffer
		if err := writeFrame(bufio.NewWriter(&wire), m, true); err != nil {
			t.Fatal(err)
		}
		if again, err := readFrame(bufio.NewReader(&wire)); err != nil || !proto.Equal(m, again) {
			t.Fatalf("%v came back as %v, %v", m, again, err)
		}
	})
}
