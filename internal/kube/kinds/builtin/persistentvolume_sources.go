package builtin

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

func defaultPersistentVolumeSpec(spec *corev1.PersistentVolumeSpec) {
	podspec.RoundUp(spec.Capacity)
	if s := spec.HostPath; s != nil {
		kind.Fill(&s.Type, corev1.HostPathUnset)
	}
	if s := spec.RBD; s != nil {
		kind.FillZero(&s.RBDPool, "rbd")
		kind.FillZero(&s.RadosUser, "admin")
		kind.FillZero(&s.Keyring, "/etc/ceph/keyring")
	}
	if s := spec.ISCSI; s != nil {
		kind.FillZero(&s.ISCSIInterface, "default")
	}
	if s := spec.AzureDisk; s != nil {
		podspec.DefaultAzureDisk(s)
	}
	if s := spec.ScaleIO; s != nil {
		kind.FillZero(&s.StorageMode, "ThinProvisioned")
		kind.FillZero(&s.FSType, "xfs")
	}
}

// A sourceUnion checks the first of a volume's sources that is set, and refuses any other.
type sourceUnion struct {
	e     *kind.Errors
	at    *field.Path
	found bool
}

func checkSource[S any](u *sourceUnion, name string, source *S, check func(*kind.Errors, *field.Path, *S)) {
	switch {
	case source == nil:
	case u.found:
		u.e.Forbidden(u.at.Child(name), "may not specify more than 1 volume type")
	default:
		u.found = true
		check(u.e, u.at.Child(name), source)
	}
}

func checkPersistentSource(e *kind.Errors, at *field.Path, volumeName string, s *corev1.PersistentVolumeSpec) {
	u := &sourceUnion{e: e, at: at}
	checkSource(u, "hostPath", s.HostPath, podspec.HostPath)
	checkSource(u, "gcePersistentDisk", s.GCEPersistentDisk, func(e *kind.Errors, _ *field.Path, s *corev1.GCEPersistentDiskVolumeSource) {
		podspec.GCEDisk(e, at.Child("persistentDisk"), s)
	})
	checkSource(u, "awsElasticBlockStore", s.AWSElasticBlockStore, podspec.AWSDisk)
	checkSource(u, "glusterfs", s.Glusterfs, checkGlusterfs)
	checkSource(u, "flocker", s.Flocker, podspec.Flocker)
	checkSource(u, "nfs", s.NFS, podspec.NFS)
	checkSource(u, "rbd", s.RBD, checkRBD)
	checkSource(u, "quobyte", s.Quobyte, podspec.Quobyte)
	checkSource(u, "cephFS", s.CephFS, func(e *kind.Errors, _ *field.Path, s *corev1.CephFSPersistentVolumeSource) {
		requireItems(e, at.Child("cephfs", "monitors"), s.Monitors)
	})
	checkSource(u, "iscsi", s.ISCSI, func(e *kind.Errors, at *field.Path, s *corev1.ISCSIPersistentVolumeSource) {
		checkISCSI(e, at, s, volumeName)
	})
	checkSource(u, "cinder", s.Cinder, checkCinder)
	checkSource(u, "fc", s.FC, podspec.FC)
	if s.FlexVolume != nil { // kube-apiserver lets it pass beside any of the sources above.
		u.found = true
		checkFlexVolume(e, at.Child("flexVolume"), s.FlexVolume)
	}
	checkSource(u, "azureFile", s.AzureFile, checkAzureFile)
	checkSource(u, "vsphereVolume", s.VsphereVolume, podspec.Vsphere)
	checkSource(u, "photonPersistentDisk", s.PhotonPersistentDisk, podspec.Photon)
	checkSource(u, "portworxVolume", s.PortworxVolume, podspec.Portworx)
	checkSource(u, "azureDisk", s.AzureDisk, podspec.AzureDisk)
	checkSource(u, "scaleIO", s.ScaleIO, checkScaleIO)
	checkSource(u, "local", s.Local, func(e *kind.Errors, localAt *field.Path, local *corev1.LocalVolumeSource) {
		checkLocalVolume(e, localAt, local)
		if s.NodeAffinity == nil {
			e.Required(at.Child("nodeAffinity"), "Local volume requires node affinity")
		}
	})
	checkSource(u, "storageos", s.StorageOS, checkStorageOS)
	checkSource(u, "csi", s.CSI, checkCSIVolume)
	if !u.found {
		e.Required(at, "must specify a volume type")
	}
}

func checkGlusterfs(e *kind.Errors, at *field.Path, s *corev1.GlusterfsPersistentVolumeSource) {
	requireText(e, at.Child("endpoints"), s.EndpointsName)
	requireText(e, at.Child("path"), s.Path)
	if ns := s.EndpointsNamespace; ns != nil && *ns == "" {
		e.Invalid(at.Child("endpointsNamespace"), *ns, "if the endpointnamespace is set, it must be a valid namespace name")
	} else {
		checkOptional(e, at.Child("endpointsNamespace"), ns, validation.IsDNS1123Label)
	}
}

func checkRBD(e *kind.Errors, at *field.Path, s *corev1.RBDPersistentVolumeSource) {
	requireItems(e, at.Child("monitors"), s.CephMonitors)
	requireText(e, at.Child("image"), s.RBDImage)
}

