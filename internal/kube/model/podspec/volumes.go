package podspec

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func (c *checker) podVolumes(list *field.Path) {
	c.volumes = make(map[string]*corev1.VolumeSource, len(c.spec.Volumes))
	generatedClaims := seen[string]{}
	for i := range c.spec.Volumes {
		if v := &c.spec.Volumes[i]; v.Ephemeral != nil && c.podName != "" {
			generatedClaims[c.podName+"-"+v.Name] = true
		}
	}
	for i := range c.spec.Volumes {
		at, v := list.Index(i), &c.spec.Volumes[i]
		before := len(c.List)
		c.volumeSource(at, v)
		required(c.Errors, at, "name", v.Name, validation.IsDNS1123Label)
		if c.volumes[v.Name] != nil {
			c.Duplicate(at.Child("name"), v.Name)
		}
		if len(c.List) == before {
			c.volumes[v.Name] = &v.VolumeSource
		}
		if claim := v.PersistentVolumeClaim; claim != nil && generatedClaims[claim.ClaimName] {
			c.Invalid(at.Child("persistentVolumeClaim", "claimName"), claim.ClaimName, "must not reference a PVC that gets created for an ephemeral volume")
		}
	}
}

// source checks one kind of volume, if it is the first that the volume names.
func source[S any](u *union, name string, s *S, check func(*kind.Errors, *field.Path, *S)) {
	sourceAt(u, name, name, s, check)
}

// sourceAt is source for the kinds whose two sorts of error the reference spells differently.
func sourceAt[S any](u *union, nameIfExtra, name string, s *S, check func(*kind.Errors, *field.Path, *S)) {
	if u.choose(nameIfExtra, s != nil) {
		check(u.e, u.at.Child(name), s)
	}
}

func (c *checker) volumeSource(at *field.Path, v *corev1.Volume) {
	u := &union{e: c.Errors, at: at, of: "volume"}
	source(u, "emptyDir", v.EmptyDir, emptyDir)
	source(u, "hostPath", v.HostPath, HostPath)
	source(u, "gitRepo", v.GitRepo, gitRepo)
	sourceAt(u, "gcePersistentDisk", "persistentDisk", v.GCEPersistentDisk, GCEDisk)
	source(u, "awsElasticBlockStore", v.AWSElasticBlockStore, AWSDisk)
	source(u, "secret", v.Secret, secretVolume)
	source(u, "nfs", v.NFS, NFS)
	source(u, "iscsi", v.ISCSI, iscsi)
	source(u, "glusterfs", v.Glusterfs, glusterfs)
	source(u, "flocker", v.Flocker, Flocker)
	source(u, "persistentVolumeClaim", v.PersistentVolumeClaim, claimVolume)
	source(u, "rbd", v.RBD, rbd)
	source(u, "cinder", v.Cinder, cinder)
	sourceAt(u, "cephFS", "cephfs", v.CephFS, cephFS)
	source(u, "quobyte", v.Quobyte, Quobyte)
	sourceAt(u, "downwarAPI", "downwardAPI", v.DownwardAPI, downwardVolume)
	source(u, "fc", v.FC, FC)
	source(u, "flexVolume", v.FlexVolume, flexVolume)
	source(u, "configMap", v.ConfigMap, configMapVolume)
	source(u, "azureFile", v.AzureFile, azureFile)
	source(u, "vsphereVolume", v.VsphereVolume, Vsphere)
	source(u, "photonPersistentDisk", v.PhotonPersistentDisk, Photon)
	source(u, "portworxVolume", v.PortworxVolume, Portworx)
	source(u, "azureDisk", v.AzureDisk, AzureDisk)
	source(u, "storageos", v.StorageOS, storageOS)
	if u.choose("projected", v.Projected != nil) {
		c.projected(at.Child("projected"), v.Projected)
	}
	source(u, "scaleIO", v.ScaleIO, scaleIO)
	source(u, "csi", v.CSI, csiVolume)
	if u.choose("ephemeral", v.Ephemeral != nil) {
		c.ephemeralVolume(at, v)
	}
	if u.choose("image", v.Image != nil) {
		c.imageVolume(at.Child("image"), v.Image)
	}
	u.requireOne()

	const maxInitiatorTarget = 64
	if v.ISCSI != nil && v.ISCSI.InitiatorName != nil && len(v.Name+":"+v.ISCSI.TargetPortal) > maxInitiatorTarget {
		c.Invalid(at.Child("name"), v.Name, "Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified.")
	}
}

