package workloads

import (
	"encoding/binary"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// templateHash is the pod-template-hash that a level's controller manager would give.
//
// That hashes a dump of the Go value, with the name and type of every field, set or not. So each
// release that adds a field to a Pod changes all hashes, and the linked types, which are the newest
// level's, can't be given to the library that makes the dump. We write the dump that the level's would give.
func templateHash(l level.Level, template *corev1.PodTemplateSpec, collisions *int32) string {
	h := fnv.New32a()
	dump(h, reflect.ValueOf(*template), true, l)
	if collisions != nil {
		_, _ = h.Write(binary.LittleEndian.AppendUint64(nil, uint64(uint32(*collisions))))
	}
	return nameOf(h)
}

func nameOf(h hash.Hash32) string {
	return rand.SafeEncodeString(strconv.FormatUint(uint64(h.Sum32()), 10))
}

// dump writes a value in the format of k8s.io/utils/dump.ForHash, with the fields that its type has at a level.
func dump(w io.Writer, v reflect.Value, typed bool, l level.Level) {
	write := func(parts ...any) { _, _ = fmt.Fprint(w, parts...) } // A hash takes everything.
	if typed {
		write("(", v.Type().String(), ")")
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if v.IsNil() {
			write("<nil>")
			return
		}
	}
	gap := ""
	switch v.Kind() {
	case reflect.Pointer:
		dump(w, v.Elem(), false, l)
	case reflect.Slice:
		write("[")
		for i := range v.Len() {
			write(gap)
			dump(w, v.Index(i), false, l)
			gap = " "
		}
		write("]")
	case reflect.Map:
		write("map[")
		for _, key := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			write(gap, key.String(), ":")
			dump(w, v.MapIndex(key), false, l)
			gap = " "
		}
		write("]")
	case reflect.Struct:
		write("{")
		for f, value := range v.Fields() {
			if !l.Lacks(v.Type(), f) {
				write(gap, f.Name, ":")
				dump(w, value, true, l)
				gap = " "
			}
		}
		if l == 35 && v.Type() == reflect.TypeFor[corev1.PodSpec]() { // No later level has this field.
			write(" WorkloadRef:(*v1.WorkloadReference)<nil>")
		}
		write("}")
	case reflect.String:
		write(v.String())
	case reflect.Bool:
		write(v.Bool())
	default:
		if v.CanInt() {
			write(v.Int())
		} else {
			write(v.Uint())
		}
	}
}
