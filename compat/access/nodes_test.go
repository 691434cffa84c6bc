package access

import (
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
)

// nodeObjects makes the node "mine" need an object named "mine" of every kind.
const nodeObjects = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: mine, namespace: default}}
---
apiVersion: v1
kind: Pod
metadata: {name: mine, namespace: default}
spec:
  nodeName: mine
  serviceAccountName: mine
  containers: [{name: c, image: i, envFrom: [{secretRef: {name: mine}}, {configMapRef: {name: mine}}]}]
  volumes: [{name: v, persistentVolumeClaim: {claimName: mine}}]
  resourceClaims: [{name: r, resourceClaimName: mine}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: mine}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], claimRef: {namespace: default, name: mine}, hostPath: {path: /data}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: mine}
spec: {attacher: a, nodeName: mine, source: {persistentVolumeName: mine}}
`

// nodeQuestions asks every verb of all that a kubelet deals with: its own, another's, and the whole collection.
func nodeQuestions() (questions []question) {
	targets := []struct{ group, namespace, resources string }{
		{"", "default", "secrets configmaps secrets/x pods pods/status pods/eviction pods/exec serviceaccounts serviceaccounts/token " +
			"persistentvolumeclaims persistentvolumeclaims/status services endpoints events"},
		{"", "", "secrets pods nodes nodes/status nodes/proxy persistentvolumes persistentvolumes/status namespaces"},
		{"coordination.k8s.io", "kube-node-lease", "leases"},
		{"coordination.k8s.io", "default", "leases"},
		{"storage.k8s.io", "", "volumeattachments csinodes csinodes/status csidrivers"},
		{"resource.k8s.io", "default", "resourceclaims"},
		{"resource.k8s.io", "", "resourceslices resourceslices/status"},
		{"certificates.k8s.io", "", "certificatesigningrequests clustertrustbundles"},
		{"certificates.k8s.io", "default", "podcertificaterequests"},
		{"events.k8s.io", "default", "events"},
	}
	scopes := []authorizationv1.ResourceAttributes{
		{}, {Name: "mine"}, {Name: "other"},
		{FieldSelector: &authorizationv1.FieldSelectorAttributes{RawSelector: "spec.nodeName=mine"}},
		{FieldSelector: &authorizationv1.FieldSelectorAttributes{RawSelector: "spec.nodeName!=mine"}},
	}
	for _, target := range targets {
		for resource := range strings.FieldsSeq(target.resources) {
			for verb := range strings.FieldsSeq("get list watch create update patch delete deletecollection") {
				for _, a := range scopes {
					a.Verb, a.Group, a.Namespace = verb, target.group, target.namespace
					a.Resource, a.Subresource, _ = strings.Cut(resource, "/")
					questions = append(questions, question{User: "system:node:mine", Groups: []string{"system:nodes"}, ResourceAttributes: &a})
				}
			}
		}
	}
	return questions
}
