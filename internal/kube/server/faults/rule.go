package faults

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
)

var verbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}

// A rule delays or fails the requests that match it. An empty field matches any.
type rule struct {
	Verb string `json:"verb,omitempty"`
	// Resource is written as for kubectl and RBAC: "pods", "deployments.apps", "pods/status".
	Resource  string `json:"resource,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	User      string `json:"user,omitempty"`

	Status int             `json:"status,omitempty"`
	Delay  metav1.Duration `json:"delay,omitzero"`
	// Times is how many requests the rule is for. 0 is all.
	Times int `json:"times,omitempty"`
	// Hits is how many it has met. It is the only field that changes.
	Hits int `json:"hits"`
}

func (r *rule) check() error {
	switch {
	case r.Status == 0 && r.Delay.Duration == 0:
		return errors.New(`give it a status, a delay such as "2s", or both`)
	case r.Status != 0 && (r.Status < http.StatusBadRequest || r.Status > 599):
		return errors.New("status must be from 400 to 599")
	case r.Delay.Duration < 0 || r.Times < 0 || r.Hits != 0:
		return errors.New("delay and times can't be negative, and hits can't be set")
	case r.Verb != "" && !slices.Contains(verbs, r.Verb):
		return fmt.Errorf("verb must be one of %s", strings.Join(verbs, ", "))
	case r.Resource != strings.ToLower(r.Resource):
		return errors.New(`resource must be a plural in lower case, such as "pods" or "deployments.apps"`)
	case r.Verb == "create" && r.Name != "" && !strings.Contains(r.Resource, "/"):
		return errors.New("a create has no name in its path: match it by namespace or user")
	}
	return nil
}

func (r *rule) matches(user string, info *request.RequestInfo) bool {
	fits := func(wanted, given string) bool { return wanted == "" || wanted == given }
	qualified, subresource, _ := strings.Cut(r.Resource, "/")
	resource := schema.ParseGroupResource(qualified)
	return (r.Times == 0 || r.Hits < r.Times) && fits(r.Verb, info.Verb) && fits(r.User, user) && fits(r.Namespace, info.Namespace) && fits(r.Name, info.Name) &&
		(r.Resource == "" || resource.Resource == info.Resource && fits(resource.Group, info.APIGroup) && subresource == info.Subresource)
}

// refusal has the reason that clients expect with the status, such as Conflict or AlreadyExists.
func (r *rule) refusal(method string, info *request.RequestInfo) error {
	err := apierrors.NewGenericServerResponse(r.Status, method, schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}, info.Name, "", 0, false)
	err.ErrStatus.Message = fmt.Sprintf("a test injected this failure (%d %s)", r.Status, http.StatusText(r.Status))
	return err
}
