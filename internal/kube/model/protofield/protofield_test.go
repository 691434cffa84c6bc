package protofield

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func fieldsOf(message []byte) (fields []Field, err error) {
	err = Each(message, func(f Field) error {
		fields = append(fields, f)
		return nil
	})
	return fields, err
}

// The walker splits a message where the library does, and Without drops the field on its path and no other.
func FuzzWalk(f *testing.F) {
	for _, message := range []string{"", "\x08\x96\x01", "\x12\x06\x0a\x01a\x22\x01b\x22\x00", "\x0d1234\x0912345678", "\x12\x05a", "\x0b\x0c", "\x00", "\x12\x01\x80"} {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		for rest := message; len(rest) > 0; {
			number, wireType, size := protowire.ConsumeField(rest)
			got, after, err := Next(rest)
			if malformed := size < 0 || wireType == protowire.StartGroupType; malformed != (err != nil) {
				t.Fatalf("%q: got %v, and the library a size of %d", rest, err, size)
			} else if malformed {
				return
			}
			if got.Number != number || got.Type != wireType || !bytes.Equal(after, rest[size:]) || !bytes.HasSuffix(rest[:size], got.Bytes) {
				t.Fatalf("%q: got %+v before %q", rest, got, after)
			}
			rest = after
		}
		if kept, err := Without(message, 2, 4); err == nil {
			checkWithout(t, message, kept, 2, 4)
		}
	})
}

func checkWithout(t *testing.T, message, kept []byte, path ...protowire.Number) {
	onPath := func(f Field) bool { return f.Number == path[0] && f.Type == protowire.BytesType }
	want, _ := fieldsOf(message)
	if len(path) == 1 {
		want = slices.DeleteFunc(want, onPath)
	}
	got, err := fieldsOf(kept)
	if err != nil || len(got) != len(want) {
		t.Fatalf("%q without %v: got %q, %v", message, path, kept, err)
	}
	for i := range want {
		if onPath(want[i]) && onPath(got[i]) {
			checkWithout(t, want[i].Bytes, got[i].Bytes, path[1:]...)
		} else if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("%q without %v: got %+v, want %+v", message, path, got[i], want[i])
		}
	}
}
