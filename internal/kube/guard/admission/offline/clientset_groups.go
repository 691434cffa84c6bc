package offline

import (
	"k8s.io/client-go/discovery"
	admissionregistrationv1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	admissionregistrationv1alpha1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1alpha1"
	admissionregistrationv1beta1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1beta1"
	internalv1alpha1 "k8s.io/client-go/kubernetes/typed/apiserverinternal/v1alpha1"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	appsv1beta1 "k8s.io/client-go/kubernetes/typed/apps/v1beta1"
	appsv1beta2 "k8s.io/client-go/kubernetes/typed/apps/v1beta2"
	authenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authenticationv1alpha1 "k8s.io/client-go/kubernetes/typed/authentication/v1alpha1"
	authenticationv1beta1 "k8s.io/client-go/kubernetes/typed/authentication/v1beta1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	authorizationv1beta1 "k8s.io/client-go/kubernetes/typed/authorization/v1beta1"
	autoscalingv1 "k8s.io/client-go/kubernetes/typed/autoscaling/v1"
	autoscalingv2 "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	batchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	batchv1beta1 "k8s.io/client-go/kubernetes/typed/batch/v1beta1"
	certificatesv1 "k8s.io/client-go/kubernetes/typed/certificates/v1"
	certificatesv1alpha1 "k8s.io/client-go/kubernetes/typed/certificates/v1alpha1"
	certificatesv1beta1 "k8s.io/client-go/kubernetes/typed/certificates/v1beta1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coordinationv1alpha2 "k8s.io/client-go/kubernetes/typed/coordination/v1alpha2"
	coordinationv1beta1 "k8s.io/client-go/kubernetes/typed/coordination/v1beta1"
	discoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	discoveryv1beta1 "k8s.io/client-go/kubernetes/typed/discovery/v1beta1"
	eventsv1 "k8s.io/client-go/kubernetes/typed/events/v1"
	eventsv1beta1 "k8s.io/client-go/kubernetes/typed/events/v1beta1"
	extensionsv1beta1 "k8s.io/client-go/kubernetes/typed/extensions/v1beta1"
	flowcontrolv1 "k8s.io/client-go/kubernetes/typed/flowcontrol/v1"
	flowcontrolv1beta1 "k8s.io/client-go/kubernetes/typed/flowcontrol/v1beta1"
	flowcontrolv1beta2 "k8s.io/client-go/kubernetes/typed/flowcontrol/v1beta2"
	flowcontrolv1beta3 "k8s.io/client-go/kubernetes/typed/flowcontrol/v1beta3"
	lifecyclev1alpha1 "k8s.io/client-go/kubernetes/typed/lifecycle/v1alpha1"
	networkingv1 "k8s.io/client-go/kubernetes/typed/networking/v1"
	networkingv1beta1 "k8s.io/client-go/kubernetes/typed/networking/v1beta1"
	nodev1 "k8s.io/client-go/kubernetes/typed/node/v1"
	nodev1alpha1 "k8s.io/client-go/kubernetes/typed/node/v1alpha1"
	nodev1beta1 "k8s.io/client-go/kubernetes/typed/node/v1beta1"
	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	policyv1beta1 "k8s.io/client-go/kubernetes/typed/policy/v1beta1"
	rbacv1 "k8s.io/client-go/kubernetes/typed/rbac/v1"
	rbacv1alpha1 "k8s.io/client-go/kubernetes/typed/rbac/v1alpha1"
	rbacv1beta1 "k8s.io/client-go/kubernetes/typed/rbac/v1beta1"
	resourcev1 "k8s.io/client-go/kubernetes/typed/resource/v1"
	resourcev1alpha3 "k8s.io/client-go/kubernetes/typed/resource/v1alpha3"
	resourcev1beta1 "k8s.io/client-go/kubernetes/typed/resource/v1beta1"
	resourcev1beta2 "k8s.io/client-go/kubernetes/typed/resource/v1beta2"
	schedulingv1 "k8s.io/client-go/kubernetes/typed/scheduling/v1"
	schedulingv1alpha3 "k8s.io/client-go/kubernetes/typed/scheduling/v1alpha3"
	schedulingv1beta1 "k8s.io/client-go/kubernetes/typed/scheduling/v1beta1"
	storagev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	storagev1alpha1 "k8s.io/client-go/kubernetes/typed/storage/v1alpha1"
	storagev1beta1 "k8s.io/client-go/kubernetes/typed/storage/v1beta1"
	storagemigrationv1 "k8s.io/client-go/kubernetes/typed/storagemigration/v1"
	storagemigrationv1beta1 "k8s.io/client-go/kubernetes/typed/storagemigration/v1beta1"
)

