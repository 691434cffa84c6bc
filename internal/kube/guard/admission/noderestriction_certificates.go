package admission

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// podCertificate lets a node ask for a certificate only in the name of a Pod that it runs, and as that Pod is.
func (w nodeWrite) podCertificate(ctx context.Context) error {
	request, ok := w.GetObject().(*certificatesv1.PodCertificateRequest)
	if !ok || w.GetOperation() != admission.Create {
		return fmt.Errorf("unexpected operation %v", w.GetOperation())
	}
	spec, namespace := &request.Spec, w.GetNamespace()
	name := namespace + "/" + spec.PodName
	if string(spec.NodeName) != w.node {
		return fmt.Errorf("PodCertificateRequest.Spec.NodeName=%q, which is not the requesting node %q", spec.NodeName, w.node)
	}
	node, err := lookUp[*corev1.Node](ctx, w.API, coreResource("nodes"), "", w.node)
	if err != nil {
		return unread("node", w.node, err)
	}
	if node.UID != spec.NodeUID {
		return notYet("PodCertificateRequest for pod %q names node UID %q, inconsistent with the running node (%q)", name, spec.NodeUID, node.UID)
	}
	pod, err := lookUp[*corev1.Pod](ctx, w.API, coreResource("pods"), namespace, spec.PodName)
	if err != nil {
		return unread("pod", name, err)
	}
	switch _, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; {
	case pod.UID != spec.PodUID:
		return notYet("PodCertificateRequest for pod %q contains pod UID (%q) which differs from running pod %q", name, spec.PodUID, pod.UID)
	case pod.Spec.NodeName != w.node:
		return fmt.Errorf("pod %q is not running on node %q named in the PodCertificateRequest", name, w.node)
	case isMirror:
		return fmt.Errorf("pod %q is a mirror pod", name)
	case pod.Spec.ServiceAccountName != spec.ServiceAccountName:
		return fmt.Errorf("PodCertificateRequest for pod %q contains serviceAccountName (%q) that differs from running pod (%q)", name, spec.ServiceAccountName, pod.Spec.ServiceAccountName)
	}
	account, err := lookUp[*corev1.ServiceAccount](ctx, w.API, coreResource("serviceaccounts"), namespace, spec.ServiceAccountName)
	if err != nil {
		return unread("service account", namespace+"/"+spec.ServiceAccountName, err)
	}
	if account.UID != spec.ServiceAccountUID {
		return notYet("PodCertificateRequest for pod %q names service account UID %q, which differs from the running service account (%q)", name, spec.ServiceAccountUID, account.UID)
	}
	if mountsSigner(pod, spec.SignerName) {
		return nil
	}
	if decision, _, _ := w.Authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: w.GetUserInfo(), Verb: "request-serviceaccounts-podcertificate-signer", ResourceRequest: true,
		APIGroup: certificatesv1.GroupName, APIVersion: w.GetResource().Version, Resource: strings.ReplaceAll(spec.SignerName, "/", ":"),
		Namespace: namespace, Name: spec.ServiceAccountName,
	}); decision != authorizer.DecisionAllow {
		return fmt.Errorf("pod %q does not mount a podCertificate projected volume for signer %q", name, spec.SignerName)
	}
	return nil
}

// notYet is a refusal that may come of a stale view. It is a server error, so that the kubelet tries again.
func notYet(format string, args ...any) error {
	err := apierrors.NewInternalError(fmt.Errorf(format, args...))
	err.ErrStatus.Message = fmt.Sprintf(format, args...)
	return err
}

func unread(what, name string, err error) error {
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%s %q not found", strings.ReplaceAll(what, " ", ""), path.Base(name))
	}
	return notYet("while retrieving %s %q named in the PodCertificateRequest: %v", what, name, err)
}

func mountsSigner(pod *corev1.Pod, signer string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool {
			return s.PodCertificate != nil && s.PodCertificate.SignerName == signer
		})
	})
}
