package podspec

import (
	"fmt"
	"net"
	"path"
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// pattern compiles on first use, to keep it out of the start-up time.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// CSIDriverName checks the name of a CSI driver.
func CSIDriverName(e *kind.Errors, at *field.Path, name string) {
	const maxLength = 63
	if name == "" {
		e.Required(at, "")
		if level.AtLeast(35) {
			return
		}
	}
	atMostBytes(e, at, name, maxLength)
	e.Invalid(at, name, validation.IsDNS1123Subdomain(strings.ToLower(name))...)
}

func csiVolume(e *kind.Errors, at *field.Path, s *corev1.CSIVolumeSource) {
	CSIDriverName(e, at.Child("driver"), s.Driver)
	if ref := s.NodePublishSecretRef; ref != nil && present(e, at.Child("nodePublishSecretRef"), "name", ref.Name) {
		formatted(e, at, "name", ref.Name, validation.IsDNS1123Subdomain)
	}
}

func gitRepo(e *kind.Errors, at *field.Path, s *corev1.GitRepoVolumeSource) {
	present(e, at, "repository", s.Repository)
	formatted(e, at, "directory", s.Directory, descendingPath)
}

// GCEDisk checks a Google Compute Engine disk.
func GCEDisk(e *kind.Errors, at *field.Path, s *corev1.GCEPersistentDiskVolumeSource) {
	present(e, at, "pdName", s.PDName)
	formatted(e, at, "partition", s.Partition, partition)
}

// AWSDisk checks an Elastic Block Store volume.
func AWSDisk(e *kind.Errors, at *field.Path, s *corev1.AWSElasticBlockStoreVolumeSource) {
	present(e, at, "volumeID", s.VolumeID)
	formatted(e, at, "partition", s.Partition, partition)
}

// partition counts from 1; 0 is the whole disk.
func partition(n int32) []string {
	return unless(0 <= n && n <= 255, validation.InclusiveRangeError(1, 255))
}

// NFS checks an NFS export.
func NFS(e *kind.Errors, at *field.Path, s *corev1.NFSVolumeSource) {
	present(e, at, "server", s.Server)
	present(e, at, "path", s.Path)
	if !path.IsAbs(s.Path) {
		e.Invalid(at.Child("path"), s.Path, "must be an absolute path")
	}
}

func iscsi(e *kind.Errors, at *field.Path, s *corev1.ISCSIVolumeSource) {
	present(e, at, "targetPortal", s.TargetPortal)
	required(e, at, "iqn", s.IQN, ISCSIName)
	formatted(e, at, "lun", s.Lun, oneByte)
	if (s.DiscoveryCHAPAuth || s.SessionCHAPAuth) && s.SecretRef == nil {
		e.Required(at.Child("secretRef"), "")
	}
	ifSet(e, at, "initiatorname", s.InitiatorName, ISCSIName)
}

var iscsiNames = map[string]func() *regexp.Regexp{
	"iqn": pattern(`iqn\.\d{4}-\d{2}\.[[:alnum:].-]+:[^,;*&$|\s]+$`),
	"eui": pattern(`^eui.[[:alnum:]]{16}$`),
	"naa": pattern(`^naa.[[:alnum:]]{32}$`),
}

// ISCSIName says what is wrong with the name of an iSCSI target or initiator.
func ISCSIName(name string) []string {
	format, known := iscsiNames[name[:min(3, len(name))]]
	if !known {
		return []string{"must be valid format starting with iqn, eui, or naa"}
	}
	return unless(format().MatchString(name), "must be valid format")
}

func glusterfs(e *kind.Errors, at *field.Path, s *corev1.GlusterfsVolumeSource) {
	present(e, at, "endpoints", s.EndpointsName)
	present(e, at, "path", s.Path)
}

// Flocker checks a Flocker dataset.
func Flocker(e *kind.Errors, at *field.Path, s *corev1.FlockerVolumeSource) {
	switch kind.CountTrue(s.DatasetName != "", s.DatasetUUID != "") {
	case 0:
		e.Required(at, "one of datasetName and datasetUUID is required")
	case 2:
		e.Invalid(at, "resource", "datasetName and datasetUUID can not be specified simultaneously")
	}
	if strings.Contains(s.DatasetName, "/") {
		e.Invalid(at.Child("datasetName"), s.DatasetName, "must not contain '/'")
	}
}

func rbd(e *kind.Errors, at *field.Path, s *corev1.RBDVolumeSource) {
	if len(s.CephMonitors) == 0 {
		e.Required(at.Child("monitors"), "")
	}
	present(e, at, "image", s.RBDImage)
}

func cephFS(e *kind.Errors, at *field.Path, s *corev1.CephFSVolumeSource) {
	if len(s.Monitors) == 0 {
		e.Required(at.Child("monitors"), "")
	}
}

func cinder(e *kind.Errors, at *field.Path, s *corev1.CinderVolumeSource) {
	present(e, at, "volumeID", s.VolumeID)
	if s.SecretRef != nil {
		present(e, at.Child("secretRef"), "name", s.SecretRef.Name)
	}
}

// Quobyte checks a Quobyte volume.
func Quobyte(e *kind.Errors, at *field.Path, s *corev1.QuobyteVolumeSource) {
	const pairs = "must be a host:port pair or multiple pairs separated by commas"
	switch {
	case s.Registry == "":
		e.Required(at.Child("registry"), pairs)
	case len(s.Tenant) > 64:
		e.Required(at.Child("tenant"), "must be a UUID and may not exceed a length of 64 characters")
	default:
		for pair := range strings.SplitSeq(s.Registry, ",") {
			if _, _, err := net.SplitHostPort(pair); err != nil {
				e.Invalid(at.Child("registry"), s.Registry, pairs)
				break
			}
		}
	}
	present(e, at, "volume", s.Volume)
}

// FC checks a Fibre Channel volume.
func FC(e *kind.Errors, at *field.Path, s *corev1.FCVolumeSource) {
	switch kind.CountTrue(len(s.TargetWWNs) > 0, len(s.WWIDs) > 0) {
	case 0:
		e.Required(at.Child("targetWWNs"), "must specify either targetWWNs or wwids, but not both")
	case 2:
		e.Invalid(at.Child("targetWWNs"), s.TargetWWNs, "targetWWNs and wwids can not be specified simultaneously")
	}
	if len(s.TargetWWNs) > 0 {
		if s.Lun == nil {
			e.Required(at.Child("lun"), "lun is required if targetWWNs is specified")
		}
		ifSet(e, at, "lun", s.Lun, oneByte)
	}
}

func flexVolume(e *kind.Errors, at *field.Path, s *corev1.FlexVolumeSource) {
	present(e, at, "driver", s.Driver)
	for key := range s.Options {
		namespace, _, _ := strings.Cut(key, "/")
		if domain := "." + strings.ToLower(namespace); strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io") {
			e.Invalid(at.Child("options").Key(key), key, "kubernetes.io and k8s.io namespaces are reserved")
		}
	}
}

