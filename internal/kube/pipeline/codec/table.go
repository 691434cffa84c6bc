package codec

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/protofield"
)

// DecodeForTable returns an object that has at least what the table of k reads.
func (it Item) DecodeForTable(k *kind.Kind) (runtime.Object, error) {
	if it.Object != nil || it.Kind != k || k.Table.Reads == nil || it.Format == JSON && k.Custom == nil {
		return it.Decode()
	}
	raw, room := it.whole()
	defer room.release()
	if it.Format == JSON {
		tree, err := readMembers(raw, k.Table.Reads)
		return &unstructured.Unstructured{Object: tree}, err
	}
	read := scratches.Get().(*scratch)
	defer read.release()
	var err error
	if read.bytes, err = tableMaskOf(k).appendKept(read.bytes[:0], raw); err != nil {
		return nil, err
	}
	obj := k.New()
	return obj, unmarshal(read.bytes, Protobuf, obj)
}

// A mask is kind.Members by protobuf's numbers. Nil keeps everything, and so does an empty mask for its field.
type mask []*mask

// tableMasks holds the mask of each built-in kind whose table has been asked for.
var tableMasks sync.Map

func tableMaskOf(k *kind.Kind) mask {
	known, found := tableMasks.Load(k)
	if !found {
		known, _ = tableMasks.LoadOrStore(k, newMask(reflect.TypeOf(k.New()), k.Table.Reads))
	}
	return known.(mask)
}

func newMask(t reflect.Type, members kind.Members) (m mask) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	for name, below := range members {
		number, memberType := protobufMember(t, name)
		m = append(m, make(mask, max(0, number+1-len(m)))...)
		m[number] = new(newMask(memberType, below))
	}
	return m
}

func protobufMember(t reflect.Type, name string) (number int, memberType reflect.Type) {
	if t.Kind() == reflect.Map && name == kind.Keys {
		return 1, t.Key() // A map is a list of messages of a key and a value.
	}
	for field := range t.Fields() {
		if strings.Split(field.Tag.Get("json"), ",")[0] == name {
			number, _ = strconv.Atoi(strings.Split(field.Tag.Get("protobuf"), ",")[1])
			return number, field.Type
		}
	}
	panic(fmt.Sprintf("a table reads %q, which %s lacks", name, t))
}

func (m mask) appendKept(buf, message []byte) (_ []byte, err error) {
	for len(message) > 0 && err == nil {
		var f protofield.Field
		before := message
		switch message, err = f.Read(message); {
		case err != nil || int(f.Number) >= len(m) || m[f.Number] == nil:
		case len(*m[f.Number]) == 0:
			buf = append(buf, before[:len(before)-len(message)]...)
		default:
			// The length isn't known yet, so it gets a varint of four bytes, however small it turns out to be.
			buf = append(protowire.AppendTag(buf, f.Number, protowire.BytesType), 0, 0, 0, 0)
			start := len(buf)
			buf, err = m[f.Number].appendKept(buf, f.Bytes)
			size := len(buf) - start
			copy(buf[start-4:], []byte{byte(size) | 0x80, byte(size>>7) | 0x80, byte(size>>14) | 0x80, byte(size >> 21)})
		}
	}
	return buf, err
}
