package codec

import (
	"encoding/base64"
	"errors"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file turns a cached protobuf message into JSON with no object in between, at a
// fraction of the cost of decoding and encoding. It takes only what Marshal wrote.

var errMalformed = errors.New("a cached protobuf message is malformed")

// maxMembers is the most fields that a struct may have. PodSpec has fewer than 50.
const maxMembers = 64

// A wireValue is one protobuf field's content: a number, or bytes. The zero value is a field that is absent.
type wireValue struct {
	number uint64
	bytes  []byte
}

// An appender writes one value as JSON.
type appender func(buf []byte, v wireValue) ([]byte, error)

// nextField splits the first field off a message.
func nextField(raw []byte) (number protowire.Number, v wireValue, rest []byte, err error) {
	number, wireType, size := protowire.ConsumeTag(raw)
	if size < 0 {
		return 0, v, nil, errMalformed
	}
	switch raw = raw[size:]; wireType {
	case protowire.VarintType:
		v.number, size = protowire.ConsumeVarint(raw)
	case protowire.Fixed64Type:
		v.number, size = protowire.ConsumeFixed64(raw)
	case protowire.BytesType:
		v.bytes, size = protowire.ConsumeBytes(raw)
	default:
		size = -1
	}
	if size < 0 {
		return 0, v, nil, errMalformed
	}
	return number, v, raw[size:], nil
}

// firstTwo returns fields 1 and 2, which is all that a map's entry and the small wrapper types have.
func firstTwo(raw []byte) (fields [2]wireValue, err error) {
	for len(raw) > 0 && err == nil {
		var number protowire.Number
		var v wireValue
		if number, v, raw, err = nextField(raw); number == 1 || number == 2 {
			fields[number-1] = v
		}
	}
	return fields, err
}

func (l *layout) appendObject(buf []byte, v wireValue) ([]byte, error) {
	buf, err := l.appendMembers(append(buf, '{'), v.bytes)
	return append(buf, '}'), err
}

// appendMembers writes in the struct's order, which isn't that of the field numbers.
func (l *layout) appendMembers(buf, raw []byte) (_ []byte, err error) {
	// Where each member's fields lie in raw. Marshal writes the repeats of a field next to each other.
	var spans [maxMembers]struct{ from, to uint32 }
	for rest := raw; len(rest) > 0; {
		from := uint32(len(raw) - len(rest))
		var number protowire.Number
		if number, _, rest, err = nextField(rest); err != nil || int(number) >= len(l.slots) {
			return nil, errMalformed
		}
		span := &spans[l.slots[number]]
		if span.to == 0 {
			span.from = from
		}
		span.to = uint32(len(raw) - len(rest))
	}
	for i := range l.members {
		if m, fields := &l.members[i], raw[spans[i].from:spans[i].to]; len(fields) > 0 || !m.omitAbsent {
			if buf, err = m.append(buf, fields); err != nil {
				return nil, err
			}
		}
	}
	return buf, nil
}

func (m *member) append(buf, fields []byte) (_ []byte, err error) {
	var v wireValue
	if len(fields) > 0 {
		_, v, _, _ = nextField(fields) // appendMembers has checked it.
	}
	switch {
	case m.inline != nil:
		return m.inline.appendMembers(buf, v.bytes)
	case m.omitBlank && v.number == 0 && len(v.bytes) == 0:
		return buf, nil
	}
	if buf[len(buf)-1] != '{' {
		buf = append(buf, ',')
	}
	buf = append(buf, m.key...)
	switch {
	case len(fields) == 0 && m.nilable:
		return append(buf, "null"...), nil
	case m.brackets == "":
		return m.value(buf, v)
	}
	for separator := m.brackets[0]; len(fields) > 0 && err == nil; separator = ',' {
		_, v, fields, _ = nextField(fields)
		buf, err = m.value(append(buf, separator), v)
	}
	return append(buf, m.brackets[1]), err
}

func entryAppender(value appender) appender {
	return func(buf []byte, v wireValue) ([]byte, error) {
		entry, err := firstTwo(v.bytes)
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

func appendString(buf []byte, v wireValue) ([]byte, error) {
	for _, c := range v.bytes {
		if needsEscape[c] {
			return appendMarshaled(buf, string(v.bytes))
		}
	}
	return append(append(append(buf, '"'), v.bytes...), '"'), nil
}

func appendMarshaled(buf []byte, value any) ([]byte, error) {
	text, err := MarshalJSON(value)
	return append(buf, text...), err
}

func appendBool(buf []byte, v wireValue) ([]byte, error) {
	return strconv.AppendBool(buf, v.number != 0), nil
}

func appendInt(buf []byte, v wireValue) ([]byte, error) {
	return strconv.AppendInt(buf, int64(v.number), 10), nil
}

func appendBase64(buf []byte, v wireValue) ([]byte, error) {
	return append(base64.StdEncoding.AppendEncode(append(buf, '"'), v.bytes), '"'), nil
}

func appendTime(buf []byte, v wireValue) ([]byte, error) {
	if len(v.bytes) == 0 {
		return append(buf, "null"...), nil
	}
	fields, err := firstTwo(v.bytes)
	return append(time.Unix(int64(fields[0].number), 0).UTC().AppendFormat(append(buf, '"'), time.RFC3339), '"'), err
}

// appendQuantity relies on Marshal having written the canonical form.
func appendQuantity(buf []byte, v wireValue) ([]byte, error) {
	fields, err := firstTwo(v.bytes)
	if err != nil {
		return nil, err
	}
	return appendString(buf, fields[0])
}

// appendOwnership copies a FieldsV1. They are half of a typical object, and many are alike, so each text is checked once.
func appendOwnership(buf []byte, v wireValue) ([]byte, error) {
	fields, err := firstTwo(v.bytes)
	if err != nil {
		return nil, err
	}
	if text := fields[0].bytes; cleanTexts.has(text) {
		return append(buf, text...), nil
	}
	start := len(buf)
	if buf, err = decodingAppender(ownershipType)(buf, v); err == nil && string(buf[start:]) == string(fields[0].bytes) {
		cleanTexts.add(fields[0].bytes)
	}
	return buf, err
}
