package crd

import (
	"context"
	"errors"
	"fmt"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/trace"
)

// convert puts objects into another version, with one call of the webhook if there is one.
func (d *definition) convert(ctx context.Context, objects []kind.Object, to *kind.Kind) ([]kind.Object, error) {
	if d.outline.Spec.Conversion.Strategy != apiextv1.WebhookConverter {
		for _, obj := range objects {
			obj.GetObjectKind().SetGroupVersionKind(to.GVK())
		}
		return objects, nil
	}
	webhook, err := d.webhook()
	if err != nil {
		return nil, fmt.Errorf("conversion webhook for %s: %w", d.outline.Name, err)
	}
	end := trace.Call(ctx, trace.Other, "converting "+d.outline.Name)
	answer, err := untilDone(ctx, webhook, asOne(objects), to.GroupVersion)
	end()
	if err != nil {
		if d.failed != nil && !errors.Is(ctx.Err(), context.Canceled) {
			d.failed("conversion of "+d.outline.Name, err)
		}
		return nil, err
	}
	// The library has checked that the answer has the same objects in the same order.
	list, several := answer.(*unstructured.UnstructuredList)
	if !several {
		return []kind.Object{answer.(*object)}, nil
	}
	converted := make([]kind.Object, len(list.Items))
	for i := range list.Items {
		converted[i] = &list.Items[i]
	}
	return converted, nil
}

// asOne gives objects in the form that the library takes. A list gets their type, which errors name.
func asOne(objects []kind.Object) runtime.Object {
	if len(objects) == 1 {
		return objects[0]
	}
	list := &unstructured.UnstructuredList{Items: make([]object, len(objects))}
	list.SetGroupVersionKind(objects[0].GetObjectKind().GroupVersionKind())
	for i, obj := range objects {
		list.Items[i] = *obj.(*object)
	}
	return list
}

// untilDone stops waiting when ctx ends. The library's call takes no context, and runs on to its own timeout.
func untilDone(ctx context.Context, webhook runtime.ObjectConvertor, obj runtime.Object, to schema.GroupVersion) (runtime.Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	type outcome struct {
		converted runtime.Object
		err       error
	}
	done := make(chan outcome, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil { // This goroutine has no handler above it.
				done <- outcome{err: fmt.Errorf("the conversion panicked: %v", cause)}
			}
		}()
		converted, err := webhook.ConvertToVersion(obj, to)
		done <- outcome{converted, err}
	}()
	select {
	case o := <-done:
		return o.converted, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
