package codec

import (
	"encoding/base64"
	"math/bits"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/model/protofield"
)

// This file turns a cached protobuf message into JSON with no object in between, at a
// fraction of the cost of decoding and encoding. It takes only what Marshal wrote.

// maxMembers is the most fields that a struct may have. PodSpec has fewer than 50.
const maxMembers = 64

// An appender writes one value as JSON.
type appender func(buf []byte, v protofield.Value) ([]byte, error)

// firstTwo returns fields 1 and 2, which is all that a map's entry and the small wrapper types have.
func firstTwo(raw []byte) (fields [2]protofield.Value, err error) {
	for len(raw) > 0 && err == nil {
		var f protofield.Field
		if raw, err = f.Read(raw); f.Number == 1 || f.Number == 2 {
			fields[f.Number-1] = f.Value
		}
	}
	return fields, err
}

func (l *layout) appendObject(buf []byte, v protofield.Value) ([]byte, error) {
	buf, err := l.appendMembers(append(buf, '{'), v.Bytes)
	return append(buf, '}'), err
}

// appendMembers writes in the struct's order, which isn't that of the field numbers.
func (l *layout) appendMembers(buf, raw []byte) (_ []byte, err error) {
	// Where each member's fields lie in raw. Marshal writes the repeats of a field next to each other.
	var spans [maxMembers]struct{ from, to uint32 }
	wanted := l.required
	for rest := raw; len(rest) > 0; {
		from := uint32(len(raw) - len(rest))
		var f protofield.Field
		if rest, err = f.Read(rest); err != nil || int(f.Number) >= len(l.slots) {
			return nil, protofield.ErrMalformed
		}
		slot := l.slots[f.Number] % maxMembers
		span := &spans[slot]
		if span.to == 0 {
			if f.Scalar == 0 && len(f.Bytes) == 0 && l.omitBlank&(1<<slot) != 0 {
				continue
			}
			span.from, wanted = from, wanted|1<<slot
		}
		span.to = uint32(len(raw) - len(rest))
	}
	for ; wanted != 0; wanted &= wanted - 1 {
		i := bits.TrailingZeros64(wanted) % maxMembers
		if buf, err = l.members[i].append(buf, raw[spans[i].from:spans[i].to]); err != nil {
			return nil, err
		}
	}
	return buf, nil
}

func (m *member) append(buf, fields []byte) (_ []byte, err error) {
	var v protofield.Field
	if len(fields) > 0 {
		_, _ = v.Read(fields) // appendMembers has checked it.
	}
	if m.inline != nil {
		return m.inline.appendMembers(buf, v.Bytes)
	}
	if buf[len(buf)-1] != '{' {
		buf = append(buf, ',')
	}
	buf = append(buf, m.key...)
	switch {
	case len(fields) == 0 && m.nilable:
		return append(buf, "null"...), nil
	case m.brackets == "":
		return m.value(buf, v.Value)
	}
	for separator := m.brackets[0]; len(fields) > 0 && err == nil; separator = ',' {
		fields, _ = v.Read(fields)
		buf, err = m.value(append(buf, separator), v.Value)
	}
	return append(buf, m.brackets[1]), err
}

func entryAppender(value appender) appender {
	return func(buf []byte, v protofield.Value) ([]byte, error) {
		entry, err := firstTwo(v.Bytes)
		if err == nil {
			buf, err = appendString(buf, entry[0])
		}
		if err != nil {
			return nil, err
		}
		return value(append(buf, ':'), entry[1])
	}
}

// needsEscape marks the bytes that encoding/json doesn't always copy as they are.
var needsEscape = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&'
	}
	return table
}()

func appendString(buf []byte, v protofield.Value) ([]byte, error) {
	for _, c := range v.Bytes {
		if needsEscape[c] {
			return appendMarshaled(buf, string(v.Bytes))
		}
	}
	return append(append(append(buf, '"'), v.Bytes...), '"'), nil
}

func appendMarshaled(buf []byte, value any) ([]byte, error) {
	text, err := MarshalJSON(value)
	return append(buf, text...), err
}

func appendBool(buf []byte, v protofield.Value) ([]byte, error) {
	return strconv.AppendBool(buf, v.Scalar != 0), nil
}

func appendInt(buf []byte, v protofield.Value) ([]byte, error) {
	return strconv.AppendInt(buf, int64(v.Scalar), 10), nil
}

func appendBase64(buf []byte, v protofield.Value) ([]byte, error) {
	return append(base64.StdEncoding.AppendEncode(append(buf, '"'), v.Bytes), '"'), nil
}

func appendTime(buf []byte, v protofield.Value) ([]byte, error) {
	if len(v.Bytes) == 0 {
		return append(buf, "null"...), nil
	}
	fields, err := firstTwo(v.Bytes)
	return append(time.Unix(int64(fields[0].Scalar), 0).UTC().AppendFormat(append(buf, '"'), time.RFC3339), '"'), err
}

func appendIntOrString(buf []byte, v protofield.Value) (_ []byte, err error) {
	var fields [3]protofield.Field // The type, the number and the string. Marshal writes all three.
	for i, rest := 0, v.Bytes; i < len(fields) && len(rest) > 0 && err == nil; i++ {
		rest, err = fields[i].Read(rest)
	}
	switch {
	case err != nil:
		return nil, err
	case intstr.Type(fields[0].Scalar) == intstr.Int:
		return appendInt(buf, fields[1].Value)
	case intstr.Type(fields[0].Scalar) == intstr.String:
		return appendString(buf, fields[2].Value)
	}
	return nil, protofield.ErrMalformed
}

// appendQuantity relies on Marshal having written the canonical form.
func appendQuantity(buf []byte, v protofield.Value) ([]byte, error) {
	fields, err := firstTwo(v.Bytes)
	if err != nil {
		return nil, err
	}
	return appendString(buf, fields[0])
}

// appendOwnership copies a FieldsV1. They are half of a typical object, and many are alike, so each text is checked once.
func appendOwnership(buf []byte, v protofield.Value) ([]byte, error) {
	fields, err := firstTwo(v.Bytes)
	if err != nil {
		return nil, err
	}
	if text := fields[0].Bytes; cleanTexts.Has(text) {
		return append(buf, text...), nil
	}
	start := len(buf)
	if buf, err = decodingAppender(ownershipType)(buf, v); err == nil && string(buf[start:]) == string(fields[0].Bytes) {
		cleanTexts.Add(fields[0].Bytes)
	}
	return buf, err
}
