package builtin

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	registrationvalidation "k8s.io/kube-aggregator/pkg/apis/apiregistration/validation"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type apiService = registrationv1.APIService

func apiServices() *kind.Resource {
	r := storedUnder("apiregistration.k8s.io/apiservices", kind.Spec[*apiService]{
		GroupVersion: registrationv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "apiservices", Categories: []string{"api-extensions"}},
		Traits:       kind.Traits{RequireResourceVersion: true, AnyFinalizer: true, ValidName: nameIsPathSegment},
		Default:      registrationv1.SetObjectDefaults_APIService,
		Rules:        kind.Rules[*apiService]{Prepare: prepareAPIService, Validate: validateAPIService, Ignores: []string{"status"}},
		Table: kind.Columns(
			kind.Name[*apiService](),
			kind.Text("Service", func(s *apiService) string {
				if ref := s.Spec.Service; ref != nil {
					return ref.Namespace + "/" + ref.Name
				}
				return "Local"
			}).About("The reference to the service that hosts this API endpoint."),
			kind.Text("Available", apiServiceAvailability).About("Whether this service is available."),
			kind.Age[*apiService](),
		),
		Subresources: []kind.Subresource{kind.WithoutTable(strictStatusView(func(e *kind.Errors, s, _ *apiService) {
			e.Add(registrationvalidation.ValidateAPIServiceStatus(&internalAPIService(e, s).Status, statusPath)...)
		}))},
	})
	r.JSON = true
	return r
}

func prepareAPIService(r *kind.Request, s, old *apiService) {
	keepStatus(r, s, old)
	if old == nil && s.Spec.Service == nil {
		helper.SetAPIServiceCondition(s, helper.NewLocalAvailableAPIServiceCondition())
	}
}

func validateAPIService(e *kind.Errors, s, _ *apiService) {
	internal := internalAPIService(e, s)
	internal.ObjectMeta = metav1.ObjectMeta{Name: s.Name, GenerateName: s.GenerateName} // The pipeline has checked the rest.
	e.Add(registrationvalidation.ValidateAPIService(context.Background(), internal)...)
}

// internalAPIService converts to the type that the library validates.
func internalAPIService(e *kind.Errors, s *apiService) *apiregistration.APIService {
	var internal apiregistration.APIService
	if err := registrationv1.Convert_v1_APIService_To_apiregistration_APIService(s, &internal, nil); err != nil {
		e.Add(field.InternalError(specPath, err))
	}
	return &internal
}

func apiServiceAvailability(s *apiService) string {
	switch c := helper.GetAPIServiceConditionByType(s, registrationv1.Available); {
	case c == nil:
		return string(registrationv1.ConditionUnknown)
	case c.Status != registrationv1.ConditionTrue && c.Reason != "":
		return fmt.Sprintf("%s (%s)", c.Status, c.Reason)
	default:
		return string(c.Status)
	}
}
