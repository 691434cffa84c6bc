package kind

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

// A Table is how kubectl shows a kind.
type Table[T Object] struct {
	Columns []metav1.TableColumnDefinition
	// Row gives an object's cells and conditions. The pipeline adds the object.
	Row func(obj T) metav1.TableRow
	// ListRow, if set, gives what replaces Row for one page of a list. It is for cells that depend on the other objects.
	ListRow func(page []Object) func(obj Object) metav1.TableRow
	// Reads, if set, is all that Row looks at. The rest of an object isn't decoded for it.
	Reads Members
}

// Members names some members of an object, as JSON does, each with those that are meant below it. Nil means all.
// Below a list come the members of its items.
type Members map[string]Members

// Keys, below a built-in kind's map, means its keys without their values.
const Keys = "keys"

func (m Members) add(path string) {
	name, rest, deeper := strings.Cut(path, ".")
	below, known := m[name]
	if !deeper || known && below == nil {
		m[name] = nil
		return
	}
	if !known {
		m[name] = Members{}
	}
	m[name].add(rest)
}

// Reading says that the cells need only the members at these dotted paths, and the object's name and times.
func (t Table[T]) Reading(paths ...string) Table[T] {
	t.Reads = Members{"metadata": {"name": nil, "resourceVersion": nil, "creationTimestamp": nil, "deletionTimestamp": nil}}
	for _, path := range paths {
		t.Reads.add(path)
	}
	return t
}

// A Column is a heading and the way to its cell.
type Column[T Object] struct {
	metav1.TableColumnDefinition
	Cell func(obj T) any
}

// Columns makes a table whose cells don't depend on each other.
func Columns[T Object](columns ...Column[T]) Table[T] {
	definitions := make([]metav1.TableColumnDefinition, len(columns))
	for i, c := range columns {
		definitions[i] = c.TableColumnDefinition
	}
	return Table[T]{Columns: definitions, Row: func(obj T) metav1.TableRow {
		cells := make([]any, len(columns))
		for i, c := range columns {
			cells[i] = c.Cell(obj)
		}
		return metav1.TableRow{Cells: cells}
	}}
}

func column[T Object, V any](name, cellType string, cell func(T) V) Column[T] {
	return Column[T]{metav1.TableColumnDefinition{Name: name, Type: cellType}, func(obj T) any { return cell(obj) }}
}

// Text is a column of strings.
func Text[T Object](name string, cell func(T) string) Column[T] { return column(name, "string", cell) }

// Bool is a column of booleans.
func Bool[T Object](name string, cell func(T) bool) Column[T] { return column(name, "boolean", cell) }

// Int is a column of whole numbers.
func Int[T Object, N int | int32 | int64](name string, cell func(T) N) Column[T] {
	return column(name, "integer", func(obj T) int64 { return int64(cell(obj)) })
}

// Wide shows the column only under `-o wide`.
func (c Column[T]) Wide() Column[T] {
	c.Priority = 1
	return c
}

// About describes the column.
func (c Column[T]) About(description string) Column[T] {
	c.Description = description
	return c
}

// Name is the first column of nearly every table.
func Name[T Object]() Column[T] {
	c := Text("Name", T.GetName).About(metav1.ObjectMeta{}.SwaggerDoc()["name"])
	c.Format = "name"
	return c
}

// Age is the time since the object was created.
func Age[T Object]() Column[T] {
	return Text("Age", func(obj T) string { return Since(obj.GetCreationTimestamp()) }).
		About(metav1.ObjectMeta{}.SwaggerDoc()["creationTimestamp"])
}

// CreatedAt is the second column of a kind that has no table of its own.
func CreatedAt[T Object]() Column[T] {
	return column("Created At", "date", func(obj T) string { return obj.GetCreationTimestamp().UTC().Format(time.RFC3339) }).
		About(metav1.ObjectMeta{}.SwaggerDoc()["creationTimestamp"])
}

// Since words the time since t as kubectl does.
func Since(t metav1.Time) string {
	if t.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(time.Since(t.Time))
}
