package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// token lets a node have only the tokens that its own Pods need.
func (w nodeWrite) token(ctx context.Context, request *authenticationv1.TokenRequest) error {
	ref := request.Spec.BoundObjectRef
	if ref == nil || ref.APIVersion != "v1" || ref.Kind != "Pod" || ref.Name == "" {
		return errors.New("node requested token not bound to a pod")
	}
	if ref.UID == "" {
		return errors.New("node requested token with a pod binding without a uid")
	}
	pod, err := lookUp[*corev1.Pod](ctx, w.API, coreResource("pods"), w.GetNamespace(), ref.Name)
	switch {
	case err != nil:
		return err
	case ref.UID != pod.UID:
		return fmt.Errorf("the UID in the bound object reference (%s) does not match the UID in record. "+
			"The object might have been deleted and then recreated", ref.UID)
	case pod.Spec.NodeName != w.node:
		return errors.New("node requested token bound to a pod scheduled on a different node")
	case len(request.Spec.Audiences) > 1:
		return errors.New("node may only request 0 or 1 audiences")
	}
	var audience string // Empty for this API.
	if len(request.Spec.Audiences) == 1 {
		audience = request.Spec.Audiences[0]
	}
	needed, err := w.needsAudience(ctx, pod, audience)
	if needed {
		return nil
	} else if err != nil {
		return fmt.Errorf("error validating audience %q: %w", audience, err)
	}
	if decision, _, _ := w.Authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: w.GetUserInfo(), Verb: "request-serviceaccounts-token-audience", ResourceRequest: true,
		APIVersion: "v1", Resource: audience, Namespace: w.GetNamespace(), Name: w.GetName(),
	}); decision != authorizer.DecisionAllow {
		if level.AtLeast(37) {
			return fmt.Errorf("system:node:%s is not authorized to request tokens for audience %q", w.node, audience)
		}
		return fmt.Errorf("audience %q not found in pod spec volume, system:node:%s is not authorized to request tokens for this audience", audience, w.node)
	}
	return nil
}

// needsAudience looks at every volume, since one that is missing says nothing of the others.
func (w nodeWrite) needsAudience(ctx context.Context, pod *corev1.Pod, audience string) (bool, error) {
	var errs []error
	for _, v := range pod.Spec.Volumes {
		if v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool {
			return s.ServiceAccountToken != nil && s.ServiceAccountToken.Audience == audience
		}) {
			return true, nil
		}
		name, err := w.driverOf(ctx, pod, &v)
		if name == "" {
			errs = append(errs, err)
			continue
		}
		driver, err := lookUp[*storagev1.CSIDriver](ctx, w.API, storagev1.SchemeGroupVersion.WithResource("csidrivers"), "", name)
		if err == nil && slices.ContainsFunc(driver.Spec.TokenRequests, func(r storagev1.TokenRequest) bool { return r.Audience == audience }) {
			return true, nil
		} else if !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return false, errors.Join(errs...)
}

// driverOf returns the CSI driver that mounts a volume, if one does.
func (w nodeWrite) driverOf(ctx context.Context, pod *corev1.Pod, v *corev1.Volume) (string, error) {
	claimName := pod.Name + "-" + v.Name
	switch {
	case v.CSI != nil:
		return v.CSI.Driver, nil
	case v.PersistentVolumeClaim != nil:
		claimName = v.PersistentVolumeClaim.ClaimName
	case v.AzureFile != nil:
		return successorOf(&corev1.PersistentVolumeSource{AzureFile: &corev1.AzureFilePersistentVolumeSource{}}), nil
	case v.Cinder != nil:
		return successorOf(&corev1.PersistentVolumeSource{Cinder: &corev1.CinderPersistentVolumeSource{}}), nil
	case v.Ephemeral == nil:
		return successorOf(&corev1.PersistentVolumeSource{
			AWSElasticBlockStore: v.AWSElasticBlockStore, GCEPersistentDisk: v.GCEPersistentDisk, AzureDisk: v.AzureDisk,
			VsphereVolume: v.VsphereVolume, PortworxVolume: v.PortworxVolume,
		}), nil
	}
	claim, err := lookUp[*corev1.PersistentVolumeClaim](ctx, w.API, coreResource("persistentvolumeclaims"), pod.Namespace, claimName)
	if err != nil || claim.Spec.VolumeName == "" {
		return "", err
	}
	volume, err := lookUp[*corev1.PersistentVolume](ctx, w.API, coreResource("persistentvolumes"), "", claim.Spec.VolumeName)
	if err != nil {
		return "", err
	}
	if volume.Spec.CSI != nil {
		return volume.Spec.CSI.Driver, nil
	}
	return successorOf(&volume.Spec.PersistentVolumeSource), nil
}

// successorOf returns the CSI driver that has taken over from a built-in one.
func successorOf(v *corev1.PersistentVolumeSource) string {
	switch {
	case v.AWSElasticBlockStore != nil:
		return "ebs.csi.aws.com"
	case v.GCEPersistentDisk != nil:
		return "pd.csi.storage.gke.io"
	case v.AzureDisk != nil:
		return "disk.csi.azure.com"
	case v.AzureFile != nil:
		return "file.csi.azure.com"
	case v.Cinder != nil:
		return "cinder.csi.openstack.org"
	case v.VsphereVolume != nil:
		return "csi.vsphere.vmware.com"
	case v.PortworxVolume != nil:
		return "pxd.portworx.com"
	}
	return ""
}
