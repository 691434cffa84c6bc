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

// templateHash is the pod-template-hash that the served level's controller manager would give.
//
// That hashes a dump of the Go value, with the name and type of every field, set or not. So each
// release that adds a field to a Pod changes all hashes, and the linked types, which are the newest
// level's, can't be given to the library that makes the dump. We write the dump that the level's would give.
func templateHash(template *corev1.PodTemplateSpec, collisions *int32) string {
	h := fnv.New32a()
	dump(h, reflect.ValueOf(*template), true, level.Lacks)
	if collisions != nil {
		_, _ = h.Write(binary.LittleEndian.AppendUint64(nil, uint64(uint32(*collisions))))
	}
	return nameOf(h)
}

func nameOf(h hash.Hash32) string {
	return rand.SafeEncodeString(strconv.FormatUint(uint64(h.Sum32()), 10))
}

// dump writes a value in the format of k8s.io/utils/dump.ForHash, less the fields that lacks picks.
func dump(w io.Writer, v reflect.Value, typed bool, lacks func(reflect.Type, reflect.StructField) bool) {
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
		dump(w, v.Elem(), false, lacks)
	case reflect.Slice:
		write("[")
		for i := range v.Len() {
			write(gap)
			dump(w, v.Index(i), false, lacks)
			gap = " "
		}
		write("]")
	case reflect.Map:
		write("map[")
		for _, key := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			write(gap, key.String(), ":")
			dump(w, v.MapIndex(key), false, lacks)
			gap = " "
		}
		write("]")
	case reflect.Struct:
		write("{")
		for f, value := range v.Fields() {
			if !lacks(v.Type(), f) {
				write(gap, f.Name, ":")
				dump(w, value, true, lacks)
				gap = " "
			}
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
