package podspec

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// present reports an empty field of the struct at `at`, and says whether the field is set.
func present[S ~string](e *kind.Errors, at *field.Path, name string, value S) bool {
	if value == "" {
		e.Required(at.Child(name), "")
	}
	return value != ""
}

// formatted checks a field of the struct at `at`. It builds a path only for a wrong value.
func formatted[V any](e *kind.Errors, at *field.Path, name string, value V, format func(V) []string) bool {
	details := format(value)
	if len(details) > 0 {
		e.Invalid(at.Child(name), value, details...)
	}
	return len(details) == 0
}

// required is formatted for a field that must be set.
func required(e *kind.Errors, at *field.Path, name, value string, format func(string) []string) bool {
	return present(e, at, name, value) && formatted(e, at, name, value, format)
}

// optional is formatted for a field that may be empty.
func optional(e *kind.Errors, at *field.Path, name, value string, format func(string) []string) {
	if value != "" {
		formatted(e, at, name, value, format)
	}
}

// ifSet is formatted for a field that may be absent.
func ifSet[V any](e *kind.Errors, at *field.Path, name string, value *V, format func(V) []string) {
	if value != nil {
		formatted(e, at, name, *value, format)
	}
}

// choice checks a field that must hold one of a few values.
func choice[S ~string](e *kind.Errors, at *field.Path, name string, value S, allowed ...S) {
	if present(e, at, name, value) {
		choiceIfSet(e, at, name, &value, allowed...)
	}
}

// choiceIfSet is choice for a field that may be absent.
func choiceIfSet[S ~string](e *kind.Errors, at *field.Path, name string, value *S, allowed ...S) {
	if value != nil && !slices.Contains(allowed, *value) {
		kind.OneOf(e, at.Child(name), *value, allowed...)
	}
}

// A union is a struct of which only one field may be set.
type union struct {
	e      *kind.Errors
	at     *field.Path
	of     string
	chosen bool
}

// choose says whether a field is the first to be set, and reports it if it is a later one.
func (u *union) choose(name string, set bool) bool {
	if set && u.chosen {
		u.e.Forbidden(u.at.Child(name), "may not specify more than 1 "+u.of+" type")
		return false
	}
	u.chosen = u.chosen || set
	return set
}

func (u *union) requireOne() {
	if !u.chosen {
		u.e.Required(u.at, "must specify a "+u.of+" type")
	}
}

// A seen set finds repeats.
type seen[K comparable] map[K]bool

// again records a key and says whether it was there already.
func (s seen[K]) again(key K) bool {
	repeated := s[key]
	s[key] = true
	return repeated
}

func unless(ok bool, detail string) []string {
	if ok {
		return nil
	}
	return []string{detail}
}

func nonNegative[N int32 | int64](n N) []string {
	return unless(n >= 0, "must be greater than or equal to 0")
}

func oneByte(n int32) []string { return validation.IsInRange(int(n), 0, 255) }

func portNumber(n int32) []string { return validation.IsValidPortNum(int(n)) }

func fileMode(mode int32) []string {
	return unless(0 <= mode && mode <= 0o777, "must be a number between 0 and 0777 (octal), both inclusive")
}

func portOrName(e *kind.Errors, at *field.Path, port intstr.IntOrString) {
	if port.Type == intstr.Int {
		formatted(e, at, "port", port.IntVal, portNumber)
	} else {
		formatted(e, at, "port", port.StrVal, validation.IsValidPortName)
	}
}

func noBacksteps(p string) []string {
	return unless(!strings.Contains("/"+p+"/", "/../"), "must not contain '..'")
}

// NoBacksteps reports a path that has ".." among its elements.
func NoBacksteps(e *kind.Errors, at *field.Path, p string) { e.Invalid(at, p, noBacksteps(p)...) }

// descendingPath is a path that stays below the directory that it starts from.
func descendingPath(p string) []string {
	return append(unless(!path.IsAbs(p), "must be a relative path"), noBacksteps(p)...)
}

// projectedPath also keeps clear of the names that the kubelet uses to swap a volume's files.
func projectedPath(p string) []string {
	reserved := strings.HasPrefix(p, "..") && !strings.HasPrefix(p, "../")
	return append(descendingPath(p), unless(!reserved, "must not start with '..'")...)
}

// LegacyIP checks an address in a field that predates the strict parsing of addresses. Those that the field had before pass.
func LegacyIP(e *kind.Errors, at *field.Path, ip string, before ...string) {
	e.Add(validation.IsValidIPForLegacyField(at, ip, level.Enabled("StrictIPCIDRValidation"), before)...)
}

func atMostBytes(e *kind.Errors, at *field.Path, text string, limit int) {
	if len(text) > limit {
		e.Add(field.TooLong(at, "", limit))
	}
}
