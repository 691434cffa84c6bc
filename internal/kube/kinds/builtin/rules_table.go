package builtin

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// orNone is the cell of a text that may be empty.
func orNone(text string) string { return cmp.Or(text, "<none>") }

// shownInCell is how many items of a long list a cell names.
const shownInCell = 3

// joinSome lists the first few items, and says how many of the total are left out.
func joinSome(items []string, total int) string {
	text := strings.Join(items[:min(len(items), shownInCell)], ",")
	if total > shownInCell {
		return fmt.Sprintf("%s + %d more...", text, total-shownInCell)
	}
	return text
}

// mapped returns what f makes of each item.
func mapped[A, B any](items []A, f func(A) B) []B {
	results := make([]B, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// doc returns the API reference's text for a field of T, to describe a column.
func doc[T any](field string) string { return level.Describe(reflect.TypeFor[T](), field) }

// betaDoc is doc for a column that kube-apiserver still describes in the words of a beta version.
func betaDoc[T interface{ SwaggerDoc() map[string]string }](field string) string {
	var t T
	return t.SwaggerDoc()[field]
}

// countColumn holds numbers but is declared as strings, as several of kube-apiserver's columns are.
func countColumn[T kind.Object, N int | int32](name string, cell func(T) N) kind.Column[T] {
	c := kind.Int(name, cell)
	c.Type = "string"
	return c
}

// joinSet appends suffix to text if there is one.
func joinSet(separator, text, suffix string) string {
	if suffix == "" {
		return text
	}
	return text + separator + suffix
}

// tableThrough shows one version of a kind with the table of another.
func tableThrough[From, To kind.Object](table kind.Table[To], convert func(From) To) kind.Table[From] {
	return kind.Table[From]{Columns: table.Columns, Row: func(obj From) metav1.TableRow { return table.Row(convert(obj)) }}
}

// lateDoc is betaDoc of B for a column that is described in the words of T from 1.36.
func lateDoc[B interface{ SwaggerDoc() map[string]string }, T any](field string) string {
	if level.AtLeast(36) {
		return doc[T](field)
	}
	return betaDoc[B](field)
}
