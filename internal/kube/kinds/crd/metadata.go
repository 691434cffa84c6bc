package crd

import (
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/input"
)

// pruneMetadata makes an object's metadata what it would be after a trip through ObjectMeta.
func pruneMetadata(obj *object) (unknown []string, err error) {
	// The trip costs more than all the rest of pruning, and nearly always changes nothing.
	if isCleanMetadata(obj.Object["metadata"]) {
		return nil, nil
	}
	return coerceMetadata(obj)
}

func coerceMetadata(obj *object) (unknown []string, err error) {
	metadata, found, unknown, err := objectmeta.GetObjectMetaWithOptions(obj.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil || !found {
		return nil, err
	}
	if err := input.CheckEncodable(&metav1.PartialObjectMetadata{ObjectMeta: *metadata}); err != nil {
		return nil, err
	}
	return unknown, objectmeta.SetObjectMeta(obj.Object, metadata)
}

// isCleanMetadata reports whether coerceMetadata is sure to change nothing. In doubt it says no.
func isCleanMetadata(metadata any) bool {
	return isMapOf(metadata, func(name string, value any) bool {
		switch name {
		case "name", "generateName", "namespace", "uid", "resourceVersion":
			return isFilledString(value)
		case "generation":
			generation, _ := value.(int64)
			return generation != 0
		case "creationTimestamp", "deletionTimestamp":
			return isTimestamp(value)
		case "labels", "annotations":
			return isMapOf(value, func(_ string, value any) bool { return is[string](value) })
		case "finalizers":
			return isListOf(value, is[string])
		case "ownerReferences":
			return isListOf(value, isCleanOwner)
		case "managedFields":
			return isListOf(value, isCleanManager)
		}
		return false
	})
}

func isCleanOwner(owner any) bool {
	required := 0
	return isMapOf(owner, func(name string, value any) bool {
		switch name {
		case "apiVersion", "kind", "name", "uid":
			required++
			return is[string](value)
		case "controller", "blockOwnerDeletion":
			return is[bool](value)
		}
		return false
	}) && required == 4
}

func isCleanManager(entry any) bool {
	return isMapOf(entry, func(name string, value any) bool {
		switch name {
		case "manager", "operation", "apiVersion", "fieldsType", "subresource":
			return isFilledString(value)
		case "time":
			return isTimestamp(value)
		case "fieldsV1":
			return is[map[string]any](value)
		}
		return false
	})
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func isFilledString(value any) bool { return is[string](value) && value != "" }

// isTimestamp accepts only the form that metav1.Time writes: whole seconds, in UTC.
func isTimestamp(value any) bool {
	text, _ := value.(string)
	t, err := time.Parse(time.RFC3339, text)
	return err == nil && !t.IsZero() && t.UTC().Format(time.RFC3339) == text
}

// isMapOf reports whether value is a map with entries, all of which are valid.
func isMapOf(value any, valid func(key string, value any) bool) bool {
	entries, _ := value.(map[string]any)
	for key, entry := range entries {
		if !valid(key, entry) {
			return false
		}
	}
	return len(entries) > 0
}

// isListOf reports whether value is a list with items, all of which are valid.
func isListOf(value any, valid func(any) bool) bool {
	items, _ := value.([]any)
	for _, item := range items {
		if !valid(item) {
			return false
		}
	}
	return len(items) > 0
}
