package offline

import (
	"k8s.io/client-go/informers/apiserverinternal"
	"k8s.io/client-go/informers/apps"
	"k8s.io/client-go/informers/autoscaling"
	"k8s.io/client-go/informers/batch"
	"k8s.io/client-go/informers/certificates"
	"k8s.io/client-go/informers/coordination"
	"k8s.io/client-go/informers/discovery"
	"k8s.io/client-go/informers/events"
	"k8s.io/client-go/informers/extensions"
	"k8s.io/client-go/informers/flowcontrol"
	"k8s.io/client-go/informers/lifecycle"
	"k8s.io/client-go/informers/networking"
	"k8s.io/client-go/informers/node"
	"k8s.io/client-go/informers/policy"
	"k8s.io/client-go/informers/rbac"
	"k8s.io/client-go/informers/resource"
	"k8s.io/client-go/informers/scheduling"
	"k8s.io/client-go/informers/storage"
	"k8s.io/client-go/informers/storagemigration"
)

// These are the API groups that the factory lacks. When a release of client-go adds one, the compiler asks for it here.

func (factory) Internal() apiserverinternal.Interface        { panic(notProvided("Internal")) }
func (factory) Apps() apps.Interface                         { panic(notProvided("Apps")) }
func (factory) Autoscaling() autoscaling.Interface           { panic(notProvided("Autoscaling")) }
func (factory) Batch() batch.Interface                       { panic(notProvided("Batch")) }
func (factory) Certificates() certificates.Interface         { panic(notProvided("Certificates")) }
func (factory) Coordination() coordination.Interface         { panic(notProvided("Coordination")) }
func (factory) Discovery() discovery.Interface               { panic(notProvided("Discovery")) }
func (factory) Events() events.Interface                     { panic(notProvided("Events")) }
func (factory) Extensions() extensions.Interface             { panic(notProvided("Extensions")) }
func (factory) Flowcontrol() flowcontrol.Interface           { panic(notProvided("Flowcontrol")) }
func (factory) Lifecycle() lifecycle.Interface               { panic(notProvided("Lifecycle")) }
func (factory) Networking() networking.Interface             { panic(notProvided("Networking")) }
func (factory) Node() node.Interface                         { panic(notProvided("Node")) }
func (factory) Policy() policy.Interface                     { panic(notProvided("Policy")) }
func (factory) Rbac() rbac.Interface                         { panic(notProvided("Rbac")) }
func (factory) Resource() resource.Interface                 { panic(notProvided("Resource")) }
func (factory) Scheduling() scheduling.Interface             { panic(notProvided("Scheduling")) }
func (factory) Storage() storage.Interface                   { panic(notProvided("Storage")) }
func (factory) Storagemigration() storagemigration.Interface { panic(notProvided("Storagemigration")) }