func (c *checker) imageVolume(at *field.Path, s *corev1.ImageVolumeSource) {
	if c.isPod {
		present(c.Errors, at, "reference", s.Reference)
	} else if level.AtLeast(37) {
		present(c.waivable(imageReference), at, "reference", s.Reference)
	}
	choice(c.Errors, at, "pullPolicy", s.PullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
}

func emptyDir(e *kind.Errors, at *field.Path, s *corev1.EmptyDirVolumeSource) {
	if s.SizeLimit != nil && s.SizeLimit.Sign() < 0 {
		e.Forbidden(at.Child("sizeLimit"), "SizeLimit field must be a valid resource quantity")
	}
}

// HostPath checks a directory or file of the node.
func HostPath(e *kind.Errors, at *field.Path, s *corev1.HostPathVolumeSource) {
	if !present(e, at, "path", s.Path) {
		return
	}
	formatted(e, at, "path", s.Path, noBacksteps)
	choiceIfSet(e, at, "type", s.Type, corev1.HostPathUnset, corev1.HostPathBlockDev, corev1.HostPathCharDev, corev1.HostPathDirectory,
		corev1.HostPathDirectoryOrCreate, corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket)
}

func claimVolume(e *kind.Errors, at *field.Path, s *corev1.PersistentVolumeClaimVolumeSource) {
	present(e, at, "claimName", s.ClaimName)
}

func secretVolume(e *kind.Errors, at *field.Path, s *corev1.SecretVolumeSource) {
	present(e, at, "secretName", s.SecretName)
	ifSet(e, at, "defaultMode", s.DefaultMode, fileMode)
	keyFiles(e, at, s.Items)
}

func configMapVolume(e *kind.Errors, at *field.Path, s *corev1.ConfigMapVolumeSource) {
	present(e, at, "name", s.Name)
	ifSet(e, at, "defaultMode", s.DefaultMode, fileMode)
	keyFiles(e, at, s.Items)
}

func keyFiles(e *kind.Errors, source *field.Path, items []corev1.KeyToPath) {
	for i, item := range items {
		at := source.Child("items").Index(i)
		present(e, at, "key", item.Key)
		required(e, at, "path", item.Path, projectedPath)
		ifSet(e, at, "mode", item.Mode, fileMode)
	}
}

func downwardVolume(e *kind.Errors, at *field.Path, s *corev1.DownwardAPIVolumeSource) {
	ifSet(e, at, "defaultMode", s.DefaultMode, fileMode)
	for i := range s.Items {
		downwardFile(e, at, &s.Items[i])
	}
}

func downwardFile(e *kind.Errors, at *field.Path, file *corev1.DownwardAPIVolumeFile) {
	required(e, at, "path", file.Path, projectedPath)
	switch amount := file.ResourceFieldRef; {
	case file.FieldRef != nil:
		fieldRef(e, at.Child("fieldRef"), file.FieldRef, fileFields)
		if amount != nil {
			e.Invalid(at, "resource", "fieldRef and resourceFieldRef can not be specified simultaneously")
		}
	case amount == nil:
		e.Required(at, "one of fieldRef and resourceFieldRef is required")
	case present(e, at.Child("resourceFieldRef"), "containerName", amount.ContainerName):
		resourceFieldRef(e, at.Child("resourceFieldRef"), amount)
	default:
		divisor(e, at.Child("resourceFieldRef"), amount)
	}
	ifSet(e, at, "mode", file.Mode, fileMode)
}

func (c *checker) projected(volume *field.Path, s *corev1.ProjectedVolumeSource) {
	e := c.Errors
	ifSet(e, volume, "defaultMode", s.DefaultMode, fileMode)
	paths := seen[string]{}
	occupy := func(path, owner string) {
		if path != "" && paths.again(path) {
			e.Invalid(volume, owner, "conflicting duplicate paths")
		}
	}
	keys := func(at *field.Path, name string, items []corev1.KeyToPath) {
		present(e, at, "name", name)
		keyFiles(e, at, items)
		for _, item := range items {
			occupy(item.Path, name)
		}
	}
	for i, p := range s.Sources {
		at := volume.Child("sources").Index(i)
		if p.Secret != nil {
			keys(at.Child("secret"), p.Secret.Name, p.Secret.Items)
		}
		if p.ConfigMap != nil {
			keys(at.Child("configMap"), p.ConfigMap.Name, p.ConfigMap.Items)
		}
		if p.DownwardAPI != nil {
			for j := range p.DownwardAPI.Items {
				file := &p.DownwardAPI.Items[j]
				downwardFile(e, at.Child("downwardAPI"), file)
				occupy(file.Path, file.Path)
			}
		}
		if token := p.ServiceAccountToken; token != nil {
			ifSet(e, at.Child("serviceAccountToken"), "expirationSeconds", token.ExpirationSeconds, tokenLifetime)
			if present(e, volume, "path", token.Path) {
				formatted(c.waivable(tokenPath), volume, "path", token.Path, projectedPath)
			}
		}
		if bundle := p.ClusterTrustBundle; bundle != nil {
			trustBundleProjection(e, at.Child("clusterTrustBundle"), bundle)
			occupy(bundle.Path, bundle.Path)
		}
		if p.PodCertificate != nil {
			certificateProjection(e, at.Child("podCertificate"), p.PodCertificate)
			for _, f := range certificateFiles(p.PodCertificate) {
				occupy(f.path, f.path)
			}
		}
		if kind.CountTrue(p.Secret != nil, p.ConfigMap != nil, p.DownwardAPI != nil, p.ServiceAccountToken != nil, p.ClusterTrustBundle != nil, p.PodCertificate != nil) > 1 {
			e.Forbidden(at, "may not specify more than 1 volume type per source")
		}
	}
}

func tokenLifetime(seconds int64) []string {
	return append(unless(seconds >= 600, "may not specify a duration less than 10 minutes"),
		unless(seconds <= 1<<32, "may not specify a duration larger than 2^32 seconds")...)
}

func (c *checker) ephemeralVolume(volume *field.Path, v *corev1.Volume) {
	at := volume.Child("ephemeral", "volumeClaimTemplate")
	if template := v.Ephemeral.VolumeClaimTemplate; template == nil {
		c.Required(at, "")
	} else {
		ClaimTemplateMetadata(c.Errors, at.Child("metadata"), &template.ObjectMeta)
		c.claimSpec(at.Child("spec"), &template.Spec)
	}
	if c.podName != "" && v.Name != "" {
		claim := c.podName + "-" + v.Name
		for _, detail := range validation.IsDNS1123Subdomain(claim) {
			c.Invalid(volume.Child("name"), v.Name, fmt.Sprintf("PVC name %q: %s", claim, detail))
		}
	}
}
