package kind

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// An Updater is API.Update or API.Rewrite.
type Updater func(context.Context, Ref, func(Object) error) (Object, error)

// Upsert gives an object a shape, starting from blank if there is none. If the cache shows that shape, the store isn't asked.
func Upsert[T Object](ctx context.Context, update Updater, api API, ref Ref, blank T, shape func(T)) error {
	current, err := Get[T](ctx, api, ref)
	if apierrors.IsNotFound(err) {
		blank.SetName(ref.Name)
		shape(blank)
		if _, err = api.Create(ctx, ref, blank); !apierrors.IsAlreadyExists(err) {
			return err
		}
	} else if err == nil {
		shaped := Copy(current)
		if shape(shaped); equality.Semantic.DeepEqual(shaped, current) {
			return nil
		}
	}
	_, err = update(ctx, ref, func(obj Object) error {
		shape(obj.(T))
		return nil
	})
	return err
}