func checkISCSI(e *kind.Errors, at *field.Path, s *corev1.ISCSIPersistentVolumeSource, volumeName string) {
	requireText(e, at.Child("targetPortal"), s.TargetPortal)
	if s.InitiatorName != nil && len(volumeName+":"+s.TargetPortal) > 64 {
		e.Invalid(at.Child("targetportal"), s.TargetPortal,
			"Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified.")
	}
	requireFormat(e, at.Child("iqn"), s.IQN, isISCSIName)
	e.Invalid(at.Child("lun"), s.Lun, validation.IsInRange(int(s.Lun), 0, 255)...)
	if s.SecretRef != nil {
		requireText(e, at.Child("secretRef", "name"), s.SecretRef.Name)
	} else if s.DiscoveryCHAPAuth || s.SessionCHAPAuth {
		e.Required(at.Child("secretRef"), "")
	}
	checkOptional(e, at.Child("initiatorname"), s.InitiatorName, isISCSIName)
}

// isISCSIName is terser than the same check of a Pod's volume.
func isISCSIName(name string) []string {
	return mapped(podspec.ISCSIName(name), func(string) string { return "must be valid format" })
}

func checkCinder(e *kind.Errors, at *field.Path, s *corev1.CinderPersistentVolumeSource) {
	requireText(e, at.Child("volumeID"), s.VolumeID)
	if ref := s.SecretRef; ref != nil {
		requireText(e, at.Child("secretRef", "name"), ref.Name)
		requireText(e, at.Child("secretRef", "namespace"), ref.Namespace)
	}
}

func checkFlexVolume(e *kind.Errors, at *field.Path, s *corev1.FlexPersistentVolumeSource) {
	requireText(e, at.Child("driver"), s.Driver)
	for key := range s.Options {
		domain, _, _ := strings.Cut("."+strings.ToLower(key), "/")
		if strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io") {
			e.Invalid(at.Child("options").Key(key), key, "kubernetes.io and k8s.io namespaces are reserved")
		}
	}
}

func checkAzureFile(e *kind.Errors, at *field.Path, s *corev1.AzureFilePersistentVolumeSource) {
	requireText(e, at.Child("secretName"), s.SecretName)
	requireText(e, at.Child("shareName"), s.ShareName)
	if s.SecretNamespace != nil {
		requireText(e, at.Child("secretNamespace"), *s.SecretNamespace)
	}
}

func checkScaleIO(e *kind.Errors, at *field.Path, s *corev1.ScaleIOPersistentVolumeSource) {
	requireText(e, at.Child("gateway"), s.Gateway)
	requireText(e, at.Child("system"), s.System)
	requireText(e, at.Child("volumeName"), s.VolumeName)
}

func checkLocalVolume(e *kind.Errors, at *field.Path, s *corev1.LocalVolumeSource) {
	requireText(e, at.Child("path"), s.Path)
	podspec.NoBacksteps(e, at.Child("path"), s.Path)
}

func checkStorageOS(e *kind.Errors, at *field.Path, s *corev1.StorageOSPersistentVolumeSource) {
	requireFormat(e, at.Child("volumeName"), s.VolumeName, validation.IsDNS1123Label)
	checkIfSet(e, at.Child("volumeNamespace"), s.VolumeNamespace, validation.IsDNS1123Label)
	if ref := s.SecretRef; ref != nil {
		requireText(e, at.Child("secretRef", "name"), ref.Name)
		requireText(e, at.Child("secretRef", "namespace"), ref.Namespace)
	}
}

func checkCSIVolume(e *kind.Errors, at *field.Path, s *corev1.CSIPersistentVolumeSource) {
	podspec.CSIDriverName(e, at.Child("driver"), s.Driver)
	requireText(e, at.Child("volumeHandle"), s.VolumeHandle)
	checkSecret := func(name string, ref *corev1.SecretReference) {
		if ref != nil {
			requireFormat(e, at.Child(name, "name"), ref.Name, validation.IsDNS1123Subdomain)
			requireFormat(e, at.Child(name, "namespace"), ref.Namespace, validation.IsDNS1123Label)
		}
	}
	checkSecret("controllerPublishSecretRef", s.ControllerPublishSecretRef)
	checkSecret("controllerExpandSecretRef", s.ControllerExpandSecretRef)
	checkSecret("nodePublishSecretRef", s.NodePublishSecretRef)
	checkSecret("nodeExpandSecretRef", s.NodeExpandSecretRef)
}

// takesMountAnnotation reports whether the volume's driver read mount options from an annotation, before they were a field.
func takesMountAnnotation(s *corev1.PersistentVolumeSpec) bool {
	return s.GCEPersistentDisk != nil || s.AWSElasticBlockStore != nil || s.Glusterfs != nil || s.NFS != nil || s.RBD != nil ||
		s.Quobyte != nil || s.CephFS != nil || s.ISCSI != nil || s.Cinder != nil || s.AzureFile != nil || s.VsphereVolume != nil ||
		s.AzureDisk != nil || s.PhotonPersistentDisk != nil
}
