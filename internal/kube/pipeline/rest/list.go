package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
)

// A listing is a list's encoding in parts, so that it can be sent without ever being whole in memory.
type listing struct {
	head, tail []byte
	member     string // of a JSON listing: the name of its array
	count      int
	appendItem func(buf []byte, i int) ([]byte, error)
}

func (x *exchange) respondList(page *registry.Page) (err error) {
	k := x.endpoint.Kind
	listType, shape := k.WithKind(k.ListKind), func(item codec.Item) (codec.Item, error) { return item, nil }
	if x.wants.as.Kind == asMetadataList {
		listType, shape = x.wants.as, x.metadataOf
	}
	if err := x.auditList(listType, page, shape); err != nil {
		return err
	}
	var list listing
	switch {
	case x.wants.as.Kind == asTable:
		list, err = x.tableListing(page)
	case x.wants.format == codec.Protobuf:
		list, err = protobufListing(listType, page, shape)
	default:
		list, err = x.jsonListing(listType, page, shape)
	}
	if err != nil {
		return err
	}
	switch {
	case x.wants.format == codec.YAML:
		list, err = asYAML(list)
	case x.wants.format == codec.JSON && x.wants.pretty:
		list, err = indented(list)
	}
	if err != nil {
		return err
	}
	return x.stream(list)
}

func (x *exchange) stream(list listing) (err error) {
	out := answer{w: x.w, req: x.req, code: http.StatusOK, format: x.wants.format}
	buf := borrow()
	defer giveBack(buf)
	*buf = append(*buf, list.head...)
	for i := range list.count {
		if *buf, err = list.appendItem(*buf, i); err != nil && out.body == nil {
			return err
		} else if err != nil {
			panic(http.ErrAbortHandler) // Too late for a Status, and half a list must not pass for a whole one.
		}
		if len(*buf) >= chunkSize {
			if !out.write(*buf) {
				return nil
			}
			*buf = (*buf)[:0]
		}
	}
	out.finish(append(*buf, list.tail...))
	return nil
}

// indented is a JSON listing as people read it.
func indented(list listing) (listing, error) {
	var empty bytes.Buffer
	if err := json.Indent(&empty, append(list.head, list.tail...), "", "  "); err != nil || list.count == 0 {
		return listing{head: empty.Bytes()}, err
	}
	var compact []byte
	return listing{
		head: bytes.TrimSuffix(empty.Bytes(), []byte("]\n}\n")), tail: []byte("\n  ]\n}\n"), count: list.count,
		appendItem: func(buf []byte, i int) (_ []byte, err error) {
			if compact, err = list.appendItem(compact[:0], i); err != nil {
				return nil, err
			}
			item, follows := bytes.CutPrefix(compact, []byte(","))
			if follows {
				buf = append(buf, ',')
			}
			out := bytes.NewBuffer(append(buf, "\n    "...))
			err = json.Indent(out, item, "    ", "  ")
			return out.Bytes(), err
		},
	}, nil
}

// asYAML is a JSON listing as YAML. The items of a list that is a top-level member aren't indented, so each can be converted alone.
func asYAML(list listing) (listing, error) {
	empty, err := codec.JSONToYAML(append(list.head, list.tail...))
	if err != nil || list.count == 0 {
		return listing{head: empty}, err
	}
	before, after, _ := bytes.Cut(empty, []byte("\n"+list.member+": []\n"))
	var text []byte
	return listing{
		head: slices.Concat(before, []byte("\n"+list.member+":\n")), tail: after, count: list.count,
		appendItem: func(buf []byte, i int) (_ []byte, err error) {
			if text, err = list.appendItem(text[:0], i); err != nil {
				return nil, err
			}
			item, err := codec.JSONToYAML(slices.Concat([]byte("["), bytes.TrimPrefix(text, []byte(",")), []byte("]")))
			return append(buf, item...), err
		},
	}, nil
}

// jsonArray is the listing of an object whose last member is an array. Opening is that object without the member.
func jsonArray(opening any, member string, count int, appendItem func([]byte, int) ([]byte, error)) (listing, error) {
	head, err := codec.MarshalJSON(opening)
	if err != nil {
		return listing{}, err
	}
	return listing{
		head: fmt.Appendf(head[:len(head)-1], ",%q:[", member), tail: []byte("]}\n"), member: member, count: count,
		appendItem: func(buf []byte, i int) ([]byte, error) {
			if i > 0 {
				buf = append(buf, ',')
			}
			return appendItem(buf, i)
		},
	}, nil
}

type listOpening[M any] struct {
	metav1.TypeMeta
	Metadata M `json:"metadata"`
}

// customListMeta differs from ListMeta in that kube-apiserver gives custom lists a continue even when it is empty.
type customListMeta struct {
	Continue           string `json:"continue"`
	RemainingItemCount *int64 `json:"remainingItemCount,omitempty"`
	ResourceVersion    string `json:"resourceVersion"`
}

func openingOf[M any](listType schema.GroupVersionKind, metadata M) listOpening[M] {
	return listOpening[M]{metav1.TypeMeta{APIVersion: listType.GroupVersion().String(), Kind: listType.Kind}, metadata}
}

func (x *exchange) jsonListing(listType schema.GroupVersionKind, page *registry.Page, shape func(codec.Item) (codec.Item, error)) (listing, error) {
	appendItem := func(buf []byte, i int) ([]byte, error) {
		item, err := shape(page.Items[i])
		if err != nil {
			return nil, err
		}
		if x.wants.as.Empty() {
			return item.AppendListed(buf)
		}
		return item.Append(buf, codec.JSON)
	}
	if x.endpoint.Kind.Custom != nil && x.wants.as.Empty() {
		return jsonArray(openingOf(listType, customListMeta{page.Continue, page.RemainingItemCount, page.ResourceVersion}), "items", len(page.Items), appendItem)
	}
	return jsonArray(openingOf(listType, page.ListMeta), "items", len(page.Items), appendItem)
}

// protobufListing must know every item's size first, so it encodes the page's items in place. For cached protobuf that costs no copy.
func protobufListing(listType schema.GroupVersionKind, page *registry.Page, shape func(codec.Item) (codec.Item, error)) (listing, error) {
	metadata, err := page.Marshal()
	if err != nil {
		return listing{}, err
	}
	size, items := codec.FieldSize(len(metadata)), page.Items
	for i, item := range items {
		if item, err = shape(item); err != nil {
			return listing{}, err
		}
		if items[i], err = item.In(codec.Protobuf); err != nil {
			return listing{}, err
		}
		size += codec.FieldSize(items[i].Size())
	}
	head := codec.AppendEnvelopeHead(nil, listType, size)
	return listing{
		head: append(codec.AppendFieldHead(head, 1, len(metadata)), metadata...), tail: []byte(codec.EnvelopeTail), count: len(items),
		appendItem: func(buf []byte, i int) ([]byte, error) {
			return items[i].Append(codec.AppendFieldHead(buf, 2, items[i].Size()), codec.Protobuf)
		},
	}, nil
}
