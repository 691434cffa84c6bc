// Package api holds the kinds of etcd.database.coreos.com/v1beta2.
//   - Field names are those of the archived CoreOS operator, odd spellings included, so that its manifests apply.
//   - The markers are the validation: what a CRD can refuse, it refuses when the object is applied.
//
// +groupName=etcd.database.coreos.com
// +versionName=v1beta2
// +kubebuilder:object:generate=true
package api

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.22.0 object crd:maxDescLen=200 paths=. output:crd:dir=../manifests/crds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the API group, and the prefix of the operator's own labels and annotations.
const Group = "etcd.database.coreos.com"

// GroupVersion is the one version that is served.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1beta2"}

// AddToScheme registers the kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&EtcdCluster{}, &EtcdClusterList{}, &EtcdBackup{}, &EtcdBackupList{}, &EtcdRestore{}, &EtcdRestoreList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Unsupported is a field of the CoreOS operator that is declared only so that it can be refused by name.
// +kubebuilder:pruning:PreserveUnknownFields
type Unsupported struct{}

// SecretName names a Secret in the namespace of the object that holds the name.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type SecretName string

// ClusterName names an EtcdCluster in the namespace of the object that holds the name.
// +kubebuilder:validation:MaxLength=56
// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
type ClusterName string
