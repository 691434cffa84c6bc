package registry

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/util/feature"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// An unsafe delete removes an object that the ordinary way can't handle, without admission, finalizers or a grace period.
// It takes a delete option and a verb of its own, which are kube-apiserver's.
const (
	unsafeOption     = "ignoreStoreReadErrorWithClusterBreakingPotential"
	unsafeVerb       = "unsafe-delete-ignore-read-errors"
	unsafeAnnotation = "apiserver.k8s.io/unsafe-delete-ignore-read-error"
)

// deleteUnsafely reports false for a sound object that is to be deleted the ordinary way.
func (e *Endpoint) deleteUnsafely(c *Call, current *cache.Entry, options *metav1.DeleteOptions) (handled bool, err error) {
	broken, err := e.isBroken(c, current)
	if err != nil {
		return true, err
	}
	if !broken && !refusesNeedlessOption() {
		return false, nil
	}
	path := field.NewPath(unsafeOption)
	if errs := metavalidation.ValidateIgnoreStoreReadError(path, options); len(errs) > 0 {
		return true, invalidDeleteOptions(errs...)
	}
	audit.AddAuditAnnotation(c, unsafeAnnotation, "")
	if err := e.authorize(c, unsafeVerb); err != nil {
		return true, err
	}
	if !broken {
		return true, Invalid(e.Kind, c.Name, field.ErrorList{
			field.Invalid(path, true, "is exclusively used to delete corrupt object(s), try again by removing this option"),
		})
	}
	if c.DryRun {
		return true, nil
	}
	if _, err = e.erase(c, current); err == nil {
		e.served.registry.config.Logger.Warn("an object was removed by an unsafe delete", "key", e.served.folder.Path+current.Key, "user", c.User.GetName())
	}
	return true, err
}

// refusesNeedlessOption reports whether the level's kube-apiserver has unsafe deletes. One that doesn't ignores the option.
func refusesNeedlessOption() bool {
	return feature.DefaultFeatureGate.Enabled(features.AllowUnsafeMalformedObjectDeletion)
}

func refuseUnsafeCollection() error {
	if !refusesNeedlessOption() {
		return nil
	}
	return invalidDeleteOptions(field.Invalid(field.NewPath(unsafeOption), true, "is not allowed with DELETECOLLECTION, try again after removing the option"))
}

func invalidDeleteOptions(errs ...*field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "DeleteOptions"}, "", errs)
}

// isBroken reports whether an entry can't be read, can't be given as JSON, or can't be written back with a deletion timestamp.
func (e *Endpoint) isBroken(c *Call, entry *cache.Entry) (bool, error) {
	ready, err := entry.Ready(c)
	if err != nil {
		return true, c.Err() // A key service that took too long is no proof.
	}
	if text, err := ready.Bytes(codec.JSON); err != nil || input.CheckDepth(text) != nil {
		return true, nil
	}
	if entry.Size() < headroomFrom {
		return false, nil
	}
	fits, err := e.served.folder.Takes(c, entry.Key, int(entry.Size())+deletionHeadroom/2)
	return !fits, e.fromStore(c, err)
}

// adviseUnsafeDelete adds the way out to the error of a delete that can never succeed.
func adviseUnsafeDelete(err error) error {
	const advice = "an administrator can remove it, skipping its finalizers, with the delete option " + unsafeOption
	if unfit, ok := errors.AsType[unfitError](err); ok {
		unfit.ErrStatus.Message += "; so it can't be marked as being deleted: make it smaller, or " + advice
	} else if _, ok := errors.AsType[*cache.UnreadableError](err); ok {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}
