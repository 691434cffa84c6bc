package codec

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/protofield"
	"github.com/keelson/keelson/internal/textset"
)

// A layout says how the protobuf of one Go struct maps to its JSON. It is read off the struct's tags.
type layout struct {
	members []member
	slots   []uint8 // by field number: the index in members
	// Sets of members, with a bit for each: those that are written even if absent, and those that aren't if zero or empty.
	required, omitBlank uint64
}

type member struct {
	key        string  // quoted, with its colon
	inline     *layout // for an embedded struct, whose members are the parent's
	value      appender
	brackets   string // for a list or a map
	nilable    bool
	omitAbsent bool
	omitBlank  bool
}

var (
	ownershipType = reflect.TypeFor[metav1.FieldsV1]()
	timeType      = reflect.TypeFor[metav1.Time]()
	// rootLayouts holds the layout of each built-in kind, or nil for one that must be decoded.
	rootLayouts sync.Map
)

func layoutOf(k *kind.Kind) *layout {
	if known, found := rootLayouts.Load(k); found {
		return known.(*layout)
	}
	p := planner{layouts: map[reflect.Type]*layout{}, root: reflect.TypeOf(k.New()).Elem()}
	l := p.layout(p.root)
	if p.failed || level.Reshape(k.New()) != nil {
		l = nil
	}
	rootLayouts.Store(k, l)
	return l
}

type planner struct {
	root    reflect.Type
	layouts map[reflect.Type]*layout
	failed  bool // some type is beyond the transcoder
}

func (p *planner) layout(t reflect.Type) *layout {
	if l := p.layouts[t]; l != nil {
		return l
	}
	l := &layout{}
	p.layouts[t] = l // Before its members, since types can be recursive.
	for field := range t.Fields() {
		if t == p.root && field.Type == reflect.TypeFor[metav1.TypeMeta]() {
			continue
		}
		wire := strings.Split(field.Tag.Get("protobuf")+",", ",")
		number, err := strconv.Atoi(wire[1])
		if err != nil || len(l.members) == maxMembers || field.Tag.Get("json") == "-" {
			p.failed = true
			return l
		}
		l.slots = append(l.slots, make([]uint8, max(0, number+1-len(l.slots)))...)
		l.slots[number] = uint8(len(l.members))
		m, bit := p.member(field), uint64(1)<<len(l.members)
		if m.omitBlank {
			l.omitBlank |= bit
		} else if !m.omitAbsent {
			l.required |= bit
		}
		l.members = append(l.members, m)
	}
	return l
}

func (p *planner) member(field reflect.StructField) member {
	tag := strings.Split(field.Tag.Get("json"), ",")
	t, omitEmpty := field.Type, slices.Contains(tag[1:], "omitempty")
	if tag[0] == "" {
		if p.failed = p.failed || !field.Anonymous || t.Kind() != reflect.Struct; p.failed {
			return member{}
		}
		return member{inline: p.layout(t)}
	}
	m := member{key: strconv.Quote(tag[0]) + ":", nilable: true, omitAbsent: omitEmpty}
	switch isMessage := reflect.PointerTo(t).Implements(reflect.TypeFor[message]()); {
	case t.Kind() == reflect.Pointer:
		m.value = p.appender(t.Elem())
	case isMessage && t.Kind() == reflect.Struct:
		m.value, m.nilable, m.omitAbsent = p.appender(t), false, false
	case isMessage:
		p.failed = true
	case t.Kind() == reflect.Map:
		m.value, m.brackets = entryAppender(p.appender(t.Elem())), "{}"
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		m.value, m.brackets = p.appender(t.Elem()), "[]"
	default:
		m.value, m.nilable, m.omitBlank = p.appender(t), t.Kind() == reflect.Slice, omitEmpty
	}
	if slices.Contains(tag[1:], "omitzero") {
		m.omitBlank, p.failed = true, p.failed || t != timeType
	}
	return m
}

func (p *planner) appender(t reflect.Type) appender {
	pointer := reflect.PointerTo(t)
	isMessage := pointer.Implements(reflect.TypeFor[message]())
	switch ownJSON := pointer.Implements(reflect.TypeFor[json.Marshaler]()); {
	case t == timeType:
		return appendTime
	case t == ownershipType:
		return appendOwnership
	case t == reflect.TypeFor[resource.Quantity]():
		return appendQuantity
	case t == reflect.TypeFor[intstr.IntOrString]():
		return appendIntOrString
	case t == reflect.TypeFor[apiextv1.JSONSchemaPropsOrArray]():
		return p.schemaOr(t, 1)
	case t == reflect.TypeFor[apiextv1.JSONSchemaPropsOrBool]():
		return p.schemaOr(t, 2)
	case isMessage && (ownJSON || t.Kind() != reflect.Struct):
		return decodingAppender(t)
	case ownJSON:
	case isMessage:
		return p.layout(t).appendObject
	case t.Kind() == reflect.String:
		return appendString
	case t.Kind() == reflect.Bool:
		return appendBool
	case t.Kind() == reflect.Int32 || t.Kind() == reflect.Int64:
		return appendInt
	case t.Kind() == reflect.Float64:
		return func(buf []byte, v protofield.Value) ([]byte, error) {
			return appendMarshaled(buf, math.Float64frombits(v.Scalar))
		}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return appendBase64
	}
	p.failed = true
	return nil
}

// schemaOr is for the unions in a CRD that stand for a schema, and so for most of it, if that is their last field.
func (p *planner) schemaOr(union reflect.Type, field protowire.Number) appender {
	schema, otherwise := p.layout(reflect.TypeFor[apiextv1.JSONSchemaProps]()), decodingAppender(union)
	return func(buf []byte, v protofield.Value) (_ []byte, err error) {
		var last protofield.Field
		for rest := v.Bytes; len(rest) > 0 && err == nil; {
			last, rest, err = protofield.Next(rest)
		}
		if last.Number != field {
			return otherwise(buf, v)
		}
		return schema.appendObject(buf, last.Value)
	}
}

// decodingAppender takes the long way, for a type that has JSON of its own.
func decodingAppender(t reflect.Type) appender {
	return func(buf []byte, v protofield.Value) ([]byte, error) {
		pointer := reflect.New(t)
		if t.Kind() == reflect.Slice { // As a map's value, where Unmarshal starts from an empty list.
			pointer.Elem().Set(reflect.MakeSlice(t, 0, 0))
		}
		value := pointer.Interface().(message)
		if err := value.Unmarshal(v.Bytes); err != nil {
			return nil, err
		}
		return appendMarshaled(buf, value)
	}
}

// cleanTexts remembers JSON texts that encoding leaves as they are.
var cleanTexts textset.Set
