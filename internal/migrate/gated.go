package migrate

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// droppedAtNextWrite returns the fields that an update which changes nothing would take from an object:
// those behind feature gates that the cluster has, or once had, on.
func droppedAtNextWrite(ctx context.Context, k *kind.Kind, obj kind.Object) ([]string, error) {
	if k.Prepare == nil {
		return nil, nil
	}
	next := kind.Copy(obj)
	k.Prepare(&kind.Request{Context: ctx, User: &user.DefaultInfo{}}, next, obj)
	if same, err := codec.Equal(obj, next); same || err != nil {
		return nil, err
	}
	before, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	after, err := runtime.DefaultUnstructuredConverter.ToUnstructured(next)
	return missing("", before, after), err
}

// missing returns the paths that one JSON value has and the other lacks.
func missing(path string, before, after any) (paths []string) {
	if after == nil && before != nil {
		return []string{strings.TrimPrefix(path, ".")}
	}
	switch before := before.(type) {
	case map[string]any:
		after, _ := after.(map[string]any)
		for name, value := range before {
			paths = append(paths, missing(path+"."+name, value, after[name])...)
		}
	case []any:
		after, _ := after.([]any)
		for i := range min(len(before), len(after)) {
			paths = append(paths, missing(path+"[]", before[i], after[i])...)
		}
	}
	return paths
}
