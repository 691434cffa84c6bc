package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/textset"
)

// CheckEncodable refuses a built-in object that can't be written as JSON, or whose JSON clients couldn't read.
// One such object would fail every list and watch of its kind. Most of these values can only arrive in protobuf.
func CheckEncodable(obj runtime.Object) error {
	v := reflect.ValueOf(obj)
	if path, err := shapeOf(v.Type()).checkEncodable(v); err != nil {
		return fmt.Errorf("%.200s: %w", strings.TrimPrefix(path, "."), err)
	}
	return nil
}

// checkEncodable builds the path on the way back up, so that a sound object costs no allocation.
func (s *shape) checkEncodable(v reflect.Value) (path string, err error) {
	switch k := v.Kind(); {
	case k == reflect.Pointer:
		if !v.IsNil() {
			return s.checkEncodable(v.Elem())
		}
	case k == reflect.Slice:
		for i := range v.Len() {
			if path, err := s.checkEncodable(v.Index(i)); err != nil {
				return fmt.Sprintf("[%d]%s", i, path), err
			}
		}
	case k == reflect.Map && v.Len() > 0:
		value := reflect.New(v.Type().Elem()).Elem()
		for entries := v.MapRange(); entries.Next(); {
			value.SetIterValue(entries)
			if path, err := s.values.checkEncodable(value); err != nil {
				return fmt.Sprintf("[%s]%s", entries.Key(), path), err
			}
		}
	case s.checkValue != nil:
		return "", s.checkValue(v)
	}
	if v.Kind() == reflect.Struct {
		for _, f := range s.toChecks {
			if path, err := f.checkEncodable(v.Field(f.index)); err != nil {
				return strings.TrimSuffix("."+f.name, ".") + path, err
			}
		}
	}
	return "", nil
}

// valueCheckFor returns nil for a type all of whose values can be written.
func valueCheckFor(t reflect.Type) func(reflect.Value) error {
	switch t {
	case reflect.TypeFor[intstr.IntOrString]():
		return typed(checkIntOrString)
	case reflect.TypeFor[float64]():
		return typed(checkFloat)
	case reflect.TypeFor[metav1.Time]():
		return typed(func(t *metav1.Time) error { return checkTime(t.Time) })
	case reflect.TypeFor[metav1.MicroTime]():
		return typed(func(t *metav1.MicroTime) error { return checkTime(t.Time) })
	case reflect.TypeFor[metav1.FieldsV1]():
		return typed(func(f *metav1.FieldsV1) error { return checkOptionalJSON(f.GetRawBytes()) })
	case reflect.TypeFor[apiextv1.JSON]():
		return typed(func(j *apiextv1.JSON) error { return checkOptionalJSON(j.Raw) })
	case reflect.TypeFor[runtime.RawExtension]():
		return typed(func(r *runtime.RawExtension) error {
			if r.Raw == nil {
				return nil
			}
			if len(bytes.TrimLeft(r.Raw, " \t\r\n")) < len(r.Raw) { // Field tracking tells a value's type by its first byte.
				return errors.New("the value begins with white space")
			}
			return checkJSON(r.Raw)
		})
	}
	return nil
}

func typed[T any](check func(*T) error) func(reflect.Value) error {
	return func(v reflect.Value) error { return check(v.Addr().Interface().(*T)) }
}

func checkIntOrString(v *intstr.IntOrString) error {
	if v.Type != intstr.Int && v.Type != intstr.String {
		return fmt.Errorf("type %d is neither an integer nor a string", v.Type)
	}
	return nil
}

func checkFloat(v *float64) error {
	if math.IsNaN(*v) || math.IsInf(*v, 0) {
		return fmt.Errorf("%v is not a finite number", *v)
	}
	return nil
}

// checkTime matters for JSON too, where an offset can carry a time past the years that RFC 3339 has.
func checkTime(t time.Time) error {
	const year0, year10000 = -62167219200, 253402300800
	if seconds := t.Unix(); seconds < year0 || seconds >= year10000 {
		return errors.New("the time is outside the years 0 to 9999, in UTC")
	}
	return nil
}

// soundTexts spares the check of managedFields, which come back with every update and are mostly alike.
var soundTexts textset.Set

func checkOptionalJSON(text []byte) error {
	if len(text) == 0 || soundTexts.Has(text) {
		return nil
	}
	err := checkJSON(text)
	if err == nil {
		soundTexts.Add(text)
	}
	return err
}

var errNotJSON = errors.New("the value is not JSON")

// checkJSON wants one value, with numbers that a client can hold.
func checkJSON(text []byte) error {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := tokens.ReadToken()
		switch {
		case err != nil:
			return errNotJSON
		case tokens.StackDepth() > MaxDepth:
			return ErrTooDeep
		case token.Kind() == '0':
			if _, err := strconv.ParseFloat(token.String(), 64); err != nil {
				return fmt.Errorf("the number %.30s is out of range", token.String())
			}
		}
		if tokens.StackDepth() == 0 {
			if _, err := tokens.ReadToken(); !errors.Is(err, io.EOF) {
				return errNotJSON
			}
			return nil
		}
	}
}