func azureFile(e *kind.Errors, at *field.Path, s *corev1.AzureFileVolumeSource) {
	present(e, at, "secretName", s.SecretName)
	present(e, at, "shareName", s.ShareName)
}

// AzureDisk checks an Azure data disk.
func AzureDisk(e *kind.Errors, at *field.Path, s *corev1.AzureDiskVolumeSource) {
	present(e, at, "diskName", s.DiskName)
	present(e, at, "diskURI", s.DataDiskURI)
	choiceIfSet(e, at, "cachingMode", s.CachingMode, corev1.AzureDataDiskCachingNone, corev1.AzureDataDiskCachingReadOnly, corev1.AzureDataDiskCachingReadWrite)
	choiceIfSet(e, at, "kind", s.Kind, corev1.AzureDedicatedBlobDisk, corev1.AzureManagedDisk, corev1.AzureSharedBlobDisk)
	if s.Kind == nil {
		return
	}
	prefix, form := "https://", "%s{account-name}.blob.core.windows.net/{container-name}/{disk-name}.vhd"
	if *s.Kind == corev1.AzureManagedDisk {
		prefix, form = "/subscriptions/", "%s{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}"
	}
	if !strings.HasPrefix(s.DataDiskURI, prefix) {
		e.Add(field.NotSupported(at.Child("diskURI"), s.DataDiskURI, []string{fmt.Sprintf(form, prefix)}))
	}
}

// Vsphere checks a vSphere disk.
func Vsphere(e *kind.Errors, at *field.Path, s *corev1.VsphereVirtualDiskVolumeSource) {
	present(e, at, "volumePath", s.VolumePath)
}

// Photon checks a Photon Controller disk.
func Photon(e *kind.Errors, at *field.Path, s *corev1.PhotonPersistentDiskVolumeSource) {
	present(e, at, "pdID", s.PdID)
}

// Portworx checks a Portworx volume.
func Portworx(e *kind.Errors, at *field.Path, s *corev1.PortworxVolumeSource) {
	present(e, at, "volumeID", s.VolumeID)
}

func scaleIO(e *kind.Errors, at *field.Path, s *corev1.ScaleIOVolumeSource) {
	present(e, at, "gateway", s.Gateway)
	present(e, at, "system", s.System)
	present(e, at, "volumeName", s.VolumeName)
}

func storageOS(e *kind.Errors, at *field.Path, s *corev1.StorageOSVolumeSource) {
	required(e, at, "volumeName", s.VolumeName, validation.IsDNS1123Label)
	optional(e, at, "volumeNamespace", s.VolumeNamespace, validation.IsDNS1123Label)
	if s.SecretRef != nil {
		present(e, at.Child("secretRef"), "name", s.SecretRef.Name)
	}
}
