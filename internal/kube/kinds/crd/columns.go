package crd

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// printerTable shows the name and then the CRD's columns, or the age if it has none.
func printerTable(columns []apiextv1.CustomResourceColumnDefinition) kind.Table[*object] {
	if len(columns) == 0 {
		age := kind.Age[*object]()
		columns = []apiextv1.CustomResourceColumnDefinition{
			{Name: age.Name, Type: "date", Description: age.Description, JSONPath: ".metadata.creationTimestamp"},
		}
	}
	// Validation lets through paths that don't parse. The table then ends before that column.
	printer, _ := tableconvertor.New(columns)
	empty, err := printer.ConvertToTable(context.Background(), &unstructured.UnstructuredList{}, nil)
	if err != nil {
		return kind.Table[*object]{}
	}
	whole := kind.Table[*object]{Columns: empty.ColumnDefinitions, Row: func(obj *object) metav1.TableRow {
		table, err := printer.ConvertToTable(context.Background(), notAList{obj}, nil)
		if err != nil {
			return metav1.TableRow{Cells: append([]any{obj.GetName()}, make([]any, len(empty.ColumnDefinitions)-1)...)}
		}
		return metav1.TableRow{Cells: table.Rows[0].Cells}
	}}
	paths := make([]string, len(columns))
	for i, column := range columns {
		start := plainStart().FindStringSubmatch(column.JSONPath)
		if start == nil {
			return whole
		}
		paths[i] = start[1]
	}
	return whole.Reading(paths...)
}

// plainStart finds the one or two names with which a JSONPath begins, if nothing in it can lead back out of them.
var plainStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\.(\w+(?:\.\w+)?)(?:[.\[][^${}]*)?$`) })

// notAList keeps the library from taking an object with a field named "items" for a list.
type notAList struct{ *object }

func (notAList) IsList() bool { return false }

// selectableFields gives a reader for each field that the CRD offers to field selectors.
func selectableFields(fields []apiextv1.SelectableField) map[string]func(*object) string {
	readers := make(map[string]func(*object) string, len(fields))
	for _, f := range fields {
		path := jsonpath.New(f.JSONPath).AllowMissingKeys(true)
		if path.Parse("{"+f.JSONPath+"}") != nil {
			continue // A selector on this field is then refused as unsupported.
		}
		readers[strings.TrimPrefix(f.JSONPath, ".")] = func(obj *object) string {
			found, err := path.FindResults(obj.Object)
			if err != nil || len(found) == 0 || len(found[0]) == 0 || found[0][0].Interface() == nil {
				return ""
			}
			if whole, ok := found[0][0].Interface().(float64); ok { // An integer written as 1e6, which is stored as 1000000.
				return strconv.FormatFloat(whole, 'f', -1, 64)
			}
			return fmt.Sprint(found[0][0].Interface())
		}
	}
	return readers
}
