package kind

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultStorageClassKeys are the annotations that make a StorageClass a default one.
var DefaultStorageClassKeys = []string{"storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"}

// DefaultClass returns the name of the newest class with one of the annotations set to true, or nothing. Among equals it takes the first.
func DefaultClass[T metav1.Object](classes []T, annotations ...string) string {
	var newest metav1.Object
	for _, class := range classes {
		isDefault := slices.ContainsFunc(annotations, func(key string) bool { return class.GetAnnotations()[key] == "true" })
		if isDefault && (newest == nil || class.GetCreationTimestamp().After(newest.GetCreationTimestamp().Time)) {
			newest = class
		}
	}
	if newest == nil {
		return ""
	}
	return newest.GetName()
}
