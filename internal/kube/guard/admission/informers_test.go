package admission

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCallThatIsNotProvidedForFails(t *testing.T) {
	_, err := new(server).client().CoreV1().Pods("space").Get(t.Context(), "a", metav1.GetOptions{})
	if err == nil || !strings.Contains(err.Error(), "doesn't provide for") {
		t.Errorf("got %v", err)
	}
}
