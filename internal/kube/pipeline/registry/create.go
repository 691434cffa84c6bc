package registry

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// maxGeneratedNames is how many names a create with generateName tries.
const maxGeneratedNames = 8

// Create stores a new object, or answers a kind that is a question or an action.
func (e *Endpoint) Create(c *Call, obj kind.Object) (codec.Item, error) {
	if c.Name == "" {
		c.Name = obj.GetName()
	}
	obj, err := e.admit(c, proposal{unnamed: true, body: func(kind.Object) (kind.Object, error) { return obj, nil }}, nil)
	if err != nil {
		return codec.Item{}, err
	}
	if e.Body.Answer != nil {
		return e.answer(c, obj)
	}
	if obj.GetName() != "" || obj.GetGenerateName() == "" {
		return e.insertNew(c, obj)
	}
	for range maxGeneratedNames {
		named := kind.Copy(obj)
		named.SetName(names.SimpleNameGenerator.GenerateName(obj.GetGenerateName()))
		if item, err := e.insertNew(c, named); !apierrors.IsAlreadyExists(err) {
			return item, err
		}
	}
	return codec.Item{}, apierrors.NewGenerateNameConflict(e.Kind.GroupResource(), c.Name, 1)
}

func (e *Endpoint) insertNew(c *Call, obj kind.Object) (codec.Item, error) {
	item, err := e.insert(c, obj)
	if !errors.Is(err, errRaced) {
		return item, err
	}
	exists := apierrors.NewAlreadyExists(e.Kind.GroupResource(), c.Name)
	if other, err := decoded(e.Get(c, anyVersion)); err == nil && other.GetDeletionTimestamp() != nil {
		exists.ErrStatus.Message = "object is being deleted: " + exists.ErrStatus.Message
	}
	return item, exists
}

// insert takes an admitted object through its kind's rules into the store. If its name is taken it gives errRaced.
func (e *Endpoint) insert(c *Call, obj kind.Object) (codec.Item, error) {
	c.Name = obj.GetName()
	wipeSystemFields(obj) // Again, since admission may have set them.
	obj.SetUID(uuid.NewUUID())
	obj.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	return e.commit(c, obj, nil, nil)
}

// checkUnversioned refuses only a real revision: kubeadm's DNS Service, for one, comes with "0".
func checkUnversioned(obj kind.Object) error {
	if given, _ := parseVersion(obj.GetResourceVersion()); given != 0 {
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusInternalServerError,
			Message: "resourceVersion should not be set on objects to be created",
		}}
	}
	return nil
}

// checkNameIsFree does for a dry run what the store does for a create.
func (e *Endpoint) checkNameIsFree(c *Call) error {
	objects, err := e.freshCollection(c, "")
	if err != nil {
		return err
	}
	entry, err := objects.Get(c.key())
	if entry != nil {
		return errRaced
	}
	return err
}

func (e *Endpoint) answer(c *Call, question kind.Object) (codec.Item, error) {
	if err := checkAlone(c, e.Body, question); err != nil {
		return codec.Item{}, err
	}
	if err := e.validate(c, admission.Create, question, nil); err != nil {
		return codec.Item{}, err
	}
	if e.Subresource != nil { // An action, such as issuing a token, rests on its object as the cache has it.
		if err := e.served.cache.Sync(c); err != nil {
			return codec.Item{}, err
		}
	}
	answer, err := e.Body.Answer(&c.Request, question)
	if err != nil {
		return codec.Item{}, err
	}
	if status, ok := answer.(*metav1.Status); ok {
		status.APIVersion, status.Kind = "v1", "Status"
	} else if answer.GetObjectKind().GroupVersionKind().Empty() {
		answer.GetObjectKind().SetGroupVersionKind(e.Body.GVK())
	}
	return codec.Item{Object: answer}, nil
}

func wipeSystemFields(obj kind.Object) {
	obj.SetUID("")
	obj.SetCreationTimestamp(metav1.Time{})
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	obj.SetSelfLink("")
}

// place puts obj in the call's namespace, unless it names another. If the call names an object, obj must be that one.
func (e *Endpoint) place(c *Call, obj kind.Object, unnamed bool) error {
	switch namespace := obj.GetNamespace(); {
	case !unnamed && obj.GetName() == "":
		return apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s based on URL) was undeterminable: name must be provided", c.Name))
	case !unnamed && obj.GetName() != c.Name:
		return apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", obj.GetName(), c.Name))
	case namespace != "" && c.Namespace != "" && namespace != c.Namespace:
		return apierrors.NewBadRequest("the namespace of the provided object does not match the namespace sent on the request")
	}
	obj.SetNamespace(c.Namespace)
	return nil
}
