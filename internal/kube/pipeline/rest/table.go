package rest

import (
	"bytes"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
)

func (x *exchange) includeObject() (metav1.IncludeObjectPolicy, error) {
	switch policy := metav1.IncludeObjectPolicy(x.req.URL.Query().Get("includeObject")); policy {
	case "":
		return metav1.IncludeMetadata, nil
	case metav1.IncludeMetadata, metav1.IncludeObject, metav1.IncludeNone:
		return policy, nil
	default:
		return "", badRequest(fmt.Errorf("includeObject: Invalid value: %q: must be 'Metadata', 'Object', 'None', or empty", policy))
	}
}

func (x *exchange) tableListing(page *registry.Page) (listing, error) {
	include, err := x.includeObject()
	if err != nil {
		return listing{}, err
	}
	opening := struct {
		listOpening[metav1.ListMeta]
		Columns []metav1.TableColumnDefinition `json:"columnDefinitions"`
	}{openingOf(x.wants.as, page.ListMeta), x.endpoint.Body.Table.Columns}
	cells, err := x.cellsOfPage(page)
	if err != nil {
		return listing{}, err
	}
	return jsonArray(opening, "rows", len(page.Items), func(buf []byte, i int) ([]byte, error) {
		return x.appendRow(buf, page.Items[i], cells, include)
	})
}

// A cellMaker gives an object's row, without the object.
type cellMaker = func(kind.Object) metav1.TableRow

func (x *exchange) cellsOfPage(page *registry.Page) (cellMaker, error) {
	table := x.endpoint.Body.Table
	if table.ListRow == nil {
		return table.Row, nil
	}
	objects := make([]kind.Object, len(page.Items))
	for i, item := range page.Items {
		decoded, err := item.Decode()
		if err != nil {
			return nil, err
		}
		objects[i] = decoded.(kind.Object)
	}
	return table.ListRow(objects), nil
}

// appendRow puts the row's object in by hand. The encoder would check and copy that JSON once more, and it is most of the row.
func (x *exchange) appendRow(buf []byte, item codec.Item, cells cellMaker, include metav1.IncludeObjectPolicy) ([]byte, error) {
	row, _, err := x.rowOf(item, cells, metav1.IncludeNone)
	if err != nil {
		return nil, err
	}
	bare, err := codec.MarshalJSON(row)
	if err != nil || include == metav1.IncludeNone {
		return append(buf, bare...), err
	}
	if item, err = x.included(item, include); err != nil {
		return nil, err
	}
	buf, err = item.Append(append(buf, bytes.TrimSuffix(bare, []byte("null}"))...), codec.JSON)
	return append(buf, '}'), err
}

func (x *exchange) included(item codec.Item, include metav1.IncludeObjectPolicy) (codec.Item, error) {
	if include == metav1.IncludeMetadata {
		return x.metadataOf(item)
	}
	return item, nil
}

// tableOfOne leaves the headers out for all but a watch's first event.
func (x *exchange) tableOfOne(item codec.Item, headers bool) (codec.Item, error) {
	include, err := x.includeObject()
	if err != nil {
		return item, err
	}
	row, obj, err := x.rowOf(item, x.endpoint.Body.Table.Row, include)
	if err != nil {
		return item, err
	}
	table := &metav1.Table{ListMeta: metav1.ListMeta{ResourceVersion: obj.GetResourceVersion()}, Rows: []metav1.TableRow{row}}
	table.SetGroupVersionKind(x.wants.as)
	if headers {
		table.ColumnDefinitions = x.endpoint.Body.Table.Columns
	}
	return codec.Item{Object: table}, nil
}

func (x *exchange) rowOf(item codec.Item, cells cellMaker, include metav1.IncludeObjectPolicy) (row metav1.TableRow, obj kind.Object, err error) {
	decoded, err := item.DecodeForTable(x.endpoint.Body)
	if err != nil {
		return row, nil, err
	}
	obj = decoded.(kind.Object)
	if obj.GetName() == "" { // A bookmark, whose missing fields the cells don't expect.
		row.Cells = make([]any, len(x.endpoint.Body.Table.Columns))
	} else {
		row = cells(obj)
	}
	if include == metav1.IncludeNone {
		return row, obj, nil
	}
	if item, err = x.included(item, include); err != nil {
		return row, nil, err
	}
	raw, err := item.Bytes(codec.JSON)
	row.Object = runtime.RawExtension{Raw: raw}
	return row, obj, err
}
