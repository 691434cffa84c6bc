package offline

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/must"
)

func TestARequestThatIsNotProvidedForFails(t *testing.T) {
	_, err := Clientset(nil).CoreV1().Pods("space").Get(t.Context(), "a", metav1.GetOptions{})
	if !errors.Is(err, notProvided("GET /namespaces/space/pods/a")) {
		t.Errorf("got %v", err)
	}
}

func TestEveryGroupIsThereOrGivesAnErrorWithItsName(t *testing.T) {
	for _, groups := range []reflect.Value{reflect.ValueOf(Clientset(nil)), reflect.ValueOf(must.Get(Factory(nil)))} {
		for method, accessor := range groups.Methods() {
			if f := accessor.Type(); f.NumIn() != 0 || f.NumOut() != 1 || f.Out(0).Kind() != reflect.Interface {
				continue
			}
			present, err := func() (_ bool, err error) {
				defer Recover(&err)
				return !accessor.Call(nil)[0].IsNil(), nil
			}()
			used := strings.HasPrefix(method.Name, "Core") || method.Name == "Admissionregistration"
			if present != used || !used && !errors.Is(err, notProvided(method.Name)) {
				t.Errorf("%s: present is %v, and the error is %v", method.Name, present, err)
			}
		}
	}
}

func TestRecoverHidesNoOtherPanic(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "a bug" {
			t.Errorf("got %v", cause)
		}
	}()
	defer Recover(new(error))
	panic("a bug")
}