// These are the API groups that the clientset lacks. When a release of client-go adds one, the compiler asks for it here.

func (clientset) Discovery() discovery.DiscoveryInterfaces { panic(notProvided("Discovery")) }
func (clientset) AdmissionregistrationV1() admissionregistrationv1.AdmissionregistrationV1Interface {
	panic(notProvided("AdmissionregistrationV1"))
}
func (clientset) AdmissionregistrationV1alpha1() admissionregistrationv1alpha1.AdmissionregistrationV1alpha1Interface {
	panic(notProvided("AdmissionregistrationV1alpha1"))
}
func (clientset) AdmissionregistrationV1beta1() admissionregistrationv1beta1.AdmissionregistrationV1beta1Interface {
	panic(notProvided("AdmissionregistrationV1beta1"))
}
func (clientset) InternalV1alpha1() internalv1alpha1.InternalV1alpha1Interface {
	panic(notProvided("InternalV1alpha1"))
}
func (clientset) AppsV1() appsv1.AppsV1Interface                { panic(notProvided("AppsV1")) }
func (clientset) AppsV1beta1() appsv1beta1.AppsV1beta1Interface { panic(notProvided("AppsV1beta1")) }
func (clientset) AppsV1beta2() appsv1beta2.AppsV1beta2Interface { panic(notProvided("AppsV1beta2")) }
func (clientset) AuthenticationV1() authenticationv1.AuthenticationV1Interface {
	panic(notProvided("AuthenticationV1"))
}
func (clientset) AuthenticationV1alpha1() authenticationv1alpha1.AuthenticationV1alpha1Interface {
	panic(notProvided("AuthenticationV1alpha1"))
}
func (clientset) AuthenticationV1beta1() authenticationv1beta1.AuthenticationV1beta1Interface {
	panic(notProvided("AuthenticationV1beta1"))
}
func (clientset) AuthorizationV1() authorizationv1.AuthorizationV1Interface {
	panic(notProvided("AuthorizationV1"))
}
func (clientset) AuthorizationV1beta1() authorizationv1beta1.AuthorizationV1beta1Interface {
	panic(notProvided("AuthorizationV1beta1"))
}
func (clientset) AutoscalingV1() autoscalingv1.AutoscalingV1Interface {
	panic(notProvided("AutoscalingV1"))
}
func (clientset) AutoscalingV2() autoscalingv2.AutoscalingV2Interface {
	panic(notProvided("AutoscalingV2"))
}
func (clientset) BatchV1() batchv1.BatchV1Interface { panic(notProvided("BatchV1")) }
func (clientset) BatchV1beta1() batchv1beta1.BatchV1beta1Interface {
	panic(notProvided("BatchV1beta1"))
}
func (clientset) CertificatesV1() certificatesv1.CertificatesV1Interface {
	panic(notProvided("CertificatesV1"))
}
func (clientset) CertificatesV1beta1() certificatesv1beta1.CertificatesV1beta1Interface {
	panic(notProvided("CertificatesV1beta1"))
}
func (clientset) CertificatesV1alpha1() certificatesv1alpha1.CertificatesV1alpha1Interface {
	panic(notProvided("CertificatesV1alpha1"))
}
func (clientset) CoordinationV1alpha2() coordinationv1alpha2.CoordinationV1alpha2Interface {
	panic(notProvided("CoordinationV1alpha2"))
}
func (clientset) CoordinationV1beta1() coordinationv1beta1.CoordinationV1beta1Interface {
	panic(notProvided("CoordinationV1beta1"))
}
func (clientset) CoordinationV1() coordinationv1.CoordinationV1Interface {
	panic(notProvided("CoordinationV1"))
}
func (clientset) DiscoveryV1() discoveryv1.DiscoveryV1Interface { panic(notProvided("DiscoveryV1")) }
func (clientset) DiscoveryV1beta1() discoveryv1beta1.DiscoveryV1beta1Interface {
	panic(notProvided("DiscoveryV1beta1"))
}
func (clientset) EventsV1() eventsv1.EventsV1Interface { panic(notProvided("EventsV1")) }
func (clientset) EventsV1beta1() eventsv1beta1.EventsV1beta1Interface {
	panic(notProvided("EventsV1beta1"))
}
func (clientset) ExtensionsV1beta1() extensionsv1beta1.ExtensionsV1beta1Interface {
	panic(notProvided("ExtensionsV1beta1"))
}
func (clientset) FlowcontrolV1() flowcontrolv1.FlowcontrolV1Interface {
	panic(notProvided("FlowcontrolV1"))
}
func (clientset) FlowcontrolV1beta1() flowcontrolv1beta1.FlowcontrolV1beta1Interface {
	panic(notProvided("FlowcontrolV1beta1"))
}
func (clientset) FlowcontrolV1beta2() flowcontrolv1beta2.FlowcontrolV1beta2Interface {
	panic(notProvided("FlowcontrolV1beta2"))
}
func (clientset) FlowcontrolV1beta3() flowcontrolv1beta3.FlowcontrolV1beta3Interface {
	panic(notProvided("FlowcontrolV1beta3"))
}
func (clientset) LifecycleV1alpha1() lifecyclev1alpha1.LifecycleV1alpha1Interface {
	panic(notProvided("LifecycleV1alpha1"))
}
func (clientset) NetworkingV1() networkingv1.NetworkingV1Interface {
	panic(notProvided("NetworkingV1"))
}
func (clientset) NetworkingV1beta1() networkingv1beta1.NetworkingV1beta1Interface {
	panic(notProvided("NetworkingV1beta1"))
}
func (clientset) NodeV1() nodev1.NodeV1Interface { panic(notProvided("NodeV1")) }
func (clientset) NodeV1alpha1() nodev1alpha1.NodeV1alpha1Interface {
	panic(notProvided("NodeV1alpha1"))
}
func (clientset) NodeV1beta1() nodev1beta1.NodeV1beta1Interface { panic(notProvided("NodeV1beta1")) }
func (clientset) PolicyV1() policyv1.PolicyV1Interface          { panic(notProvided("PolicyV1")) }
func (clientset) PolicyV1beta1() policyv1beta1.PolicyV1beta1Interface {
	panic(notProvided("PolicyV1beta1"))
}
func (clientset) RbacV1() rbacv1.RbacV1Interface                { panic(notProvided("RbacV1")) }
func (clientset) RbacV1beta1() rbacv1beta1.RbacV1beta1Interface { panic(notProvided("RbacV1beta1")) }
func (clientset) RbacV1alpha1() rbacv1alpha1.RbacV1alpha1Interface {
	panic(notProvided("RbacV1alpha1"))
}
func (clientset) ResourceV1() resourcev1.ResourceV1Interface { panic(notProvided("ResourceV1")) }
func (clientset) ResourceV1beta2() resourcev1beta2.ResourceV1beta2Interface {
	panic(notProvided("ResourceV1beta2"))
}
func (clientset) ResourceV1beta1() resourcev1beta1.ResourceV1beta1Interface {
	panic(notProvided("ResourceV1beta1"))
}
func (clientset) ResourceV1alpha3() resourcev1alpha3.ResourceV1alpha3Interface {
	panic(notProvided("ResourceV1alpha3"))
}
func (clientset) SchedulingV1alpha3() schedulingv1alpha3.SchedulingV1alpha3Interface {
	panic(notProvided("SchedulingV1alpha3"))
}
func (clientset) SchedulingV1beta1() schedulingv1beta1.SchedulingV1beta1Interface {
	panic(notProvided("SchedulingV1beta1"))
}
func (clientset) SchedulingV1() schedulingv1.SchedulingV1Interface {
	panic(notProvided("SchedulingV1"))
}
func (clientset) StorageV1beta1() storagev1beta1.StorageV1beta1Interface {
	panic(notProvided("StorageV1beta1"))
}
func (clientset) StorageV1() storagev1.StorageV1Interface { panic(notProvided("StorageV1")) }
func (clientset) StorageV1alpha1() storagev1alpha1.StorageV1alpha1Interface {
	panic(notProvided("StorageV1alpha1"))
}
func (clientset) StoragemigrationV1() storagemigrationv1.StoragemigrationV1Interface {
	panic(notProvided("StoragemigrationV1"))
}
func (clientset) StoragemigrationV1beta1() storagemigrationv1beta1.StoragemigrationV1beta1Interface {
	panic(notProvided("StoragemigrationV1beta1"))
}
